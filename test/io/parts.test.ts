import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { openSource } from "../../runtime/sources/source.js";
import { read, scratch, tableOf } from "../sources/read.js";

function folderOf(files, pattern = "") {
  const folder = mkdtempSync(join(scratch, "parts-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return { kind: "file", path: join(folder, pattern) };
}

describe("a folder of parts", () => {
  it("is one table, whatever each part's layout, with each row's file and line", async () => {
    const source = folderOf({
      "part-10.csv.gz": gzipSync("V;ID\r\nten;10\r\n"),
      "part-9.csv": "id,v\n9,nine\n",
      "part-11.csv": "",
      _SUCCESS: "",
      ".part-9.csv.crc": "crc",
    });
    expect(await read(source)).toMatchObject({
      names: ["id", "v"],
      rows: [
        ["9", "nine"],
        ["10", "ten"],
      ],
      places: ["part-9.csv, line 2", "part-10.csv.gz, line 2"],
    });
  });

  it("of JSON has the columns and types of all its records", async () => {
    const records = ['{"id":1,"score":1,"note":null,"code":7}', '{"id":2,"score":0.5,"note":3,"code":"A","late":true}'];
    const { places: _, ...whole } = await read(folderOf({ "all.jsonl": records.join("\n") }, "all.jsonl"));
    for (const [first, second] of [records, records.toReversed()]) {
      const parts = await read(folderOf({ "1.jsonl": first, "2.jsonl": second }));
      expect(parts.types).toEqual(whole.types);
      expect(parts.rows.toSorted()).toEqual(whole.rows);
    }
  });

  it("takes a type from its values only where every part allows it", async () => {
    const source = folderOf({ "1.csv": "a,b\n1,1\n", "2.csv": "a,b\n2.25,007\n" });
    expect((await read({ ...source, inferTypes: true })).types).toEqual(["decimal(38,2)", "varchar(max)"]);
  });

  it("is narrowed by a pattern", async () => {
    const files = { "a.csv": "id\n1\n", "README.txt": "Notes\n", "old/a.csv": "id\n2\n" };
    expect((await read(folderOf(files, "*.csv"))).rows).toEqual([["1"]]);
    expect((await read(folderOf(files, "*/*.csv"))).rows).toEqual([["2"]]);
  });

  it.each([
    [{ "1.csv": "id,v\n1,a\n", "2.csv": "id\n2\n" }, /"2.csv" lacks the column "v", which "1.csv" has/],
    [{ xaa: "id,v\nk,a\n", xab: "l,b\nm,c\n" }, /lacks the column/],
    [{ "1.csv": "id\n1\n", "day=2/1.csv": "id\n2\n" }, /holds the folder "day=2"/],
    [{ "1.csv": "id\n1\n", "_delta_log/0.json": "{}" }, /is a Delta table/],
    [{ "1.csv": "id\n1\n", "_temporary/0/2.csv": "" }, /still being written/],
    [{ _SUCCESS: "" }, /has no file/],
  ])("is refused where rows or values would be lost: %j", (files, message) =>
    expect(read(folderOf(files))).rejects.toThrow(message),
  );

  it.each([
    ["comes", (folder) => writeFileSync(join(folder, "3.csv"), "id\n3\n")],
    ["goes", (folder) => rmSync(join(folder, "2.csv"))],
    ["changes", (folder) => writeFileSync(join(folder, "2.csv"), "id\n22\n")],
  ])("fails the run if a part %s meanwhile", async (_, change) => {
    const settings = folderOf({ "1.csv": "id\n1\n", "2.csv": "id\n2\n" });
    const source = await openSource(settings);
    change(settings.path);
    await expect(tableOf(source)).rejects.toThrow(/while it was read|cannot be read/);
    await expect(source.verify()).rejects.toMatchObject({ code: "SOURCE_CHANGED" });
  });
});
