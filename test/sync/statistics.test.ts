import fc from "fast-check";
import { expect, test } from "vitest";
import { vectorOf } from "../../core/batch/builder.js";
import { Bounds } from "../../fabric/delta/bounds.js";
import { formatStatistics, WantedValues } from "../../fabric/delta/statistics.js";

function mayBeIn(type, stored, wanted, cutTo = Number.POSITIVE_INFINITY) {
  const column = { name: "k", type, stored: { name: "k", type }, isPartition: false };
  const [bounds, values] = [new Bounds(), new WantedValues()];
  bounds.add(vectorOf(type, stored));
  values.add(vectorOf(type, wanted));
  if (typeof bounds.max.cell === "string") bounds.max.cell = [...bounds.max.cell].slice(0, cutTo).join("");
  return values.mayBeIn({ stats: formatStatistics(stored.length, [[column, bounds]]) }, column);
}

const TEXT = { name: "varchar", length: "max" };
const text = fc.string({ unit: fc.constantFrom("a", "b", " ", "\t", "\x7f", "\ufffd", "\uffff", "😀"), maxLength: 5 });

test("a file that holds a wanted text is never ruled out, whatever its trailing blanks or a cut maximum", () => {
  const some = fc.array(text, { minLength: 1, maxLength: 4 });
  const property = fc.property(some, fc.array(text), fc.integer({ min: 1, max: 6 }), (stored, others, cutTo) => {
    const wanted = [stored[0].replace(/ +$/, "") + " ".repeat(cutTo % 3), ...others];
    return mayBeIn(TEXT, stored, wanted, cutTo);
  });
  fc.assert(property, { numRuns: 5000 });
});

test("bounds of text are in the order of its UTF-8 bytes", () => {
  const property = fc.property(fc.array(text, { minLength: 1 }), (texts) => {
    const bounds = new Bounds();
    for (const some of [texts.slice(0, 3), texts.slice(3)]) bounds.add(vectorOf(TEXT, some));
    const sorted = texts.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    expect([bounds.min.cell, bounds.max.cell]).toEqual([sorted[0], sorted.at(-1)]);
  });
  fc.assert(property);
});

test("a file that holds a wanted integer or date is never ruled out", () => {
  const integers = fc.array(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), { minLength: 1, maxLength: 3 });
  const days = fc.array(fc.integer({ min: -719_162, max: 2_932_896 }), { minLength: 1, maxLength: 3 });
  fc.assert(fc.property(integers, (stored) => mayBeIn({ name: "bigint" }, stored, [stored[0]])));
  fc.assert(fc.property(days, (stored) => mayBeIn({ name: "date" }, stored, [stored[0]])));
});

test("a file between the wanted keys is ruled out, and of very many keys only one outside their range", () => {
  expect(mayBeIn(TEXT, ["c", "d"], ["a", "e"])).toBe(false);
  const many = Array.from({ length: 100_001 }, (_, index) => index * 10);
  expect([mayBeIn({ name: "int" }, [11], many), mayBeIn({ name: "int" }, [-1], many)]).toEqual([true, false]);
});
