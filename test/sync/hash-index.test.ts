import { tmpdir } from "node:os";
import fc from "fast-check";
import { expect, test } from "vitest";
import { HashIndex } from "../../runtime/jobs/sync/lakehouse/hash-index.js";

async function check(keys, hashOf, rowsPerTable, absent) {
  const index = new HashIndex(tmpdir(), rowsPerTable);
  for (const key of keys) index.add(hashOf(key));
  await index.build((number, earlier) => keys[number] === keys[earlier]);
  const find = (key) => index.find(hashOf(key), (number) => keys[number] === key);
  const latest = new Map(keys.map((key, number) => [key, number]));
  expect(keys.map(find)).toEqual(keys.map((key) => latest.get(key)));
  expect(find(absent)).toBe(-1);
  index.close();
}

test("a key finds its last row, however its hash collides and wherever its table is", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.nat(150), { maxLength: 300, size: "max" }),
      fc.array(fc.oneof(fc.integer(), fc.constantFrom(0, -1, 2 ** 31 - 1)), {
        minLength: 1,
        maxLength: 200,
        size: "max",
      }),
      fc.constantFrom(7, 100, 1e6),
      (keys, hashes, rowsPerTable) => check(keys, (key) => hashes[key % hashes.length], rowsPerTable, 151),
    ),
  ));

test.each([32_768, 100_001])("%i rows, whose hashes and tables are on disk", (count) => {
  const keys = Array.from({ length: count }, (_, number) => number % 30_011);
  return check(keys, (key) => Math.imul(key, 0x9e3779b1), 20_000, -5);
});
