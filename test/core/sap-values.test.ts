import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { cellAt } from "../../core/batch/cells.js";
import { parseColumnType } from "../../core/column-types.js";
import { sapSchema } from "../../core/manifest/mirror.js";
import { Mapper } from "../../core/mapping/mapper.js";
import { batchOfRows } from "../../core/mapping/rows.js";
import { formatCell } from "../../core/values/convert.js";

function reader(typeName, settings = {}, isKey = false, spelling = {}) {
  const type = parseColumnType(typeName);
  const columns = [{ name: "c", type, isKey, from: { sourceIndex: 0 } }];
  const mapper = new Mapper({ label: "rows", spelling, sap: sapSchema.parse(settings), columns });
  const read = (text) => {
    const { vectors } = mapper.map(batchOfRows("rows", [{ name: "c" }], [[text]], { unit: "row", at: 1 }));
    const cell = cellAt(vectors[0], 0);
    return cell === null ? null : formatCell(type, cell);
  };
  return Object.assign(read, { replaced: mapper.replaced });
}

describe("SAP values", () => {
  it.each([
    ["date", "20240229", "2024-02-29"],
    ["date", 20240229, "2024-02-29"],
    ["date", "00010101", "0001-01-01"],
    ["date", "29.02.2024", "2024-02-29"],
    ["date", "2024-02-29", "2024-02-29"],
    ["date", "2024/02/29", "2024-02-29"],
    ...["31.02.2025", "2025-AB-CD", "not a date"].map((text) => ["date", text, null]),
    ...["2025-02-31 10:15:00", "20240301256100"].map((text) => ["datetime2(6)", text, null]),
    ...["00000000", "0000-00-00", "00.00.0000", "        ", "", null, "  .  .    "].map((text) => ["date", text, null]),
    ...["20250231", "00000101", "ABCDEFGH", "2025-02-31", "202401"].map((text) => ["date", text, null]),
    ...["99991231", "99990101", "99999999", "9999    ", "31.12.9999", "9999-12-31"].map((t) => [
      "date",
      t,
      "9999-12-31",
    ]),
    ["time(0)", "130509", "13:05:09.000000"],
    ["time(0)", "000000", "00:00:00.000000"],
    ["time(0)", "240000", "23:59:59.000000"],
    ["time(0)", "24:00:00", "23:59:59.000000"],
    ["time(0)", "      ", null],
    ["datetime2(6)", "20240301101500", "2024-03-01T10:15:00.000Z"],
    ["datetime2(6)", "20240301101500.1234560", "2024-03-01T10:15:00.123456Z"],
    ["datetime2(6)", "20240229240000", "2024-03-01T00:00:00.000Z"],
    ["datetime2(6)", "99991231235959", "9999-12-31T23:59:59.000Z"],
    ["datetime2(6)", "2024-03-01 10:15:00.250", "2024-03-01T10:15:00.250Z"],
    ["datetime2(6)", "20240301", "2024-03-01T00:00:00.000Z"],
    ...["0", "00000000000000", "0.0000000", "20250231101500"].map((text) => ["datetime2(6)", text, null]),
    ...["1234.50-", "-1234.5", "1.234,50-", "1,234.50-", " 0001234.50-", "1234,5 -"].map((t) => [
      "decimal(15,2)",
      t,
      "-1234.50",
    ]),
    ["decimal(31,2)", "12345678901234567890123456789.01-", "-12345678901234567890123456789.01"],
    ["varchar(10)", "0000000042", "0000000042"],
    ["bit", "X", "true"],
    ["bit", " ", "false"],
  ])("%s %j is %j", (type, text, expected) => expect(reader(type)(text)).toBe(expected));

  it.each([
    ["date", "46085", /spreadsheet/],
    ["datetime2(6)", "46085.4375", /spreadsheet/],
    ...["2958465", "20260304.0", "2.03E+07", "04-Okt-2026", "4. März 2026", "20260304101500"].map((text) => [
      "date",
      text,
      /not a date/,
    ]),
    ...["2.02603E+13", "20.260.304.101.500", "2026-03-04 10:15:00 CET", "1772619300", "2026-03-04 24:00:00"].map(
      (text) => ["datetime2(6)", text, /not a (date|time)/],
    ),
    ["date", "03/04/2026", /day\/month/],
    ["date", "2024-03-01 10:00:00", /time of day/],
    ["time(0)", "250000", /not a time/],
    ["datetime2(6)", "20240301101500.1234567", /decimal places/],
    ["bit", "Q", /neither/],
  ])("%s %j is refused", (type, text, message) => expect(() => reader(type)(text)).toThrow(message));

  it("refuses a date that is valid only in the other order than the one given", () => {
    const read = reader("date", {}, false, { dateOrder: "dmy" });
    expect(() => read("04/25/2026")).toThrow(/not a date/);
  });

  it("gives each kind of date its own replacement, and reports the invalid ones", () => {
    const read = reader("date", { year0: "1970-01-01", year9999: null, invalidDate: "1970-01-02" });
    const texts = ["00000000", "99990231", "20250231", "20250231", "2025ABCD", "        "];
    expect(texts.map(read)).toEqual(["1970-01-01", null, "1970-01-02", "1970-01-02", "1970-01-02", null]);
    expect(read.replaced).toContainEqual({
      column: "c",
      reason: "invalid date",
      count: 3,
      examples: ["20250231", "2025ABCD"],
    });
  });

  it("never makes one key of two", () => {
    const dates = ["00000000", "        ", "19700101", "20991231", "99991231", "99990101", "99999999", "20250231"];
    const replacement = fc.constantFrom(null, "1970-01-01", "2099-12-31", "9999-12-31", "9999-01-01");
    const settings = fc.record({ year0: replacement, year9999: replacement, invalidDate: replacement });
    fc.assert(
      fc.property(settings, fc.constantFrom("date", "datetime2(6)"), (sap, type) => {
        const stored = dates.flatMap((text) => {
          try {
            return [reader(type, sap, true)(text)];
          } catch {
            return [];
          }
        });
        expect(stored).not.toContain(null);
        expect(new Set(stored).size).toBe(stored.length);
      }),
    );
    expect(["99991231", "99990101"].map(reader("date", {}, true))).toEqual(["9999-12-31", "9999-01-01"]);
    expect(() => reader("time(0)", {}, true)("240000")).toThrow(/two keys/);
    expect(["A  ", "A", null].map(reader("varchar(3)", {}, true))).toEqual(["A", "A", ""]);
  });
});
