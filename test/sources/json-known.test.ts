import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../../core/values/json.js";
import { knownRecordTest } from "../../runtime/formats/json/known.js";
import { RecordColumns } from "../../runtime/formats/records.js";
import { file, read } from "./read.js";

const NAMES = ["a", "a.b", "aXb", 'q"\\', "é\n😀", "(", "1"];
const number = fc.stringMatching(/^-?(0|[1-9]\d?|[1-9]\d{13,17})(\.\d{1,2}|\.\d{12,17})?(e-?\d)?$/);
const other = fc.constantFrom("null", "null", "true", '"x"', '"\\",\\"aXb\\":\\""', '"\\\\"', "[1]", '{"a":1}');
const record = fc
  .tuple(fc.array(fc.tuple(fc.constantFrom(...NAMES), fc.oneof(number, number, other)), { maxLength: 2 }), fc.boolean())
  .map(([pairs, isSpaced]) => {
    const blank = isSpaced ? " " : "";
    return `{${pairs.map(([name, value]) => `${JSON.stringify(name)}:${blank}${value}`).join(`,${blank}`)}}`;
  });

test("a record that passes for known changes no column and no type", () => {
  let passed = 0;
  const property = fc.property(fc.array(record, { minLength: 40, maxLength: 60 }), (texts) => {
    const columns = new RecordColumns("file", "line");
    const found = () => JSON.stringify([columns.names, columns.types]);
    for (const text of texts) {
      const [before, isKnown] = [found(), knownRecordTest(columns.names, columns.types)(text)];
      columns.seeTypes(columns.rowOf(parseJson(text), 1));
      if (!isKnown) continue;
      expect(found()).toBe(before);
      if (text !== "{}") passed++;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
  expect(passed).toBeGreaterThan(1000);
});

const usual = (count) => '{"id":12,"name":"x"}\n'.repeat(count);

test("a late column, a late fraction and a late fault are all found", async () => {
  const late = await read(file("late.jsonl", `${usual(3000)}{"id":1.5,"name":"x"}\n{"id":1,"name":"x","ok":true}`));
  expect([late.names, late.types, late.rows.length]).toEqual([
    ["id", "name", "ok"],
    ["float", "varchar(max)", "bit"],
    3002,
  ]);
  await expect(read(file("faulty.jsonl", `${usual(3000)}{"id":12,"name":x}`))).rejects.toThrow(/line 3001: .*JSON/);
});

test.each([300, 1000])("%i columns of long escaped text are read", async (width) => {
  const row = Object.fromEntries(
    Array.from({ length: width }, (_, at) => [`c${at}`, at === 0 ? "\n".repeat(25_000) : 1]),
  );
  const { rows } = await read(
    file("wide.jsonl", `${'{"c0":"x"}\n'.repeat(999)}${`${JSON.stringify(row)}\n`.repeat(3)}`),
  );
  expect(rows.at(-1)).toEqual(Object.values(row).map(String));
});
