import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { FabdestError } from "../../core/errors.js";
import { file, read, scratch } from "../sources/read.js";
import { useLocal } from "../support/local.js";
import { program } from "../support/programs.js";

const python = program("python");

describe.skipIf(!python)("a workbook", () => {
  const local = useLocal();
  beforeAll(() => void execFileSync(python, [join(import.meta.dirname, "workbooks.py")], { cwd: scratch }));
  const pathOf = (name) => join(scratch, name.includes(".") ? name : `${name}.xlsx`);
  const open = (name, format = {}, key = []) => read({ kind: "file", path: pathOf(name), ...format }, { key });
  const SMALL = {
    names: ["id", "v"],
    types: ["bigint", "bigint"],
    rows: [
      ["1", "10"],
      ["2", "20"],
    ],
  };

  it.each(["shared", "inline", "mac"])("gives each cell its value and type: %s", async (name) => {
    expect(await open(name)).toMatchObject({
      types: ["bigint", "varchar(max)", "float", "date", "datetime2(6)", "time(6)", "bit", "varchar(max)"],
      rows: [
        ["1", "Zoë 日本\r\nline", "12.5", "2024-03-01", "2024-03-01T13:05:07.123Z", "08:30:00.000000", "true", "00042"],
        ["2", " _x0041_ ", "1e-7", "2000-02-29", "2024-03-02T00:00:00.000Z", "23:59:59.000000", "false", "90210"],
        ["3", null, null, null, null, null, null, null],
      ],
    });
  });

  it("joins runs of text, and takes a formula's result, early days and durations", async () => {
    expect((await open("rich")).rows).toEqual([["1", "one two three", "3"]]);
    expect((await open("calendar")).rows).toEqual([["1900-02-28", "30:05:00"]]);
  });

  it("keeps every character of a long sheet, and types a column by its last row too", async () => {
    const { rows, types, places } = await open("long");
    expect(types[0]).toBe("float");
    expect(new Set(rows.map(([, text]) => text))).toEqual(new Set(["é日😀".repeat(5), "end"]));
    expect(places.at(-1)).toBe("row 20002");
  });

  it.each([
    ["report", {}, []],
    ["report", {}, ["id"]],
    ["report", { headerLine: 3 }, []],
    ["total", { totalRow: "skip" }, []],
    ["hidden", {}, []],
    ["two", { sheet: "sheet" }, []],
    ["two", { sheet: "1" }, []],
  ])("finds the table in %s with %j and the key %j", async (name, format, key) => {
    expect(await open(name, format, key)).toMatchObject(SMALL);
  });

  it("takes a named error for NULL, and an empty sheet for an empty file", async () => {
    expect((await open("error", { nulls: ["#N/A"] })).rows.at(-1)).toEqual(["3", null]);
    expect((await open("empty")).names).toEqual([]);
  });

  it.each([
    ["two", /several sheets: "Sheet", "Returns"\. .*--sheet/],
    ["total", /row 4: the last row looks like a row of totals/],
    ["headless", /row 1: the first row looks like data/],
    ["stray", /cell C4: the value is under no name/],
    ["error", /cell B4: the value is the error "#N\/A"/],
    ["formula", /cell B4.*never computed/],
    ["merged", /B2:B3 are merged/],
    ["leap", /cell A2: the value .* no day of the calendar/],
    ["bomb", /would unpack .* to 40/],
    ["cell", /a text that no cell can hold/],
    ["doctype", /DOCTYPE/],
    ["plain.zip", /no \.xlsx workbook/],
  ])("refuses %s", (name, message) => expect(open(name)).rejects.toThrow(message));

  it("gives the right rows or one of our errors when a byte is damaged or the end is cut off", () => {
    const whole = readFileSync(pathOf("small"));
    return fc.assert(
      fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), async (at, byte) => {
        const damaged = byte < 20 ? whole.subarray(0, at) : Buffer.from(whole).fill(byte, at, at + 1);
        const outcome = await read(file("damaged.xlsx", damaged)).catch((error) => error);
        if (!(outcome instanceof FabdestError)) expect(outcome).toMatchObject(SMALL);
      }),
      { numRuns: 200 },
    );
  });

  it("is synced and mirrored from the command line, also from a pipe", async () => {
    const table = ["--table", "returns", "--key", "id", "--sheet", "Returns"];
    expect(await local.fabdest(["sync", pathOf("two"), ...table, "--mode", "upsert"])).toMatchObject({ status: 0 });
    const piped = await local.fabdest(["mirror", "-", ...table, "--wait"], { input: readFileSync(pathOf("two")) });
    expect(piped).toMatchObject({ status: 0 });
    for (const on of ["warehouse", "mirror"])
      expect(await local.query("SELECT id FROM dbo.returns", on)).toEqual([{ id: "9" }]);
  });
});
