import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { useLocal } from "../support/local.js";
import { objects, ROUTES, stages, tableOn } from "./support.js";

const local = useLocal();

const TYPES = { name: "varchar(20)", n: "int", text: "varchar(max)", amount: "decimal(20,2)", at: "datetime2(6)" };
const VALUES = {
  name: fc.constantFrom("a", "a ", "A", "b", "é", "😀", "\uffe0"),
  n: fc.constantFrom(1, 2),
  text: fc.constantFrom(null, "", "x", "X", "x ", "NULL"),
  amount: fc.constantFrom(null, "0.00", "-1.15", "123456789012345678.89"),
  at: fc.constantFrom(null, "2026-01-02T03:04:05.000001Z", "9999-12-31T23:59:59.999999Z"),
};

const steps = fc.array(
  fc.record({
    mode: fc.constantFrom("upsert", "insert", "update", "mirror", "add", "remove"),
    audience: fc.constantFrom("gold", "silver"),
    values: fc.subarray(["text", "amount", "at"]),
    rows: fc.array(fc.record(VALUES), { maxLength: 10, size: "max" }),
    dryRun: fc.constantFrom(false, false, false, true),
    allowDeletes: fc.boolean(),
  }),
  { minLength: 4, maxLength: 7 },
);

const scenarios = fc.record({
  key: fc.constantFrom(["name"], ["name", "n"], "*"),
  hasAudiences: fc.boolean(),
  steps,
});

/** What a sync should do, to plain objects. */
function expected(table, { mode, rows, allowDeletes }, keys, audience) {
  const keyOf = (row) => JSON.stringify(keys.map((name) => row[name]?.trimEnd?.() ?? row[name] ?? null));
  const latest = new Map(rows.map((row) => [keyOf(row), row]));
  const counts = { read: rows.length, repeated: rows.length - latest.size };
  Object.assign(counts, { inserted: 0, updated: 0, unchanged: 0, skipped: 0, deleted: 0 });
  const after = table.filter((row) => row.audience !== audience);
  for (const row of table.filter((each) => each.audience === audience)) {
    const match = latest.get(keyOf(row));
    latest.delete(keyOf(row));
    const updates = match && ["upsert", "update", "mirror"].includes(mode);
    if (match ? mode === "remove" : mode === "mirror") counts.deleted++;
    else after.push(updates ? { ...row, ...match } : row);
    if (updates)
      counts[Object.keys(match).some((name) => match[name] !== (row[name] ?? null)) ? "updated" : "unchanged"]++;
    else if (match && mode !== "remove") counts.skipped++;
  }
  const inserts = !["update", "remove"].includes(mode);
  counts[inserts ? "inserted" : "skipped"] += latest.size;
  if (inserts) after.push(...[...latest.values()].map((row) => ({ ...row, audience })));
  return { after, counts, isRefused: mode === "mirror" && rows.length === 0 && counts.deleted > 0 && !allowDeletes };
}

const comparable = (rows) =>
  rows.map((row) => JSON.stringify([...Object.keys(TYPES), "audience"].map((name) => row[name] ?? null))).sort();

describe.each(ROUTES)("by %s", (route) => {
  test("any sequence of modes leaves the table, and the counts, that a plain model does", async () => {
    const property = fc.asyncProperty(scenarios, async ({ key, hasAudiences, steps }) => {
      const target = tableOn(local, route, { key });
      let table = [];
      let exists = false;
      for (const step of steps) {
        const names = ["name", "n", ...(key === "*" ? ["text", "amount"] : step.values)];
        const only = (row) => Object.fromEntries(names.map((name) => [name, row[name]]));
        const rows = step.rows.map(only);
        const audience = hasAudiences ? step.audience : undefined;
        const { after, counts, isRefused } = expected(table, { ...step, rows }, key === "*" ? names : key, audience);
        const running = target.sync(step.mode, objects(rows, only(TYPES)), { audience }, step);
        if (!exists && ["update", "remove"].includes(step.mode)) {
          await expect(running).rejects.toMatchObject({ code: "NOT_FOUND" });
          continue;
        }
        if (isRefused && !step.dryRun) await expect(running).rejects.toMatchObject({ code: "MASS_DELETE_REFUSED" });
        else expect(await running).toMatchObject(counts);
        if (!step.dryRun && !isRefused) [table, exists] = [after, true];
        if (exists) expect(comparable(await target.rows("n"))).toEqual(comparable(table));
        else expect(await target.exists()).toBe(false);
      }
    });
    await fc.assert(property, { numRuns: Number(process.env.FABDEST_RUNS ?? 12), endOnFailure: true });
    expect(await stages(local)).toEqual([]);
  });
});
