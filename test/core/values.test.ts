import fc from "fast-check";
import { LosslessNumber } from "lossless-json";
import { describe, expect, it } from "vitest";
import { parseColumnType } from "../../core/column-types.js";
import { parseJson } from "../../core/json/values.js";
import { TypedCell, UnfitValue } from "../../core/values/cell.js";
import { converterFor, formatCell } from "../../core/values/convert.js";
import { stringifyJson } from "../../core/values/json.js";
import { scaledInteger } from "../../core/values/numbers.js";
import { cellsOf, STORED_TYPES } from "../support/cells.js";

/** The text of what a column stores for each value in turn. */
function stored(typeName, values, spelling = {}) {
  const type = parseColumnType(typeName);
  const convert = converterFor(type, spelling);
  return values.map(convert).map((cell) => (cell === null ? null : formatCell(type, cell)));
}

const outcome = (work) => {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof UnfitValue)) throw error;
    return "refused";
  }
};

describe("spellings", () => {
  it.each([
    [
      "decimal(18,2)",
      "-1234.50",
      [
        "-1234.5",
        "1234.50-",
        "(1,234.50)",
        "-1.234,5",
        "−1 234,50",
        " 1234,5- ",
        "-1'234.500",
        "-1.2345e3",
        -1234.5,
        new LosslessNumber("-1234.5000"),
      ],
    ],
    ["decimal(3,3)", "0.125", ["0.125", "0,125", ".125", "000000000.1250", "+125E-3"]],
    ["decimal(38,20)", "0.00000000000000000000", ["0", "-0", "0.000-", -0]],
    ["bigint", "1234567", ["1,234,567", "1.234.567", "12,34,567", "0001234567", "1234567.00", 1234567n]],
    ["bigint", "-9223372036854775808", ["-9223372036854775808", -(2n ** 63n)]],
    ["float", "0.1", ["0.1", "0,1", "1e-1", "0.10000000000000001", 0.1]],
    ["bit", "true", ["1", "TRUE", " yes", true, 1]],
    [
      "date",
      "2026-04-23",
      [
        "2026-04-23",
        "20260423",
        20260423,
        "2026/4/23",
        "23/04/2026",
        "4/23/2026",
        "23.04.2026",
        "23-Apr-2026",
        "April 23, 2026",
        "2026-04-23T00:00:00Z",
        new Date("2026-04-23"),
      ],
    ],
    [
      "datetime2(6)",
      "2026-04-23T13:05:00.000Z",
      [
        "2026-04-23 13:05",
        "2026-04-23T18:35:00+0530",
        "2026-04-23t08:05:00.0000000-05",
        "4/23/2026 1:05 PM",
        "2026-04-23 13:05:00 UTC",
      ],
    ],
    ["time(3)", "00:05:00.250000", ["0:05:00.25", "12:05:00,250 am"]],
    ["uniqueidentifier", "0a000000-0000-0000-0000-00000000000f", ["{0A000000-0000-0000-0000-00000000000F}"]],
    ["varbinary(2)", "0x00ff", ["00FF", "0x00ff", "\\x00ff", new Uint8Array([0, 255])]],
    ["int", null, [null, undefined, "", " \t"]],
  ])("%s stores %s", (type, expected, values) => {
    for (const value of values) expect([value, ...stored(type, [value])]).toEqual([value, expected]);
  });

  it.each([
    [
      "decimal(5,2)",
      [
        "1000",
        "0.001",
        "1.2.3",
        "12,34,5",
        "1-2",
        "--1",
        "-1-",
        "(1",
        "-",
        ".",
        "n/a",
        "NULL",
        "5%",
        "1e9999",
        0.1 + 0.2,
        Number.NaN,
        true,
      ],
    ],
    ["smallint", ["32768", -32769, "1.5", 1.5]],
    ["bigint", ["9223372036854775808", 2 ** 53, 2n ** 63n]],
    ["float", ["9007199254740993", "12345678901234567.89", "1e400", "1e-400", "NaN", Number.POSITIVE_INFINITY]],
    ["real", ["16777217", 0.123456789012, "1e39"]],
    ["bit", ["2", "maybe"]],
    [
      "date",
      [
        "2025-02-29",
        "1900-02-29",
        "0000-01-01",
        "00000000",
        "23/04/26",
        "46135",
        "2026-04-23 10:00",
        new Date(Number.NaN),
      ],
    ],
    [
      "datetime2(3)",
      ["2026-04-23T24:00:00", "2026-04-23T00:00:00.0001", "2026-04-23 10:00 CET", "9999-12-31T23:00-05:00", 1776949500],
    ],
    ["varchar(5)", ["日本", "\ud800"]],
    ["varbinary(1)", ["0x0", "zz", "0000"]],
    ["decimal(2,0)", [new TypedCell(parseColumnType("decimal(9,0)"), 100)]],
  ])("%s refuses what it would change", (type, values) => {
    for (const value of values) expect([value, outcome(() => stored(type, [value]))]).toEqual([value, "refused"]);
  });

  it("refuses 03/04/2026 until it is told the order", () => {
    expect(() => stored("date", ["03/04/2026"])).toThrow("day/month or month/day");
    expect(stored("date", ["03/04/2026"], { dateOrder: "dmy" })).toEqual(["2026-04-03"]);
    expect(stored("date", ["03/04/2026"], { dateOrder: "mdy" })).toEqual(["2026-03-04"]);
    expect(() => stored("date", ["23/04/2026"], { dateOrder: "mdy" })).toThrow("not a date");
  });

  it("refuses 1,234 until it is told the mark, and 1.234 beside decimal commas", () => {
    for (const type of ["int", "decimal(9,3)", "float"]) expect(() => stored(type, ["1,234"])).toThrow("thousands");
    expect(() => stored("int", ["1.000"])).toThrow("thousands");
    expect(stored("decimal(9,3)", ["1,234", "1.234"], { decimalMark: "," })).toEqual(["1.234", "1234.000"]);
    expect(stored("decimal(9,3)", ["1,234", "1.234"], { decimalMark: "." })).toEqual(["1234.000", "1.234"]);
    expect(stored("decimal(9,3)", ["1.234", "0.5"])).toEqual(["1.234", "0.500"]);
    expect(() => stored("decimal(9,3)", ["0,5", "1.234"])).toThrow("thousands");
    expect(() => stored("float", ["1.234", "0,5"])).toThrow("thousands");
    expect(stored("decimal(9,3)", [1.234], { decimalMark: "," })).toEqual(["1.234"]);
  });
});

describe("properties", () => {
  it.each(STORED_TYPES)("every %s comes back from its text", (name) => {
    const type = parseColumnType(name);
    fc.assert(
      fc.property(cellsOf(type), (cell) => {
        const back = converterFor(type, { decimalMark: "." })(formatCell(type, cell));
        expect(back instanceof Uint8Array ? new Uint8Array(back) : back).toEqual(cell);
      }),
      { numRuns: 500 },
    );
  });

  it("dates and instants agree with Date", () => {
    const dates = fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
    fc.assert(
      fc.property(dates, (date) => {
        expect(converterFor({ name: "date" })(date.toISOString().slice(0, 10))).toBe(
          Math.floor(date.getTime() / 864e5),
        );
        expect(BigInt(converterFor({ name: "datetime2", scale: 3 })(date))).toBe(BigInt(date.getTime()) * 1000n);
      }),
      { numRuns: 2000 },
    );
  });

  it("the short cut for ISO instants agrees with the long way", () => {
    const two = (max) => fc.nat(max).map((number) => String(number).padStart(2, "0"));
    const day = fc.constantFrom("0001-01-01", "1969-12-31", "2024-02-29", "2026-02-29", "2300-01-01", "9999-12-31");
    const offset = fc.tuple(fc.constantFrom("+", "-"), two(25), two(61)).map(([sign, h, m]) => `${sign}${h}:${m}`);
    const fraction = fc.constantFrom("", ".", ".5", ".123", ".000001", ".1234560", ".1234567");
    const zone = fc.oneof(offset, fc.constantFrom("", "Z"));
    fc.assert(
      fc.property(day, two(24), two(60), two(60), fraction, zone, fc.nat(6), (date, h, m, s, part, end, scale) => {
        const convert = converterFor({ name: "datetime2", scale });
        const text = `${date}T${h}:${m}:${s}${part}${end}`;
        // A blank in front sends it the long way.
        expect(outcome(() => convert(text))).toBe(outcome(() => convert(` ${text}`)));
      }),
      { numRuns: 5000 },
    );
  });

  it("a day that was read in one order is not remembered for another", () => {
    const read = (dateOrder) => outcome(() => stored("date", ["05/06/2026", "05/06/2026"], { dateOrder }).join());
    expect(["dmy", "mdy", undefined, "dmy"].map(read)).toEqual([
      "2026-06-05,2026-06-05",
      "2026-05-06,2026-05-06",
      "refused",
      "2026-06-05,2026-06-05",
    ]);
  });

  it("an instant from a typed source is taken or refused just as its text is", () => {
    const instant = parseColumnType("datetime2(6)");
    const micros = fc
      .tuple(fc.integer({ min: -104_000, max: 104_000 }), fc.constantFrom(0, 0, 1, -1, 1000, 1e6))
      .map(([day, rest]) => day * 86_400e6 + rest);
    const types = fc.constantFrom("date", "datetime2(0)", "datetime2(3)", "datetime2(6)");
    fc.assert(
      fc.property(micros, types, (cell, name) => {
        const convert = converterFor(parseColumnType(name));
        expect(outcome(() => convert(new TypedCell(instant, cell)))).toBe(
          outcome(() => convert(formatCell(instant, cell))),
        );
      }),
      { numRuns: 2000 },
    );
  });

  it("a JavaScript number in a decimal column is the number that its text spells", () => {
    const numbers = fc.oneof(
      fc.double(),
      fc
        .tuple(fc.maxSafeInteger(), fc.nat(18), fc.nat(15))
        .map(([digits, places, cut]) => Math.trunc(digits / 10 ** cut) / 10 ** places),
    );
    fc.assert(
      fc.property(numbers, fc.integer({ min: 1, max: 20 }), fc.nat(18), (value, whole, scale) => {
        const precision = whole + scale;
        expect(outcome(() => converterFor({ name: "decimal", precision, scale })(value))).toBe(
          outcome(() => scaledInteger(String(value), precision, scale)),
        );
      }),
      { numRuns: 5000 },
    );
  });

  it("any value is stored or refused, and never crashes a converter", () => {
    const text = fc.string({ unit: fc.constantFrom(..."0129-+.,:/ TZe()", "2026", "Apr", "pm") });
    fc.assert(
      fc.property(
        fc.constantFrom(...STORED_TYPES),
        fc.oneof(text, fc.anything({ withBigInt: true, withDate: true, withMap: true })),
        (type, value) => {
          const result = String(outcome(() => stored(type, [value])));
          if (!type.includes("char")) expect(result).not.toMatch(/NaN|undefined/);
        },
      ),
      { numRuns: 10_000 },
    );
  });
});

describe("JSON", () => {
  it("is JSON.parse wherever that alters nothing", () =>
    fc.assert(
      fc.property(
        fc.json(),
        (text) => void expect(JSON.parse(stringifyJson(parseJson(text)))).toEqual(JSON.parse(text)),
      ),
    ));

  it("keeps every digit of any number", () =>
    fc.assert(
      fc.property(
        fc.bigInt(-(10n ** 30n), 10n ** 30n),
        fc.nat(25),
        fc.constantFrom("", " ", "\n"),
        (digits, places, gap) => {
          const type = { name: "decimal", precision: 38, scale: places };
          const text = formatCell(type, digits);
          const { a } = parseJson(`{"s":"\\"[${text}","a":[${gap}${text}]}`);
          expect(BigInt(converterFor(type)(a[0]))).toBe(digits);
        },
      ),
      { numRuns: 2000 },
    ));

  it.each(["1e400", "-1E+400", "1e-400", "1.5e-0400", "1.2345678901234567891e5", "0.10000000000000000555"])(
    "keeps %s wherever it stands",
    (number) => {
      for (const text of [`[${number}]`, `{"a":${number}}`, `[1,${number},${number}]`, `{"a": ${number}\r\n}`]) {
        expect(stringifyJson(parseJson(text))).toBe(text.replace(/\s/g, ""));
      }
    },
  );

  it("keeps __proto__ as data, and the last of repeated keys, beside a long number", () => {
    const value = parseJson('{"__proto__":{"x":9007199254740993},"a":1,"a":0.30000000000000004}');
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
    expect(stringifyJson(value)).toBe('{"__proto__":{"x":9007199254740993},"a":0.30000000000000004}');
  });

  it("leaves long numbers in strings alone, and accepts nothing that is not JSON", () => {
    const long = "12345678901234567890";
    const text = `{"a\\\\":"[${long}]\\",${long},","b":[${long},"x:${long}}",${long}]}`;
    expect(stringifyJson(parseJson(text))).toBe(text);
    expect(stringifyJson(parseJson(` ${long} `))).toBe(long);
    for (const broken of [`{"a":1,${long}:2}`, `{"a":1,${long}}`, `[0${long}]`, `[${long}.]`, `[${long},]`]) {
      expect(() => parseJson(broken)).toThrow(SyntaxError);
    }
  });

  it("limits nesting in a long text too, and does not count brackets after an escaped quote", () => {
    const padded = (depth) => `${'{"a":'.repeat(depth)}${JSON.stringify('\\"['.repeat(400_000))}${"}".repeat(depth)}`;
    expect(stringifyJson(parseJson(padded(500)))).toBe(padded(500));
    expect(() => parseJson(padded(501))).toThrow("500 levels");
  });

  it("limits nesting, and does not count brackets in strings or side by side", () => {
    const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
    expect(stringifyJson(parseJson(nested(500)))).toBe(nested(500));
    expect(() => parseJson(nested(501))).toThrow("500 levels");
    expect(parseJson(JSON.stringify(['"['.repeat(2000), ...Array(2000).fill([])]))).toHaveLength(2001);
  });
});

it("a Date in a date column is taken or refused just as its text is", () => {
  const outcome = (value) => {
    try {
      return converterFor({ name: "date" })(value);
    } catch (error) {
      return error.constructor;
    }
  };
  const days = fc.oneof(fc.integer({ min: -719_170, max: 2_932_900 }), fc.constantFrom(-719_163, 0, 2_932_897));
  fc.assert(
    fc.property(days, fc.constantFrom(0, 0, 1), (day, ms) => {
      const date = new Date(day * 86_400_000 + ms);
      expect(outcome(date)).toBe(outcome(date.toISOString()));
    }),
  );
});
