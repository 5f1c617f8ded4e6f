import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fenceOf } from "../../fabric/warehouse/fences.js";
import { commitOnce } from "../../fabric/warehouse/ledger.js";
import { loadEvents } from "../../runtime/index.js";
import { useLocal } from "../support/local.js";
import { newTable, range, refusal, runtimeFor, tableOn } from "./support.js";

const dbo = (table) => ({ schema: "dbo", table });
const step = (target, from = 0n) => ({ target, advances: [{ writer: "w", from, to: from + 1n }] });
const insert = async (session, { table }) => ({ rows: await session.execute(`INSERT INTO ${table} VALUES (1)`) });

describe.each(["file", "table"])("where conflicts are judged by %s", (writeConflicts) => {
  const local = useLocal();
  const count = async ({ table }) => (await local.query(`SELECT COUNT(*) AS n FROM ${table}`))[0].n;
  const fenceTables = () =>
    local.query("SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME LIKE 'fence%'");

  async function newProcess() {
    await local.control.configure({ writeConflicts });
    const warehouse = await runtimeFor(local, "copy").fabric.warehouse(local.manifest.warehouses.local);
    await warehouse.prepare();
    return warehouse.fences;
  }

  async function newTarget(isFit = (_) => true) {
    let target = dbo(newTable());
    while (!isFit(target)) target = dbo(newTable());
    await local.execute(`CREATE TABLE ${target.table} (id int)`);
    return target;
  }

  const append = (fences, target, from = 0n) =>
    commitOnce(fences, [step(target, from)], async (session) => [await insert(session, target)]);

  test("of writers that only insert the same input, one commits", async () => {
    const processes = await Promise.all(range(1, 4, newProcess));
    for (const target of [await newTarget(), await newTarget()]) {
      const outcomes = await Promise.allSettled(processes.map((fences) => append(fences, target)));
      const codes = outcomes.map(({ reason }) => reason?.code ?? "committed").sort();
      expect(codes).toEqual(["WRITER_FENCED", "WRITER_FENCED", "WRITER_FENCED", "committed"]);
      expect(await count(target)).toBe(1);
    }
  });

  test("a writer that stalls before its commit loses to one that does not", async () => {
    const [stalled, rival, target] = [await newProcess(), await newProcess(), await newTarget()];
    const losing = commitOnce(stalled, [step(target)], async (session) => {
      const result = await insert(session, target);
      await append(rival, target);
      return [result];
    });
    await expect(losing).rejects.toMatchObject({ code: "WRITER_FENCED" });
    expect(await count(target)).toBe(1);
  });

  test("commits to different tables overlap", async () => {
    const [fences, first] = [await newProcess(), await newTarget()];
    const second = await newTarget((each) => (fenceOf(each) === fenceOf(first)) === (writeConflicts === "file"));
    const outer = vi.fn(async (session) => [await insert(session, first), ...(await append(fences, second))].slice(1));
    await commitOnce(fences, [step(first)], outer);
    expect([outer.mock.calls.length, await count(first), await count(second)]).toEqual([1, 1, 1]);
  });

  test("several tables commit together, once, through a lost reply", async () => {
    const [fences, ...targets] = [await newProcess(), await newTarget(), await newTarget(), await newTarget()];
    await local.control.inject({ service: "sql", match: "^COMMIT", effect: { kind: "loseReply" } });
    const changes = targets.map((target) => step(target));
    const results = await commitOnce(fences, changes, async (session) => {
      for (const target of targets) await insert(session, target);
      return targets.map(({ table }) => ({ table }));
    });
    expect(results).toEqual(targets.map(({ table }) => ({ table })));
    expect(await Promise.all(targets.map(count))).toEqual([1, 1, 1]);
  });

  test.runIf(writeConflicts === "table")("a long commit gets past a neighbour that keeps committing", async () => {
    const [slow, quick, long] = [await newProcess(), await newProcess(), await newTarget()];
    const short = await newTarget((each) => fenceOf(each) === fenceOf(long));
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    let neighbours = 0n;
    await commitOnce(slow, [step(long)], async (session) => {
      vi.setSystemTime(Date.now() + 11_000);
      await append(quick, short, neighbours++);
      return [await insert(session, long)];
    });
    expect([await count(long), await count(short)]).toEqual([1, 2]);
    // A process that has not heard of the move follows it.
    const outcomes = await Promise.allSettled([append(quick, long, 1n), append(slow, long, 1n)]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect(await count(long)).toBe(2);
  });

  test("forty tables share sixteen fence tables, which come back if they are dropped", async () => {
    const [fences, before] = [await newProcess(), await fenceTables()];
    const changes = range(1, 40, () => step(dbo(newTable())));
    await commitOnce(fences, changes, async () => changes.map(() => ({})));
    expect((await fenceTables()).length - before.length).toBeLessThanOrEqual(16);
    const target = await newTarget((each) => fenceOf(each) === fenceOf(changes[0].target));
    await local.execute(`DROP TABLE fabdest.${fenceOf(target)}`);
    expect(await append(fences, target)).toEqual([{ rows: 1 }]);
  });
});

describe("a lost ledger", () => {
  const local = useLocal();

  test("is refused by old and new processes, until the remedy is followed", async () => {
    const file = local.file("events.jsonl", '{"type":"track","event":"Paid","userId":"u","messageId":"m"}');
    await loadEvents(local.runtime, file);
    await local.execute("DROP TABLE fabdest.ledger_v1");
    const lost = refusal("STATE_UNREADABLE", "fabdest.ledger_v1 is gone", "Restore");
    for (const runtime of [local.runtime, runtimeFor(local, "copy")]) {
      await expect(loadEvents(runtime, file)).rejects.toMatchObject(lost);
      await expect(tableOn(local, "copy", {}, runtime).sync("add", range(1, 2))).rejects.toMatchObject(lost);
    }
    expect(await local.query("SELECT id FROM events.paid")).toHaveLength(1);
    const { remedy } = await loadEvents(local.runtime, file).catch((error) => error);
    await local.execute(remedy.slice(remedy.indexOf("CREATE TABLE")));
    expect(await tableOn(local, "copy", {}, local.runtime).sync("add", range(1, 2))).toMatchObject({ inserted: 2 });
  });
});
