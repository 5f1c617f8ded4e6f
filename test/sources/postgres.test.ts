import { once } from "node:events";
import { connect, createServer } from "node:net";
import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { openSource } from "../../runtime/sources/source.js";
import { initdb, usePostgres } from "../support/postgres.js";
import { read, tableOf } from "./read.js";

describe.skipIf(!initdb)("PostgreSQL", () => {
  const server = usePostgres();
  const source = (query, url = server.url) => ({ kind: "postgres", url, query });

  it("keeps every type exact, whatever the role's defaults", async () => {
    await server.execute(
      "ALTER ROLE tester SET DateStyle = 'SQL, DMY'; ALTER ROLE tester SET TimeZone = 'Asia/Kolkata'",
    );
    const cases = [
      ["9223372036854775807", "bigint", "9223372036854775807"],
      ["12345678901234567.89::numeric(19,2)", "decimal(19,2)", "12345678901234567.89"],
      ["1.234::numeric", "decimal(38,20)", "1.23400000000000000000"],
      ["1::numeric / 30000", "decimal(38,24)", "0.000033333333333333333333"],
      ["1e30::numeric", "decimal(38,7)", `1${"0".repeat(30)}.0000000`],
      ["1e30::numeric + 1e-9", "varchar(max)", `1${"0".repeat(30)}.000000001`],
      ["1200::numeric(2,-2)", "decimal(4,0)", "1200"],
      ["1e40::numeric(50,1)", "varchar(max)", `1${"0".repeat(40)}.0`],
      ["0.1::float8 + 0.2", "float", "0.30000000000000004"],
      ["0.1::float4", "real", String(Math.fround(0.1))],
      ["true", "bit", "true"],
      ["date '0001-02-03'", "date", "0001-02-03"],
      ["timestamp '9999-12-31 23:59:59.999999'", "datetime2(6)", "9999-12-31T23:59:59.999999Z"],
      ["timestamptz '2026-01-01 05:30:00.000001+05:30'", "datetime2(6)", "2026-01-01T00:00:00.000001Z"],
      ["time '01:02:03.5'", "time(6)", "01:02:03.500000"],
      ["'日本'::varchar(2)", "varchar(8)", "日本"],
      ["''", "varchar(max)", ""],
      ["null::int", "int", null],
      ["'\\x00ff'::bytea", "varbinary(max)", "0x00ff"],
      ["array[1,null]", "varchar(max)", "{1,NULL}"],
      [`'{"a":12345678901234567890}'::json`, "varchar(max)", '{"a":12345678901234567890}'],
      ["interval '1 day 2 hours'", "varchar(max)", "P1DT2H"],
    ];
    const table = await read(source(`SELECT ${cases.map(([sql], index) => `${sql} AS c${index}`)};`));
    expect(cases.map(([sql], index) => [sql, table.types[index], table.rows[0][index]])).toEqual(cases);
  });

  it.each([0, 16, 17, 5000])("reads %i rows", async (count) => {
    const { names, rows } = await read(source(`SELECT n FROM generate_series(1, ${count}) n`));
    expect(names).toEqual(["n"]);
    expect(rows).toEqual(Array.from({ length: count }, (_, index) => [String(index + 1)]));
  });

  it.each([
    ["SELECT 'NaN'::numeric AS a", /row 1, column "a".*not a number/],
    ["SELECT 'infinity'::timestamptz AS a", /row 1, column "a".*not a date/],
    ["SELECT date '0044-03-15 BC' AS a", /row 1, column "a".*not a date/],
    ["SELECT 1 AS a, 2 AS a", /two columns are named "a"/],
    ["CREATE TABLE made (a int)", /read-only/],
    ["SELECT 1; SELECT 2", /refused the query/],
    ["-- nothing", /no columns/],
    ["SELECT 1 / (4000 - n) AS a FROM generate_series(1, 5000) n", /broke off after \d+ rows: division by zero/],
  ])("refuses %s", (query, message) => expect(read(source(query))).rejects.toThrow(message));

  it("fails when the connection is cut half-way", async () => {
    const sockets = [];
    const proxy = createServer((socket) => {
      sockets.push(socket, connect(server.port, "127.0.0.1"));
      for (const each of sockets) each.on("error", () => {});
      socket.pipe(sockets[1]).pipe(socket);
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    const url = server.url.replace(`:${server.port}/`, `:${proxy.address().port}/`);
    const opened = await openSource(source("SELECT generate_series(1, 1000000) AS n", url));
    for (const socket of sockets) socket.destroy();
    proxy.close();
    await expect(tableOf(opened)).rejects.toThrow(/broke off/);
  });

  it("stops a slow query when it is cancelled", async () => {
    const opening = openSource(source("SELECT pg_sleep(600)"), { signal: AbortSignal.timeout(300) });
    await expect(opening).rejects.toMatchObject({ name: "TimeoutError" });
  });

  it("keeps the password out of errors", async () => {
    const at = `127.0.0.1:${server.port}`;
    for (const url of [
      `postgres://nobody:canary-7Qx@${at}/postgres`,
      `postgres://127.0.0.1:${server.port}/canary-7Qx@${at}/postgres`,
      "postgres://tester:canary-7Qx@127.0.0.1:port/postgres",
      "host=127.0.0.1 password=canary-7Qx",
    ]) {
      const error = await read(source("SELECT 1", url)).catch((thrown) => thrown);
      expect(error.name).toBe("FabdestError");
      expect(inspect(error)).not.toContain("canary");
    }
  });
});
