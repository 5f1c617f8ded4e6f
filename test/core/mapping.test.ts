import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { OPERATIONS } from "../../core/batch/batch.js";
import { VectorBuilder, vectorOf } from "../../core/batch/builder.js";
import { cellsOf as cellsIn } from "../../core/batch/cells.js";
import { valueAt } from "../../core/batch/values.js";
import { NUMBER } from "../../core/batch/vector.js";
import { parseColumnType, TEXT } from "../../core/column-types.js";
import { sapSchema } from "../../core/manifest/mirror.js";
import { conversionOf } from "../../core/mapping/conversion.js";
import { Mapper } from "../../core/mapping/mapper.js";
import { batchOfRows } from "../../core/mapping/rows.js";
import { VectorConverter } from "../../core/mapping/vector-converter.js";
import { UnfitValue } from "../../core/values/cell.js";
import { formatDecimal } from "../../core/values/numbers.js";
import { cellsOf, STORED_TYPES } from "../support/cells.js";

const some = (...values) => fc.constantFrom(...values);
const joined = (...parts) => fc.tuple(...parts).map((all) => all.join(""));
const digits = (minLength, maxLength) => fc.string({ unit: some(..."0001459"), minLength, maxLength, size: "max" });
const mostly = (usual, ...others) => fc.oneof({ arbitrary: some(usual), weight: 5 }, some(...others));

const whole = fc.oneof(
  digits(0, 4),
  digits(4, 21),
  some(
    "32768",
    "2147483648",
    "9223372036854775808",
    "1.234",
    "1,234,567",
    "12.345.678",
    "0,123",
    "1234,567",
    "1,23",
    "1.234,567",
  ),
);
const fraction = fc.oneof(some(""), joined(mostly(".", ","), fc.oneof(digits(0, 4), digits(0, 20))));
const numbers = joined(mostly("", "-", " ", "+", " -"), whole, fraction, mostly("", "-", " ", "e2", "- "));
const jsonNumbers = joined(
  some("", "-"),
  fc.oneof(some("0"), joined(some("1", "9"), digits(0, 20))),
  fc.oneof(some(""), joined(some("."), digits(1, 9))),
);
const [year, month] = [
  mostly("2024", "0000", "0001", "1900", "9999", "2099", "20x4"),
  mostly("12", "00", "01", "02", "13"),
];
const day = mostly("31", "00", "01", "29", "32");
const days = fc.oneof(
  joined(year, mostly("-", "/"), month, mostly("-", "."), day),
  joined(year, month, day),
  fc.tuple(day, month, year, some(".", "/", "-")).map((parts) => parts.slice(0, 3).join(parts[3])),
  some("00000000", "99991231", "9999-12-31", "19000101", "0001-01-01"),
);
const clock = (mark) =>
  joined(
    mostly("23", "00", "24"),
    some(mark),
    mostly("59", "00", "60"),
    some(mark),
    mostly("00", "59", "60"),
    fc.oneof(some("", "."), joined(some("."), digits(1, 9))),
  );
const zone = some("", "", "Z", "+00", "-05", "+05:30", "-23:59", "+24:00", "+0530", "z", " ");
const instants = fc.oneof(days, joined(days, some("T", " "), clock(":"), zone), joined(year, month, day, clock("")));
const TEXTS = [
  [
    ["smallint", "int", "bigint", "real", "float", "decimal(9,2)", "decimal(18,3)", "decimal(38,18)", "decimal(20,0)"],
    numbers,
  ],
  [["float"], fc.double().map(String)],
  [["date"], days],
  [["datetime2(6)", "datetime2(3)", "datetime2(0)"], instants],
  [["time(6)", "time(0)"], fc.oneof(clock(":"), clock(""))],
  [["bit"], some(..."01tTfyNXx- ?", "true", "TRUE", "False", "trUe", "fals", "\x14rue", "")],
  [
    ["uniqueidentifier"],
    joined(fc.uuid(), mostly("", " ")).chain((id) => some(id, id.toUpperCase(), id.replace("-", "0"))),
  ],
  [["varchar(4)", "varbinary(2)"], fc.string({ unit: some(..."a0é "), maxLength: 5 })],
];

const settings = fc.record({
  spelling: fc.record({
    dateOrder: some(undefined, "dmy", "mdy"),
    decimalMark: some(undefined, undefined, ".", ","),
    cutFractions: fc.boolean(),
  }),
  sap: some(
    undefined,
    undefined,
    sapSchema.parse({}),
    sapSchema.parse({ year0: "1900-01-01", year9999: "2099-12-31" }),
  ),
  isKey: fc.boolean(),
});

function outcome(read) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UnfitValue)) throw error;
    return error.reason;
  }
}

/** Each vector has one row, so that a refusal hides no other. The column remembers its earlier values. */
function expectAlike(typeName, { isKey, ...mapping }, vectors) {
  const column = { name: "c", type: parseColumnType(typeName), isKey };
  const [quickly, slowly] = [[], []];
  const converter = new VectorConverter(conversionOf(column, mapping, quickly));
  const { general } = conversionOf(column, mapping, slowly);
  const stored = (cell) => cellsIn(vectorOf(column.type, [cell]));
  expect(vectors.map((vector) => outcome(() => cellsIn(converter.convert(vector))))).toEqual(
    vectors.map((vector) => outcome(() => stored(general(valueAt(vector, 0))))),
  );
  const counts = (replaced) => replaced.map(({ reason, count }) => [reason, count]);
  expect(counts(quickly)).toEqual(counts(slowly));
}

describe("the quick loops give what the general converter gives", () => {
  const many = (values) => fc.array(fc.option(values, { freq: 20 }), { minLength: 8, maxLength: 60, size: "max" });

  it.each(TEXTS.flatMap(([types, texts]) => types.map((type) => [type, texts])))("from text to %s", (type, texts) =>
    fc.assert(
      fc.property(settings, many(texts), (given, all) =>
        expectAlike(
          type,
          given,
          all.map((text) => vectorOf(TEXT, [text])),
        ),
      ),
      { numRuns: 60 },
    ),
  );

  it("from the 16 and 17 digits of a double, and their neighbours", () => {
    const texts = fc
      .tuple(fc.bigInt(10n ** 15n, 10n ** 17n), fc.nat(19), some(16, 17, undefined, 0))
      .map(([all, places, precision]) => {
        const text = formatDecimal(all, places);
        return precision === 0 ? text : Number(text).toPrecision(precision);
      });
    fc.assert(
      fc.property(many(texts), (all) =>
        expectAlike(
          "float",
          { spelling: {} },
          all.map((text) => vectorOf(TEXT, [text])),
        ),
      ),
      { numRuns: 200 },
    );
  });

  it("from JSON's numbers", () =>
    fc.assert(
      fc.property(
        some(...STORED_TYPES),
        settings,
        fc.array(fc.oneof(jsonNumbers, some("20240229", "130509", "20240229130509.5"))),
        (type, given, all) => {
          const vectors = all.map((text) => {
            const builder = new VectorBuilder(TEXT);
            builder.addText(text, NUMBER);
            return builder.vector();
          });
          expectAlike(type, given, vectors);
        },
      ),
      { numRuns: 600 },
    ));

  it.each(STORED_TYPES)("from a vector of %s", (name) => {
    const from = parseColumnType(name);
    const isNumeric = !/bit|time\(|char|binary|unique/.test(name);
    const edges = some(
      0,
      1,
      -1,
      150,
      32768,
      1e9,
      -719_163,
      2_932_896,
      2_932_897,
      ...(/float|big|time/.test(name) ? [864e8, 2 ** 53 - 1] : []),
    );
    const cells = isNumeric ? fc.oneof(cellsOf(from), edges) : cellsOf(from);
    const types = some(name, ...STORED_TYPES, "datetime2(3)", "decimal(5,2)", "decimal(18,4)", "varchar(9)");
    fc.assert(
      fc.property(types, settings, fc.array(fc.option(cells)), (type, given, all) =>
        expectAlike(
          type,
          given,
          all.map((cell) => vectorOf(from, [cell])),
        ),
      ),
      { numRuns: 200 },
    );
  });
});

describe("a mapper", () => {
  const column = (name, type, from, more = {}) => ({ name, type: parseColumnType(type), from, ...more });
  const batch = (rows) =>
    batchOfRows(
      "a.csv",
      rows[0].map(() => ({ name: "" })),
      rows,
      { unit: "line", at: 2 },
    );
  const mapped = (mapper, given) => mapper.map(given).vectors.map(cellsIn);

  it("places, widens and fills columns, and reads only the key of a deleted row", () => {
    const columns = [
      column("n", "bigint", { sourceIndex: 1 }, { readAs: parseColumnType("smallint") }),
      column("id", "int", { sourceIndex: 0 }, { isKey: true }),
      column("c", "date", { constant: "1970-01-03" }),
    ];
    const mapper = new Mapper({ label: "a.csv", spelling: {}, columns });
    const operations = Uint8Array.of(OPERATIONS.update, OPERATIONS.delete, OPERATIONS.insert);
    expect(
      mapped(mapper, {
        ...batch([
          ["1", "(5)"],
          ["2", "junk"],
          ["3", "6"],
        ]),
        operations,
      }),
    ).toEqual([
      [-5, null, 6],
      [1, 2, 3],
      [2, 2, 2],
    ]);
    expect(() =>
      mapper.map(
        batch([
          ["1", "1"],
          ["2", "40000"],
        ]),
      ),
    ).toThrow('a.csv, line 3, column "n" (smallint): the value "40000" is too large');
  });

  it("cuts fractions when told to, counts them, and never cuts a key", () => {
    const rows = Array.from({ length: 50 }, (_, row) => [`1970-01-01 00:00:00.000001${row % 10}`]);
    const mapperWith = (spelling, more = {}) =>
      new Mapper({ label: "a.csv", spelling, columns: [column("at", "datetime2(6)", { sourceIndex: 0 }, more)] });
    expect(() => mapperWith({}).map(batch(rows))).toThrow(/line 3.*--cut-fractions/);
    expect(() => mapperWith({ cutFractions: true }, { isKey: true }).map(batch(rows))).toThrow("line 3");
    const mapper = mapperWith({ cutFractions: true });
    expect(mapped(mapper, batch(rows))).toEqual([rows.map(() => 1)]);
    expect(mapper.replaced).toMatchObject([{ column: "at", reason: "fraction cut", count: 45 }]);
  });
});
