import { setTimeout } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { Dice } from "../../bench/events/dice.js";
import { doomed } from "../mirror/support.js";
import { startFabdest } from "../support/local.js";
import { initdb } from "../support/postgres.js";
import { useCapture } from "./support.js";
import { randomTransaction, SCHEMA, TABLES } from "./workload.js";

const SEED = process.env.FABDEST_SEED ?? "capture";
const ROUNDS = Number(process.env.FABDEST_ROUNDS ?? 8);

describe.skipIf(!initdb)("random transactions and schema changes", () => {
  const db = useCapture();

  it("leave each table equal to its source after each run, whichever runs crashed", async () => {
    const dice = new Dice(SEED);
    await db.sql(SCHEMA);
    for (let round = 0; round < ROUNDS; round++) {
      for (const crashes of [true, false]) {
        for (let count = dice.int(1, 12); count > 0; count--) await randomTransaction(dice, db.sql);
        const last = dice.int(1, 100);
        const runtime = crashes ? doomed(db.local, (_, calls) => calls === last) : undefined;
        await db
          .run({ tables: TABLES, runtime, roundBytes: 20_000 })
          .catch((error) => crashes || Promise.reject(error));
      }
      await db.expectSame(...TABLES);
    }
  }, 600_000);

  it("leave nothing for `verify` to find, while the command is killed and started again", async () => {
    const [dice, kills] = [new Dice(SEED), new Dice(`${SEED} kills`)];
    await db.sql(SCHEMA);
    const args = [
      "mirror",
      db.url,
      "--tables",
      TABLES.map((table) => `${db.schema}.${table}`).join(),
      "--local",
      db.local.dir,
    ];
    let isWriting = true;
    const writing = (async () => {
      while (isWriting) await randomTransaction(dice, db.sql).then(() => setTimeout(60));
    })();
    try {
      let lastMs = 0;
      for (let round = 0; round < ROUNDS; round++) {
        const [startMs, { child, done }] = [Date.now(), startFabdest(args)];
        // A run that is left alone shows how long one takes on this machine.
        const isKilled = round % 4 !== 0;
        if (isKilled) await Promise.race([done, setTimeout(lastMs * (0.3 + kills.int(0, 70) / 100))]);
        if (isKilled) child.kill("SIGKILL");
        const { stderr } = await done;
        expect(stderr).not.toContain("UNEXPECTED");
        if (!isKilled) lastMs = Date.now() - startMs;
      }
    } finally {
      isWriting = false;
      await writing;
    }
    expect(await startFabdest([...args, "--wait"]).done).toMatchObject({ status: 0 });
    await db.expectSame(...TABLES);
    for (const table of TABLES.slice(0, 3)) {
      expect(await db.local.fabdest(["verify", db.url, "--table", `${db.schema}.${table}`])).toMatchObject({
        status: 0,
      });
    }
    expect(await db.slots()).toHaveLength(1);
  }, 600_000);
});
