import { gzipSync } from "node:zlib";
import fc from "fast-check";
import Papa from "papaparse";
import { describe, expect, it } from "vitest";
import { FabdestError } from "../../core/errors.js";
import { CsvCursor } from "../../runtime/formats/csv/cursor.js";
import { textRow, wideGrid } from "../../runtime/formats/csv/structure.js";
import { TextWindow } from "../../runtime/formats/text-window.js";
import { file, inPieces, read } from "./read.js";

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

describe("the header", () => {
  it.each([
    ["pandas", ",id,name\n0,u1,Ann\n1,u2,Bo\n", ["column_1", "id", "name"]],
    ["R", '"","id","name"\n"Mazda","u1","Ann"\n"Fiat","u2","Bo"\n', ["column_1", "id", "name"]],
    ["a pandas series", ",name\n0,Ann\n1,id\n", ["column_1", "name"]],
    ["a series with a text index", ";name\nx;Ann\ny;Bo\n", ["column_1", "name"]],
    ["two levels of index", ",,n\na,x,1\nb,y,2\n", ["column_1", "column_2", "n"]],
    ["columns that pandas numbered", ",0,1\n0,5,6\n1,7,8\n", ["column_1", "0", "1"]],
    ["years as names", "land,2019,2020\nDE,1.5,2\nFR,3,4\n", ["land", "2019", "2020"]],
  ])("of %s is its first row", async (_, content, names) => {
    for (const key of [[], ["id"]])
      expect(await csv(content, {}, { key })).toMatchObject({ names, places: ["line 2", "line 3"] });
  });

  it("is never a row of data", async () => {
    expect((await csv("name,kind\nfoo,id\nbar,x\n", {}, { key: ["id"] })).names).toEqual(["name", "kind"]);
    await expect(csv("name,\nAnn,x\nBo,y\n", {}, {})).rejects.toThrow("line 2: field 2 has a value, but no name");
    await expect(csv("1,Ann\n2,Bo\n", {}, {})).rejects.toThrow(/line 1: .*looks like data.*--header-line 1/);
    await expect(csv("ann@a.test,Ann\nbo@a.test,Bo\n")).rejects.toThrow(/^[^@]*looks like data[^@]*$/);
    expect((await csv("1,Ann\n2,Bo\n", { headerLine: 1 }, {})).names).toEqual(["1", "Ann"]);
  });
});

describe("quotes in a TSV", () => {
  const tsv = (content, format = {}) => read(file("rows.tsv", content, format));

  it.each([
    ['a\tb\tc\n1\t"Open\tx\n2\tPlain\ty\n3\t12"\tz\n', 3],
    ['a\tb\r\n1\t"Open\r\n2\t12"\r\n', 2],
    ['a\n"Open\n12"\n', 2],
  ])("never join the rows of %j in silence", async (content, count) => {
    await expect(tsv(content)).rejects.toThrow(/line 2: .*--no-quotes.*--quotes/);
    expect((await tsv(content, { quotes: false })).rows).toHaveLength(count);
    expect((await tsv(content, { quotes: true })).rows).toHaveLength(1);
  });

  it("still hold a value with line breaks, or are read as written", async () => {
    expect((await tsv('a\tb\tc\n1\t"x\ny"\tz\n')).rows).toEqual([["1", "x\ny", "z"]]);
    expect((await tsv('a\tb\n"Heroes" of\t""\n', { quotes: false })).rows).toEqual([['"Heroes" of', '""']]);
  });
});

describe("a closing row of totals", () => {
  it.each(["Total,,,15.00", ",Grand Total:,,15", "SUMME,,,", "Total (2 rows),x,,"])(
    "%s is refused, or left out",
    async (row) => {
      await expect(csv(`${clean}${row}\n,,,\n`)).rejects.toThrow(/line 4: .*--total-row skip/);
      expect((await csv(`${clean}${row}`, { totalRow: "skip" })).rows).toHaveLength(2);
      expect((await csv(`${clean}${row}`, { totalRow: "keep" }, {})).rows).toHaveLength(3);
    },
  );

  it.each(["Total,15", "Grand total", ",Summe,15"])("may stop short, as %s does, but only at the end", async (row) => {
    const short = `id,name,amount,note\n1,a,5,x\n2,b,10,y\n${row}\n`;
    await expect(csv(short, {}, {})).rejects.toThrow(/line 4: .*--total-row skip/);
    expect((await csv(`${short}\n`, { totalRow: "skip" }, {})).rows.map(([id]) => id)).toEqual(["1", "2"]);
    await expect(csv(short, { totalRow: "keep" }, {})).rejects.toThrow(/line 4: the row has/);
    await expect(csv(`${short}3,c,1,z\n`, { totalRow: "skip" }, {})).rejects.toThrow(/line 4: the row has/);
  });

  it("is no other row, wherever a batch ends", async () => {
    const { rows, places } = await csv(`a,b\n${"Total,1\n".repeat(20_000)}Total Wine,2\n`, {}, {});
    expect([rows.length, new Set(places).size, new Set(rows.map(String)).size]).toEqual([20_001, 20_001, 2]);
  });
});

describe("types", () => {
  const columns = {
    whole: [["1", "-20"], "bigint"],
    amount: [["1.50", "12345678901234567.125"], "decimal(38,3)"],
    day: [["2026-04-23", ""], "date"],
    at: [["2026-04-23 10:00:00.5", "2026-04-23T10:00:00Z"], "datetime2(6)"],
    code: [["10", "007"]],
    phone: [["+4912", "3"]],
    doubt: [["1.234", "5"]],
    fine: [["2026-04-23 10:00:00.1234567", ""]],
    zoned: [["2026-04-23T10:00:00+02:00", ""]],
    none: [["", ""]],
  };
  const content = [
    Object.keys(columns),
    ...[0, 1].map((row) => Object.values(columns).map(([values]) => values[row])),
  ].join("\n");

  it("are text, with a hint, until they are asked for", async () => {
    const plain = await csv(content, {}, { declared: { day: "varchar(10)" } });
    expect(plain.types.filter((type) => !type.startsWith("varchar"))).toEqual([]);
    expect(plain.hint).toMatch(
      /: "whole" \(bigint\), "amount" \(decimal\(38,3\)\), "at" \(datetime2\(6\)\)\. .*--infer-types/,
    );
    const types = Object.values(columns).map(([, type = "varchar(max)"]) => type);
    expect(await csv(content, { inferTypes: true }, {})).toMatchObject({ types, hint: undefined });
  });

  it("are found from every row, without NULL's spellings, and keep keys apart", async () => {
    const late = `id,a,b\n1.1,NaN,1\n${"1.10,2,2\n".repeat(70_000)}3,"\\N",n/a\n`;
    const { types, rows } = await csv(late, { inferTypes: true, nulls: ["NaN", "\\N"] }, { key: ["id"] });
    expect([types, rows[0], rows.at(-1)]).toEqual([
      ["varchar(max)", "bigint", "varchar(max)"],
      ["1.1", null, "1"],
      ["3", null, "n/a"],
    ]);
    expect(
      await read(file("a.jsonl", '{"v":1.5}\n{"v":"NaN"}\n{"v":"\\\\N"}', { nulls: ["NaN", "\\N"] })),
    ).toMatchObject({ types: ["float"], rows: [["1.5"], [null], [null]] });
  });
});

describe("values", () => {
  it("reads a date with an offset as the day that is written", async () => {
    const days = [
      "2026-04-23+02:00",
      "2026-04-23Z",
      "2026-04-23-05:00",
      "2026-04-23T00:00:00+14:00",
      "2026-04-23 00:00:00.0000000 -08:00",
    ];
    const { rows } = await csv(`day\n${days.join("\n")}`, {}, { declared: { day: "date" } });
    expect(rows).toEqual(days.map(() => ["2026-04-23"]));
  });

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
    ["nameless column", "id,,a\n1,x,y\n", /line 2: field 2 has a value, but no name/],
    [
      "ambiguous date",
      "id,day\n1,03/04/2026\n",
      /line 2, column "day" \(date\): the value "03\/04\/2026".*--date-order/,
    ],
    ["a spelling of NULL", "id,day\n1,\\N\n", /line 2, column "day".*--null/],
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
    ["too many columns", Array.from({ length: 1025 }, (_, index) => `c${index}`).join(), /more than 1024 columns/],
    ["endless row", `id,a\n1,"${"x\n".repeat(17_000_000)}`, /line 2: the record is over 32,000,000 bytes/],
  ])("%s", (_, content, message) => expect(csv(content)).rejects.toThrow(message));

  it("a missing file", async () => {
    const { path } = file("present.csv", "");
    await expect(read({ kind: "file", path: `${path}.absent` })).rejects.toMatchObject({ code: "SOURCE_UNREADABLE" });
  });
});

describe("properties", () => {
  const grid = wideGrid();
  async function scanned(text, size, dialect) {
    const window = new TextWindow(inPieces(text, size), undefined, "");
    await window.advance(0, 1);
    const cursor = new CsvCursor(window, { lineBreak: "\n", hasQuotes: true, ...dialect });
    const [rows, starts] = [[], []];
    do {
      while (cursor.next(grid, 0)) {
        rows.push(textRow(window.bytes, grid, 0, cursor.scanner.fieldCount));
        starts.push(cursor.rowLine);
      }
    } while (await cursor.advance());
    // The line break that the scanner adds gives an empty last row.
    return { rows: rows.slice(0, -1), starts: starts.slice(0, -1) };
  }

  it("any text is read or refused as Papa Parse does it, at every chunk boundary", () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.constantFrom(...'aé😀 ,,\n\n"', '""', '"a"', "abcde"), { maxLength: 14 }),
        async (parts) => {
          const text = `${parts.join("")}\n`;
          const { data, errors } = Papa.parse(text, { delimiter: ",", newline: "\n" });
          for (let size = 1; size <= Buffer.byteLength(text); size++) {
            const rows = await scanned(text, size, { delimiter: "," }).then(
              (read) => read.rows.map((row) => row.map((field) => field ?? "")),
              (error) => error.code,
            );
            expect(rows).toEqual(errors.length > 0 ? "SOURCE_UNREADABLE" : data.slice(0, -1));
          }
        },
      ),
      { numRuns: 600 },
    ));

  const awkward = fc.string({
    unit: fc.constantFrom("a", "é", "😀", " ", ",", ";", "\t", '"', "\r", "\n", "\\"),
    maxLength: 6,
  });

  it("any table survives any quoting, line ending and chunking, with its lines", () => {
    const field = fc.tuple(fc.option(awkward), fc.boolean());
    const table = fc.array(fc.tuple(fc.array(field, { minLength: 2, maxLength: 4 }), fc.constantFrom("\n", "\r\n")));
    return fc.assert(
      fc.asyncProperty(
        table,
        fc.constantFrom(",", ";", "\t", "è"),
        fc.constantFrom(undefined, "\\"),
        fc.integer({ min: 1, max: 40 }),
        fc.boolean(),
        async (rows, delimiter, mark, size, isPadded) => {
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
          expect(await scanned(text, size, { delimiter, escape: mark, isPadded })).toEqual({
            rows: rows.map(([fields]) => fields.map(([value]) => value)),
            starts,
          });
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
