import { tmpdir } from "node:os";
import fc from "fast-check";
import { expect, test } from "vitest";
import { KeyedRows } from "../../runtime/jobs/sync/lakehouse/keyed-rows.js";

const cell = fc.oneof(
  fc.constantFrom(null, true, false, -0, "", "\ufeff", "x".repeat(400_000)),
  fc.double(),
  fc.bigInt(),
  fc.string({ unit: "binary" }),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
);
const keyCell = fc.constantFrom(null, "null", "", "a", "a ", "A", 0, -0, 2n ** 60n, Buffer.from("a"));

test("rows come back exactly, from memory and from disk, and a key finds its last row", async () => {
  const keyOf = (row) => fc.stringify(row.slice(0, 2).map((each) => each?.trimEnd?.() ?? (each === 0 ? 0 : each)));
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.tuple(keyCell, keyCell, cell, cell, cell), { maxLength: 80, size: "max" }),
      async (rows) => {
        const held = new KeyedRows(5, [0, 1], tmpdir());
        for (const row of rows) held.add(row);
        await held.index();
        const latest = new Map(rows.map((row, number) => [keyOf(row), number]));
        expect(held.keyCount).toBe(latest.size);
        expect(rows.map((_, number) => held.row(number))).toEqual(rows);
        expect(rows.map((row) => held.find(row))).toEqual(rows.map((row) => latest.get(keyOf(row))));
        expect(rows.map((_, number) => held.isLatest(number))).toEqual(
          rows.map((row, at) => latest.get(keyOf(row)) === at),
        );
        expect(held.find(["absent", null])).toBe(-1);
        held.close();
      },
    ),
  );
});

test("many short rows are found in any order", async () => {
  const [count, keys] = [150_000, 100_003];
  const held = new KeyedRows(2, [0], tmpdir());
  for (let number = 0; number < count; number++) held.add([`key ${number % keys}`, number]);
  await held.index();
  const asked = Array.from({ length: 20_000 }, (_, step) => (step * 7919) % keys);
  expect(held.keyCount).toBe(keys);
  expect(asked.map((key) => held.row(held.find([`key ${key}`]))[1])).toEqual(
    asked.map((key) => (key + keys < count ? key + keys : key)),
  );
  expect(asked.filter((key) => held.find([`other ${key}`]) >= 0)).toEqual([]);
  held.close();
});
