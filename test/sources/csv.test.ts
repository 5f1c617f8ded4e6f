import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { FabdestError } from "../../core/errors.js";
import { FieldReader } from "../../runtime/formats/csv/fields.js";
import { file, read } from "./read.js";

const target = { key: ["id"], declared: { id: "int", day: "date", net_amount: "decimal(10,2)" } };
const lines = ["id,name,day,net_amount", "1,Zoë,2026-04-23,1234.50", "2,,2026-12-31,-0.25"];
const clean = `${lines.join("\n")}\n`;
const csv = (content, format = {}, columns = target) => read(file("rows.csv", content, format), columns);

describe("a file as people save it gives the clean result", () => {
  it.each([
    ["as it is", clean],
    ["byte-order mark", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["mixed line ends", clean.replace("\n", "\r\n")],
    ["no last line break", clean.trimEnd()],
    ["semicolons", clean.replaceAll(",", ";")],
    ["tabs", clean.replaceAll(",", "\t")],
    ["bars", clean.replaceAll(",", "|")],
    ["a blank after each comma", clean.replaceAll(",", ", ")],
    ["sep= line", `sep=;\r\n${clean.replaceAll(",", ";")}`],
    ["empty rows", `\n${lines.join("\n\n,,,\n  \n")}\n\n`],
    ["title", `Orders, April; final\n${clean}`],
    ["title that is the key's name", `ID\n\n${clean}`],
    ["title with quotes", `"Gold" orders\n\n${clean}`],
    ["padded title and notes", `Orders,,,\nExported,2026-05-01,,\n,,,\n${clean}`],
    ["trailing empty columns", clean.replaceAll("\n", ",,\n")],
    ["delimiter after each row only", `${lines[0]}\n${lines[1]},\n${lines[2]},\n`],
    ["empty first column", `,${lines.join("\n,")}`],
    ["header case and spacing", clean.replace(lines[0], " ID ,name , Day,Net Amount")],
    ["quotes", '"id","name","day","net_amount"\r\n"1","Zoë","2026-04-23","1,234.50"\r\n"2",,"2026-12-31","(0.25)"\r\n'],
    ["German Excel", "id;name;day;net_amount\n1;Zoë;23.04.2026;1.234,50\n2;;31.12.2026;0,25-\n"],
    ["gzip", gzipSync(clean)],
    ["UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le"), { encoding: "utf-16le" }],
    ["Windows-1252", Buffer.from(clean, "latin1"), { encoding: "windows-1252" }],
    ["a named header line", `a "title\nid,of,the,report\n${clean}`, { headerLine: 3 }],
  ])("%s", async (_, content, format = {}) => {
    expect(await csv(content, format)).toMatchObject({
      names: ["id", "name", "day", "net_amount"],
      rows: [
        ["1", "Zoë", "2026-04-23", "1234.50"],
        ["2", null, "2026-12-31", "-0.25"],
      ],
    });
  });

  it("finds a title without a key to look for, and does not take a lone header for one", async () => {
    expect((await csv(`Orders\n\n${clean}`, {}, {})).rows).toHaveLength(2);
    expect((await csv(`Orders,,,\n${clean}`, {}, {})).rows).toHaveLength(2);
    expect((await csv("name\na;b\n\nc\n", {}, {})).rows).toEqual([["a;b"], ["c"]]);
    await expect(csv("Orders\nid;a\n1;2\n", {}, {})).rejects.toThrow(/line 2: .*--header-line/);
    await expect(csv("name\nSmith, Ann\nLee, Bo\n", {}, {})).rejects.toThrow("line 2: the row has 2 fields");
  });

  it("reads the characters that Windows-1252 adds to Latin-1", async () => {
    const { rows } = await csv(Buffer.from("id,a\n1,\x80\x93", "latin1"), { encoding: "windows-1252" });
    expect(rows).toEqual([["1", "€“"]]);
  });
});

describe("values", () => {
  it("keeps empty, null and NULL apart, and blanks and line breaks as they are", async () => {
    const { rows, places } = await csv('id,a\r\n1,""\r\n2,\r\n3,NULL\r\n4,"x\r\n""y""\r"\r\n5, 5" \r\n');
    expect(rows.map((row) => row[1])).toEqual(["", null, "NULL", 'x\r\n"y"\r', ' 5" ']);
    expect(places).toEqual(["line 2", "line 3", "line 4", "line 5", "line 7"]);
  });

  it("drops the blanks of a padded file, but none inside quotes or in a file that is not padded", async () => {
    const { rows } = await csv('id, a, b\n1,"x, y", z\n2, "x,  ""y"", ", \n3, 5" x, ""\n');
    expect(rows).toEqual([
      ["1", "x, y", "z"],
      ["2", 'x,  "y", ', null],
      ["3", '5" x', ""],
    ]);
    expect((await csv("id, a, b\n1, x,y\n2,x,y\n")).rows[0]).toEqual(["1", " x", "y"]);
  });

  it("takes backslashes as text, or as escapes when told to", async () => {
    expect((await csv('id,a\n1,"C:\\"\n')).rows).toEqual([["1", "C:\\"]]);
    const { rows, places } = await csv('id,a\n1,"a\\"b\\\\"\n2,c\\,d\\\ne\n3,\\x\n', { escape: "\\" });
    expect(rows.map((row) => row[1])).toEqual(['a"b\\', "c,d\ne", "\\x"]);
    expect(places.at(-1)).toBe("line 5");
  });

  it("has no columns for an empty file, and no rows for a header alone", async () => {
    expect(await csv("")).toMatchObject({ names: [], rows: [] });
    expect(await csv("id,__proto__")).toMatchObject({ names: ["id", "__proto__"], rows: [] });
  });

  it("reads a value of many megabytes", async () => {
    const long = "line\n".repeat(1_000_000);
    expect(await csv(`id,a\n1,"${long}"\n2,b\n`)).toMatchObject({
      rows: [
        ["1", long],
        ["2", "b"],
      ],
      places: ["line 2", "line 1000003"],
    });
  });
});

describe("refusals name the line and the way out", () => {
  const many = `id,a\n${"1,é\n".repeat(100_000)}`;
  it.each([
    ["short row", `${clean}3,x\n4,y,,\n`, /line 4: the row has 2 fields, and the header on line 1 has 4/],
    ["cut-off last row", `${clean}3,x,2026-0`, /line 4: the row has 3 fields.*cut off/],
    ["unquoted delimiter", "id,a,b\n1,x,\n2,Lee, Bo,\n", /line 3: the row has 4 fields.*in quotes/],
    ["unclosed quote", `${clean}3,"x,,\n4,y,,\n`, /line 4: the file ends inside a quoted field/],
    ["stray quote", `${clean}3,"a\\"b",,\n`, /line 4: .*--escape/],
    ["stray quote in the header", 'id,"a"b\n1,2\n', /line 1: a quote/],
    ["repeated name", "id,a, a\n1,2,3\n", /line 1: two columns are named "a"/],
    ["repeated header", clean + clean, /line 4: the header is repeated/],
    ["repeated header after a byte-order mark", `\ufeff${clean}`.repeat(2), /line 4: the header is repeated/],
    ["repeated quoted header of one column", '\ufeff"id"\n1\n'.repeat(2), /line 3: the header is repeated/],
    ["nameless column", "id,,a\n1,x,y\n", /line 2: field 2 holds "x"/],
    [
      "ambiguous date",
      "id,day\n1,03/04/2026\n",
      /line 2, column "day" \(date\): the value "03\/04\/2026".*--date-order/,
    ],
    ["ambiguous number", 'id,net_amount\n\n1,"1,234"\n', /line 3, column "net_amount".*"1,234".*--decimal-mark/],
    [
      "bytes that are not UTF-8",
      Buffer.concat([Buffer.from(many), Buffer.from("2,\xe9\n3,a\n", "latin1")]),
      /line 100002: .*--encoding/,
    ],
    ["half a character at the end", Buffer.from("id,a\n1,é").subarray(0, -1), /line 2: .*--encoding/],
    ["UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le"), /line 1: .*--encoding utf-16le/],
    ["UTF-16 with no mark", Buffer.from("id,a\n1,b\n", "utf16le"), /line 1: .*--encoding utf-16le/],
    ["cut-off gzip", gzipSync(many).subarray(0, -9), /cut off or damaged/],
    ["workbook", "PK\x03\x04....", /Excel workbook/],
    ["too many columns", Array.from({ length: 1025 }, (_, index) => `c${index}`).join(), /more than 1024 columns/],
    ["endless row", `id,a\n1,"${"x\n".repeat(17_000_000)}`, /line 2: the record is over 32,000,000 characters/],
  ])("%s", (_, content, message) => expect(csv(content)).rejects.toThrow(message));

  it("a missing file, and a folder", async () => {
    const { path } = file("present.csv", "");
    await expect(read({ kind: "file", path: `${path}.absent` })).rejects.toMatchObject({ code: "SOURCE_UNREADABLE" });
    await expect(read({ kind: "file", path: path.replace(/present.csv$/, "") })).rejects.toMatchObject({
      code: "SOURCE_UNREADABLE",
    });
  });
});

describe("properties", () => {
  const awkward = fc.string({
    unit: fc.constantFrom("a", "é", "😀", " ", ",", ";", "\t", '"', "\r", "\n", "\\"),
    maxLength: 6,
  });

  it("any table survives any quoting, line ending and chunking, with its lines", () => {
    const field = fc.tuple(fc.option(awkward), fc.boolean());
    const table = fc.array(fc.tuple(fc.array(field, { minLength: 2, maxLength: 4 }), fc.constantFrom("\n", "\r\n")));
    fc.assert(
      fc.property(
        table,
        fc.constantFrom(",", ";", "\t"),
        fc.constantFrom(undefined, "\\"),
        fc.integer({ min: 1, max: 40 }),
        fc.boolean(),
        (rows, delimiter, mark, size, isPadded) => {
          const write = ([value, quoted]) => {
            if (value === null) return "";
            const text = mark ? value.replace(/["\\]/g, "\\$&") : value.replaceAll('"', '""');
            return quoted || (isPadded && value.startsWith(" ")) || /^$|[,;\t"\r\n]/.test(value) ? `"${text}"` : text;
          };
          let text = "";
          const starts = rows.map(([fields, end]) => {
            const line = text.split("\n").length;
            text += fields.map(write).join(isPadded ? `${delimiter} ` : delimiter) + end;
            return line;
          });
          const reader = new FieldReader({ delimiter, lineBreak: "\n", escape: mark, isPadded }, 1);
          const pieces = text.match(new RegExp(`.{1,${size}}`, "gsu")) ?? [];
          const batches = [...pieces.map((piece) => reader.push(piece)), reader.flush()];
          expect(batches.flatMap((batch) => batch.rows)).toEqual(
            rows.map(([fields]) => fields.map(([value]) => value)),
          );
          expect(batches.flatMap((batch) => batch.lines)).toEqual(starts);
        },
      ),
      { numRuns: 2000 },
    );
  });

  it("any text gives rows as wide as the header, or one of our errors", () =>
    fc.assert(
      fc.asyncProperty(fc.array(awkward, { maxLength: 12 }), fc.constantFrom(undefined, "\\"), async (parts, mark) => {
        const outcome = await csv(parts.join(""), { escape: mark }, { key: ["a"] }).catch((error) => error);
        if (outcome instanceof Error) expect(outcome).toBeInstanceOf(FabdestError);
        else for (const row of outcome.rows) expect(row).toHaveLength(outcome.names.length);
      }),
      { numRuns: 1500 },
    ));
});
