import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { fabdest, useLocal } from "../support/local.js";
import { driftingEvents, hostileEvents } from "./hostile.js";
import { newStream, toJson } from "./support.js";

const local = useLocal();
/** For all the attacks in one load. That takes up to 400 MB on Node 24, by when it collects. */
const MAX_MEGABYTES = 480;
const TYPE_TABLES = ["tracks", "identifies", "pages", "screens", "groups", "aliases"];
/** `maxRSS` would start from the size of the process that spawned it. */
const PRINT_PEAK = `import { readFileSync } from "node:fs";
process.on("exit", () => console.error(readFileSync("/proc/self/status", "utf8")));`;

test.each((process.env.FABDEST_SEEDS ?? "1").split(","))(
  "each accepted event of seed %s ends once in its tables or among the rejected, within the memory cap",
  async (seed) => {
    const stream = newStream(local, { skipTracksTable: false, skipUsersTable: false });
    const outputs = local.file("outputs.json", JSON.stringify(stream.runtime.manifest));
    const env = { NODE_OPTIONS: `--import ${pathToFileURL(local.file("peak.mjs", PRINT_PEAK))}` };
    const drifting = driftingEvents(seed, 400);
    const accepted = [];
    const server = await stream.serve();
    // The second load meets the first one's types, and a resend of some of its events.
    for (const batches of [
      [drifting.slice(0, 100)],
      [drifting.slice(80), ...hostileEvents(seed).map((event) => [event])],
    ]) {
      for (const batch of batches) if ((await server.send(...batch)) === 200) accepted.push(...batch);
      const run = await fabdest(["run", "--once", "--outputs", outputs, "--state-dir", `${local.scratch}/state`], {
        env,
      });
      expect(run.status, run.stderr).toBe(0);
      expect(Number(/VmHWM:\s*(\d+)/.exec(run.stderr)[1]) / 1024).toBeLessThan(MAX_MEGABYTES);
    }
    await server.close();
    expect(accepted.length).toBe(420 + hostileEvents(seed).length);

    const idsIn = async (tables) =>
      (
        await stream.query(
          tables.map((table) => `SELECT id FROM $.[${table.replaceAll("]", "]]")}]`).join(" UNION ALL "),
        )
      )
        .map(({ id }) => id)
        .sort();
    const rejected = await stream.query("SELECT payload FROM $.fabdest_rejected");
    const rejectedIds = rejected.map(({ payload }) => JSON.parse(payload).messageId);
    expect([...(await idsIn(TYPE_TABLES)), ...rejectedIds].sort()).toEqual(
      [...new Set(accepted.map(({ messageId }) => messageId))].sort(),
    );
    const tables = await stream.query(
      `SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = '${stream.name}'`,
    );
    const others = [...TYPE_TABLES, "users", "rudder_discards", "fabdest_rejected"];
    expect(await idsIn(tables.map((row) => row.TABLE_NAME).filter((name) => !others.includes(name)))).toEqual(
      await idsIn(["tracks"]),
    );

    const [{ bytes }] = await stream.query(
      "SELECT SUM(DATALENGTH(row_id) + DATALENGTH(column_value) + DATALENGTH(reason)) AS bytes FROM $.rudder_discards",
    );
    const stored = Number(bytes) + rejected.reduce((sum, { payload }) => sum + payload.length, 0);
    expect(stored).toBeLessThan(toJson(accepted).length);
  },
  480_000,
);
