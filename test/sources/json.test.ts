import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { FabdestError } from "../../core/errors.js";
import { parseJson } from "../../core/json/values.js";
import { file, read } from "./read.js";

const json = (content, target = {}) => read(file("rows.json", content), target);

describe("JSON", () => {
  const rows = [
    { id: 1, name: "a" },
    { name: ']},\\"', id: 2 },
  ];
  const jsonl = rows.map((row) => JSON.stringify(row)).join("\n");
  it.each([
    ["lines", jsonl],
    ["Windows lines with gaps", `\ufeff\r\n${jsonl.replace("\n", "\r\n \r\n")}\r\n`],
    ["lines that end in CR", jsonl.replace("\n", "\r")],
    ["objects with nothing between them", jsonl.replace("\n", "")],
    ["an array", JSON.stringify(rows)],
    ["an indented array", JSON.stringify(rows, null, "\t")],
    ["indented objects", rows.map((row) => JSON.stringify(row, null, 2)).join("\n")],
    ["gzip", gzipSync(jsonl)],
  ])("reads %s, with or without a telling name", async (_, content) => {
    const expected = {
      names: ["id", "name"],
      rows: [
        ["1", "a"],
        ["2", ']},\\"'],
      ],
    };
    expect(await json(content)).toMatchObject(expected);
    expect(await read(file("export", content))).toMatchObject(expected);
  });

  it("finds a column that first appears late, and a type that changes late", async () => {
    const table = await json(`${'{"a":1}\n'.repeat(30_000)}{"a":9.5,"late":true}`);
    expect(table).toMatchObject({ names: ["a", "late"], types: ["float", "bit"] });
    expect([table.rows[0], table.rows.at(-1), table.places.at(-1)]).toEqual([
      ["1", null],
      ["9.5", "true"],
      "line 30001",
    ]);
  });

  it.each([
    [["9007199254740992", "9007199254740993"], "bigint"],
    [["9223372036854775808", "1"], "decimal(38,0)"],
    [["12345678901234567.89", "0.125"], "decimal(38,3)", ["12345678901234567.890", "0.125"]],
    [["9007199254740993", "0.5"], "decimal(38,1)", ["9007199254740993.0", "0.5"]],
    [["0.30000000000000004", "10"], "float"],
    [["1e400", "1e99999"], "varchar(max)"],
    [["10", "9.5", '"n/a"'], "varchar(max)", ["10", "9.5", "n/a"]],
    [['""', "null", '"NULL"'], "varchar(max)", ["", null, "NULL"]],
    [['{"__proto__":[12345678901234567890],"isLosslessNumber":true}'], "varchar(max)"],
  ])("stores %j as %s, with every digit", async (values, type, stored = values) => {
    const table = await json(values.map((value) => `{"__proto__":${value}}`).join("\n"));
    expect(table).toMatchObject({ names: ["__proto__"], types: [type], rows: stored.map((value) => [value]) });
  });

  it.each([
    ["a broken line", '{"a":1}\n\n{"a":', /line 3: the record cannot be read as JSON/],
    ["Python's NaN", '{"a":NaN}', /line 1: .*no NaN/],
    ["a cut-off record", '[\n{"a":1},\n{"a":', /line 3: the file ends inside the record/],
    ["a cut-off array", '[\n{"a":1},\n{"a":2}', /line 3: the file ends before its array is closed/],
    ["text after the array", '[{"a":1}]\nx', /line 2: "x" stands where a record should/],
    ["a record that is no object", '[{"a":1},\n2]', /line 2: the record is not an object/],
    ["deep nesting", `{"a":${"[".repeat(1e6)}${"]".repeat(1e6)}}`, /line 1: .*more than 500 levels/],
    [
      "endless properties",
      Array.from({ length: 2000 }, (_, n) => `{"k${n}":1}`).join("\n"),
      /line 1025: .*more than 1024 columns/,
    ],
    ["an endless line", `{"a":1}\n{"a":"${"x".repeat(33e6)}`, /line 2: the record is over/],
  ])("refuses %s", (_, content, message) => expect(json(content)).rejects.toThrow(message));

  it("takes names that differ in case between records for one column, unless a record has both", async () => {
    expect(await json('{"id":1,"Name":"a"}\n{"ID":2,"name":"b"}')).toMatchObject({
      names: ["id", "Name"],
      rows: [
        ["1", "a"],
        ["2", "b"],
      ],
    });
    expect(await json('{"a":1}\n{"A":2,"a":3}')).toMatchObject({
      names: ["a", "A"],
      rows: [
        ["1", null],
        ["3", "2"],
      ],
    });
    await expect(json('{"a":1}\n{"A":2}\n{"a":3,"A":4}')).rejects.toThrow('line 3: the record has "a" twice');
  });

  it("gives what a program gives that parses each line itself", () => {
    const numbers = fc.oneof(
      fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
      fc.stringMatching(/^-?(0|[1-9]\d{0,21})(\.\d{1,18})?$/),
    );
    const others = fc
      .jsonValue({ maxDepth: 2, stringUnit: fc.constantFrom(...'a1"\\é') })
      .chain((value) => fc.constantFrom(JSON.stringify(value), JSON.stringify(value, null, 1).replaceAll("\n", "")));
    const member = fc.oneof(
      fc.tuple(fc.constantFrom("n", "m", "\\u006d"), numbers),
      fc.tuple(fc.constantFrom("a", "m"), others),
    );
    const record = fc
      .array(member, { maxLength: 4 })
      .map((all) => `{${all.map(([name, text]) => `"${name}":${text}`)}}`);
    return fc.assert(
      fc.asyncProperty(fc.array(record, { maxLength: 5 }), async (lines) => {
        const { names, types, rows } = await read({ kind: "objects", rows: lines.map(parseJson) });
        expect(await json(lines.join("\n"))).toMatchObject({ names, types, rows });
      }),
      { numRuns: 400 },
    );
  });

  it("gives rows or one of our errors for any text", () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.constantFrom(...'[]{},:"\\\n 1', '{"a":1}', '"a":', "1e999"), { maxLength: 14 }),
        async (parts) => {
          const outcome = await json(parts.join("")).catch((error) => error);
          expect(outcome instanceof FabdestError || Array.isArray(outcome.rows)).toBe(true);
        },
      ),
      { numRuns: 1000 },
    ));
});

describe("objects", () => {
  const objects = (rows, columns = undefined) => read({ kind: "objects", rows, columns });

  it("finds columns and types, and copies what the program reuses", async () => {
    async function* rows() {
      const shared = { at: new Date(0), id: 2n ** 62n, tags: ["a"] };
      for (let count = 0; count < 600; count++) yield shared;
      shared.at.setTime(1);
      shared.tags.push(2n ** 70n);
      yield { ...shared, bytes: Buffer.from([1, 255]), link: new URL("https://example.test/") };
    }
    const table = await objects(rows());
    expect(table.types).toEqual(["datetime2(6)", "bigint", "varchar(max)", "varbinary(max)", "varchar(max)"]);
    expect(table.rows[599]).toEqual(["1970-01-01T00:00:00.000Z", "4611686018427387904", '["a"]', null, null]);
    expect(table.rows[600]).toEqual([
      "1970-01-01T00:00:00.001Z",
      "4611686018427387904",
      '["a",1180591620717411303424]',
      "0x01ff",
      "https://example.test/",
    ]);
  });

  it("streams declared columns, and refuses any other property", async () => {
    expect((await objects([{ b: 1.5 }], { a: "int", b: "decimal(4,2)" })).rows).toEqual([[null, "1.50"]]);
    await expect(objects([{ a: 1 }, { c: 1 }], ["a"])).rejects.toThrow('row 2: "c" is not one of the columns');
  });

  it("refuses what would be lost, and passes on the program's own failure", async () => {
    await expect(objects([{ a: new Map([[1, 2]]) }])).rejects.toThrow(/row 1, column "a".*Map/);
    await expect(objects([{ a: Number.NaN }])).rejects.toThrow(/row 1, column "a".*not a number/);
    async function* breaksOff() {
      yield { a: 1 };
      throw new RangeError("page 2 failed");
    }
    await expect(objects(breaksOff())).rejects.toThrow(RangeError);
  });
});
