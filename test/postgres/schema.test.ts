import { describe, expect, it } from "vitest";
import { interrupted } from "../mirror/support.js";
import { initdb } from "../support/postgres.js";
import { useCapture } from "./support.js";

const PLAIN = `CREATE TYPE mood AS ENUM ('sad', 'glad');
  CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 0, v varchar(5), m mood);
  INSERT INTO t SELECT i, i, 'v', 'sad' FROM generate_series(1, 30) i`;
const PARTITIONED = `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
  CREATE TABLE p1 PARTITION OF t FOR VALUES FROM (0) TO (10);
  CREATE TABLE p2 (v text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION p2 FOR VALUES FROM (10) TO (20);
  CREATE TABLE rest PARTITION OF t FOR VALUES FROM (100) TO (200);
  INSERT INTO t SELECT i, 'v' FROM generate_series(1, 15) i`;
const P3 = "CREATE TABLE p3 PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (21, 'new');";
const TOUCH = "UPDATE t SET id = id WHERE id = 2;";

/** What is done to the source, and what the run says as it loads the table again, if it must. */
const CHANGES = [
  [PLAIN, "ALTER TABLE t ADD x int"],
  [PLAIN, "ALTER TABLE t ADD x int; UPDATE t SET x = 1 WHERE id = 3; ALTER TABLE t ADD y text"],
  [PLAIN, "ALTER TABLE t ALTER v TYPE varchar(90); UPDATE t SET v = repeat('é', 90); ALTER TABLE t ALTER v TYPE text"],
  [PLAIN, "VACUUM FULL t"],
  [PLAIN, "ALTER TYPE mood ADD VALUE 'calm'"],
  [PLAIN, "ALTER TABLE t ADD x int DEFAULT 7", /new column "x" has values/],
  [PLAIN, "ALTER TABLE t ADD x serial", /rewritten/],
  [PLAIN, "ALTER TABLE t DROP v", /"v" was dropped/],
  [PLAIN, "ALTER TABLE t DROP m; ALTER TABLE t ADD m mood", /"m" was dropped/],
  [
    PLAIN,
    "ALTER TABLE t ADD x int; UPDATE t SET x = 1; ALTER TABLE t DROP x; ALTER TABLE t ADD x int",
    /added and dropped/,
  ],
  [PLAIN, "ALTER TABLE t RENAME v TO w", /"v" was renamed/],
  [PLAIN, "ALTER TABLE t ADD x int; UPDATE t SET x = 1; ALTER TABLE t RENAME x TO y", /different for a while/],
  [PLAIN, "ALTER TABLE t ALTER n TYPE bigint; UPDATE t SET n = 5e9 WHERE id = 3", /"n" has another type/],
  [PLAIN, "ALTER TABLE t ALTER n TYPE int USING n * 2", /rewritten/],
  [PLAIN, "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", /label/],
  [PLAIN, "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n); INSERT INTO t VALUES (1, 2)", /key changed/],
  [PLAIN, "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 2)", /key changed/],
  [
    PLAIN,
    "CREATE UNIQUE INDEX u ON t (n); ALTER TABLE t REPLICA IDENTITY USING INDEX u; UPDATE t SET id = 99 WHERE id = 5; ALTER TABLE t REPLICA IDENTITY DEFAULT",
    /identity was different/,
  ],
  [PLAIN, "TRUNCATE t", /truncated/],
  [
    PLAIN,
    "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (7); DROP TABLE t; ALTER TABLE u RENAME TO t",
    /replaced/,
  ],
  [
    PLAIN,
    "ALTER PUBLICATION $slot DROP TABLE t; DELETE FROM t WHERE id = 3; ALTER PUBLICATION $slot ADD TABLE t",
    /publication/,
  ],
  [PARTITIONED, `UPDATE t SET id = 16 WHERE id = 3; DELETE FROM p2 WHERE id = 11; ${P3}`],
  [
    PARTITIONED,
    "CREATE TABLE p3 (LIKE t); INSERT INTO p3 VALUES (21, 'old'); ALTER TABLE t ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30)",
  ],
  [PARTITIONED, "ALTER TABLE t ADD x int DEFAULT 7", /has values/],
  [PARTITIONED, "TRUNCATE p2", /partition was/],
  [PARTITIONED, "ALTER TABLE t DETACH PARTITION p2", /partition was/],
  [PARTITIONED, `${P3} DROP TABLE p3`, /came and went/],
];

describe.skipIf(!initdb)("a change to a PostgreSQL table", () => {
  const db = useCapture();

  it.each(CHANGES.map(([table, change, reason]) => [change, table, reason]))("%s", async (change, table, reason) => {
    const tables = ["t", "other"];
    await db.sql(`${table}; CREATE TABLE other (id int PRIMARY KEY)`);
    await db.run({ tables });
    await db.sql(`${TOUCH} INSERT INTO other VALUES (1)`);
    await db.sql(change.replaceAll("$slot", db.slot));
    await db.sql(TOUCH);
    const { reloaded, said } = await db.run({ tables });
    expect(reloaded, said).toEqual(reason ? ["t"] : []);
    if (reason) expect(said).toMatch(reason);
    await db.expectSame("t", "other");
    await db.sql("INSERT INTO t VALUES (100)");
    expect((await db.run({ tables })).reloaded).toEqual([]);
    await db.expectSame("t");
  });

  it("stores a numeric without limits as text once a value is beyond a decimal, and leaves out generated columns", async () => {
    await db.sql(
      "CREATE TABLE t (id int PRIMARY KEY, n numeric, g int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO t VALUES (1, 1.5)",
    );
    expect((await db.run()).said).toMatch(/"g" is left out/);
    await db.sql("INSERT INTO t VALUES (2, 1 / 3.0)");
    expect((await db.run()).said).toMatch(/"n" is stored as text/);
    await db.sql("INSERT INTO t VALUES (3, 'NaN')");
    expect((await db.run()).reloaded).toEqual([]);
    expect((await db.mirrored("t")).map(({ n }) => n).sort()).toEqual(["0.33333333333333333333", "1.5", "NaN"]);
  });

  it("does not take a table that was rewritten after the snapshot for an empty one", async () => {
    await db.sql(`CREATE TABLE a (id int PRIMARY KEY); ${PLAIN}`);
    const runtime = interrupted(db.local, /^upload .*\/a\//, () => db.sql("ALTER TABLE t ALTER n TYPE bigint"));
    await db.run({ runtime });
    await db.expectSame("t");
  });
});
