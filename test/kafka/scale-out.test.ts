import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { makeEvents } from "../../bench/make-events.js";
import { newStack, startRun, until } from "../service/harness.js";
import { kafkaJars, useKafka } from "../support/kafka.js";
import { useLocal } from "../support/local.js";

const EVENTS = 200_000;
/** Loaded first, so that the tables have their columns: a frozen transaction would hold up their change. */
const FIRST_EVENTS = 20_000;
const REQUEST_EVENTS = 400;
const TABLES = {
  track: "tracks",
  page: "pages",
  screen: "screens",
  identify: "identifies",
  group: "groups",
  alias: "aliases",
};

describe.skipIf(!kafkaJars)("three processes on one topic", () => {
  const kafka = useKafka();
  const local = useLocal();

  test("load every event exactly once, while one is killed and another is frozen and resumed", async () => {
    const topic = await kafka.createTopic({ partitions: 6 });
    const settings = { mode: "append", kafka: { ...topic, sessionTimeoutSeconds: 6 } };
    // The usual pauses: with short ones, a process can use up its attempts while one rival's commit holds the fence.
    const stack = newStack(local, { retry: { retries: 12, firstDelayMs: 1100 } }, settings);
    const start = (name) =>
      startRun(
        { args: ["--outputs", stack.outputs, "--state-dir", `${stack.stateDir}-${name}`] },
        { args: ["--port", "0", "--status-port", "0"] },
      );
    const runs = await Promise.all(["killed", "frozen", "survivor"].map(start));
    const [killed, frozen, survivor] = runs;
    const partitionsOf = (run) => run.log().findLast(({ partitions }) => partitions)?.partitions.length;
    const loadsOf = (run) => run.log().filter(({ table, rows }) => table && rows !== undefined).length;
    await until(() => runs.every((run) => partitionsOf(run) === 2));

    const events = makeEvents(EVENTS, "scale-out");
    const expected = Object.fromEntries(Object.values(TABLES).map((table) => [table, []]));
    const authorization = `Basic ${btoa(`${stack.stream.sources.app.writeKey}:`)}`;
    async function send(count) {
      let left = count;
      const sendTo = async ({ url }) => {
        while (left > 0) {
          left -= REQUEST_EVENTS;
          const batch = Array.from({ length: REQUEST_EVENTS }, () => events.next().value);
          for (const { type, messageId } of batch) expected[TABLES[type]].push(messageId);
          const request = { method: "POST", headers: { authorization }, body: JSON.stringify({ batch }) };
          expect((await fetch(`${url}/v1/batch`, request)).status).toBe(200);
        }
      };
      await Promise.all(runs.map(sendTo));
    }
    const isLoaded = async () => {
      const groupId = `fabdest-${topic.topic}-${stack.namespace}`;
      const [{ partitions }] = await kafka.admin.fetchOffsets({ groupId, topics: [topic.topic] });
      return (
        partitions.reduce((sum, { offset }) => sum + Number(offset), 0) * REQUEST_EVENTS ===
        Object.values(expected).flat().length
      );
    };
    const loadNow = () => runs.map(({ child }) => child.kill("SIGUSR2"));

    await send(FIRST_EVENTS);
    loadNow();
    await until(isLoaded);
    await send(EVENTS - FIRST_EVENTS);

    // Each is struck when it has committed some of a load's tables, and has others staged or in a transaction.
    const strike = async (run, signal) => {
      const before = loadsOf(run);
      while (loadsOf(run) < before + 3) await once(run.child.stderr, "data");
      run.child.kill(signal);
      // A load has 36 tables.
      expect(loadsOf(run) - before).toBeLessThan(30);
    };
    loadNow();
    await Promise.all([strike(killed, "SIGKILL"), strike(frozen, "SIGSTOP")]);
    await until(() => partitionsOf(survivor) === 6);
    await until(isLoaded);

    frozen.child.kill("SIGCONT");
    await until(() => partitionsOf(frozen) === 3 && partitionsOf(survivor) === 3);
    const ends = await Promise.all([frozen, survivor].map(({ child, done }) => child.kill("SIGTERM") && done));
    expect(ends.map(({ status }) => status)).toEqual([0, 0]);
    expect([frozen, survivor].flatMap((run) => run.log().filter(({ level }) => level === "error"))).toEqual([]);

    const idsIn = async (tables) => {
      const all = tables.map((table) => `SELECT id FROM ${stack.namespace}.[${table}]`).join(" UNION ALL ");
      return (await local.query(all)).map(({ id }) => id).sort();
    };
    const expectOnce = async (tables, ids) => {
      const [found, wanted] = [await idsIn(tables), ids.toSorted()];
      expect([tables, found.length, found.find((id, index) => id !== wanted[index])]).toEqual([
        tables,
        ids.length,
        undefined,
      ]);
    };
    expect(Object.values(expected).flat()).toHaveLength(EVENTS);
    for (const [table, ids] of Object.entries(expected)) await expectOnce([table], ids);
    const named = await local.query(`SELECT DISTINCT event FROM ${stack.namespace}.tracks`);
    await expectOnce(
      named.map(({ event }) => event),
      expected.tracks,
    );
  }, 600_000);
});
