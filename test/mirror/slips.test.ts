import { appendFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { declareTable, emptyTable } from "../../fabric/landing-zone/tables.js";
import { mirror, mirrorChanges, mirrorStatus } from "../../runtime/index.js";
import { mirrorJob } from "../../runtime/jobs/mirror/index.js";
import { useLocal } from "../support/local.js";
import { dropFolder, failure, interrupted, mirroring, writeNewest } from "./support.js";

const local = useLocal();
const { send, rows, zone, fileSettings } = mirroring(local);
const pairs = async (table) => (await rows(table)).map((row) => Object.values(row).join("="));
const count = async (table) => (await rows(table)).length;
const refusal = async (promise) => (await failure(promise)).message;
const extract = (from, to, value = "a") =>
  `id,v\n${Array.from({ length: to - from }, (_, index) => `${from + index},${value}\n`).join("")}`;
const delta = (...lines) => `id,v,TS_OPERATION\n${lines.join("\n")}\n`;
const fresh = (text) => writeNewest(join(local.scratch, `fresh${Math.random()}.csv`), text);

describe("a rebuild from a fresh file", () => {
  async function watched(table) {
    const folder = dropFolder(local, table);
    folder.put("1.csv", extract(1, 4));
    folder.put("2.csv", delta("1,b,U"));
    await folder.run();
    return folder;
  }

  it("stays when the folder's job runs again", async () => {
    const folder = await watched("stays");
    await folder.send(fresh(extract(1, 3, "z")), { rebuild: true });
    expect(await folder.run()).toMatchObject({ files: 0 });
    folder.put("3.csv", delta("2,c,U"));
    await folder.run();
    expect(await folder.send(join(folder.path, "2.csv"))).toMatchObject({ repeats: 1 });
    expect(await pairs("stays")).toEqual(["1=z", "2=c"]);
  });

  it("stays when a declared file is looked at again", async () => {
    const mirrors = { old: fileSettings("declared", extract(1, 4)) };
    await mirror(local.connect({ mirrors }), "old");
    for (const [value, options] of [
      ["y", {}],
      ["z", { rebuild: true }],
    ]) {
      await send("declared", extract(1, 2, value), {}, options);
      expect(await mirror(local.connect({ mirrors }), "old")).toMatchObject({ repeats: 1 });
    }
    expect(await pairs("declared")).toEqual(["1=z"]);
  });

  it("asks about a waiting file that is older, and a published one that is newer", async () => {
    const folder = await watched("doubts");
    folder.put("3.csv", delta("1,stale,U"));
    await folder.send(fresh(extract(1, 3, "z")), { rebuild: true });
    expect(await refusal(folder.run())).toMatch(/3.csv has not been published, but is older.*--again/);
    folder.remove("3.csv");
    const taken = fresh(extract(1, 3, "y"));
    folder.put("4.csv", delta("2,later,U"));
    await folder.run();
    await folder.send(taken, { rebuild: true });
    expect(await refusal(folder.run())).toMatch(/4.csv was published before.*--again/);
    await folder.run({ again: true });
    expect(await pairs("doubts")).toEqual(["1=y", "2=later"]);
  });

  it("is followed by the folder's later files if it is the folder's own extract", async () => {
    const folder = await watched("own");
    await folder.send(join(folder.path, "1.csv"), { rebuild: true });
    await folder.run();
    expect(await pairs("own")).toEqual(["1=b", "2=a", "3=a"]);
  });

  it("leaves a feed where it was", async () => {
    const log = [{ row: { id: "1", v: "old" }, position: 1 }];
    await mirrorChanges(local.runtime, { table: "fed", key: ["id"] }, log);
    await send("fed", extract(2, 3), {}, { rebuild: true });
    await mirrorChanges(local.runtime, { table: "fed", key: ["id"] }, log);
    expect(await pairs("fed")).toEqual(["2=a"]);
  });
});

describe("a rebuild needs a full extract", () => {
  it("in a folder, with all the files since", async () => {
    const folder = dropFolder(local, "needs", { allowDeletes: true });
    folder.put("1.csv", extract(0, 100));
    folder.put("2.csv", delta("1,b,U"));
    folder.put("3.csv", delta("200,c,I"));
    await folder.run();
    expect(await folder.run({ rebuild: true })).toMatchObject({ rebuilt: true, upserts: 102 });
    folder.remove("2.csv");
    expect(await refusal(folder.run({ rebuild: true }))).toMatch(/the folder lacks 1 of them/);
    folder.remove("1.csv");
    expect(await refusal(folder.run({ rebuild: true }))).toMatch(/no full extract/);
    expect(await refusal(folder.send(fresh(delta("1,b,U")), { rebuild: true }))).toMatch(/no full extract/);
    expect(await count("needs")).toBe(101);
    folder.put("4.csv", extract(0, 90));
    folder.put("5.csv", extract(0, 80));
    await folder.run({ rebuild: true });
    expect(await count("needs")).toBe(80);
  });

  it("and changes wait for it once the table has been emptied", async () => {
    const folder = dropFolder(local, "emptied");
    const place = [local.runtime.fabric, zone(), { schema: "dbo", table: "emptied" }];
    folder.put("1.csv", extract(0, 30));
    await folder.run();
    folder.remove("1.csv");
    await emptyTable(...place);
    await declareTable(...place, { key: ["id"], columns: [{ name: "id", type: { name: "int" } }] });
    folder.put("2.csv", delta("1,b,U"));
    expect(await refusal(folder.run())).toMatch(/has been emptied, so they must wait/);
    expect(await refusal(send("emptied", delta("40,b,I")))).toMatch(/must wait/);
    expect(await refusal(mirrorChanges(local.runtime, { table: "emptied" }, [{ row: { id: 1 } }]))).toMatch(
      /must wait/,
    );
    expect(await refusal(send("emptied", extract(0, 2)))).toMatch(/would delete about 28/);
    const { tables } = (await mirrorStatus(local.runtime))[0];
    expect(tables.find(({ table }) => table === "dbo.emptied")).toMatchObject({
      state: "stuck",
      problem: /full extract/,
    });
    folder.put("3.csv", extract(0, 20));
    folder.put("4.csv", delta("0,,D"));
    await folder.run({ wait: true });
    expect((await rows("emptied")).map(({ id, v }) => [id, v])).toEqual(
      Array.from({ length: 19 }, (_, at) => [at + 1, "a"]),
    );
  });

  it("and takes the type that the values need", async () => {
    const json = { extension: "jsonl" };
    await send("outgrown", '{"id":1,"price":10}', json);
    await send("outgrown", '{"id":1,"price":9.5}', json, { rebuild: true });
    expect(Number((await rows("outgrown"))[0].price)).toBe(9.5);
  });

  it("or that the messages' schema states", async () => {
    const message = (type, n) => {
      const fields = [
        { field: "id", type: "int32" },
        { field: "n", type },
      ];
      const schema = { type: "struct", fields: [{ field: "after", type: "struct", fields }] };
      return JSON.stringify({ schema, payload: { op: "r", after: { id: 1, n } } });
    };
    await send("stated", message("int32", 1), { extension: "jsonl" });
    await send("stated", message("int64", 2 ** 40), { extension: "jsonl" }, { rebuild: true });
    expect(await rows("stated")).toEqual([{ id: 1, n: String(2 ** 40) }]);
  });
});

describe("an extract in parts, where extracts replace the table", () => {
  const replacing = (table) => dropFolder(local, table, { fullExtracts: "replace", allowDeletes: true });

  it.each(["x_partN.csv", "x_Nof3.csv", "part-0000N-7f3a-c000.csv"])("is taken together as %s", async (name) => {
    const folder = replacing(`named${name.length}`);
    const put = (day, part, rows) => folder.put(day + name.replace("N", part), rows);
    for (const part of [1, 2, 3]) put("1_", part, extract(part * 20, part * 20 + 20));
    expect(await folder.run()).toMatchObject({ upserts: 60 });
    for (const part of [1, 3]) put("2_", part, extract(part * 20, part * 20 + 15, "b"));
    expect(await refusal(folder.run())).toMatch(/lacks its part 2/);
    put("2_", 2, extract(40, 55, "b"));
    await folder.run();
    expect(await count(`named${name.length}`)).toBe(45);
  });

  it("takes a part that comes late, and refuses one that is left over", async () => {
    const folder = replacing("late");
    for (const part of [1, 2]) {
      folder.put(`part${part}.csv`, extract(part * 20, part * 20 + 20));
      await folder.run();
    }
    expect(await count("late")).toBe(40);
    folder.put("part1.csv", extract(20, 50, "b"));
    expect(await refusal(folder.run())).toMatch(/"part2.csv" is still of the earlier extract/);
    folder.remove("part2.csv");
    await folder.run();
    expect(await count("late")).toBe(30);
  });

  it("is refused where only its keys show it, until its names are explained", async () => {
    const folder = replacing("unnamed");
    folder.put("MARA_1_1.csv", extract(0, 40));
    await folder.run();
    for (const part of [1, 2]) folder.put(`MARA_2_${part}.csv`, extract(part * 20 - 20, part * 20 - 1, "b"));
    expect(await refusal(folder.run())).toMatch(/may be parts of one extract.*--parts/);
    expect(await count("unnamed")).toBe(40);
    await folder.run({}, { source: { parts: "MARA_*_#.csv" } });
    expect(await count("unnamed")).toBe(38);
    folder.put("MARA_3.csv", extract(100, 130));
    expect(await refusal(folder.run())).toMatch(/may be parts.*--no-parts/);
    await folder.run({}, { source: { parts: false } });
    expect(await count("unnamed")).toBe(30);
  });

  it.each([[["id"]], [[]]])("is refused when it is sent file by file (key: %j)", async (key) => {
    const settings = { fullExtracts: "replace", key };
    await send(`single${key.length}`, extract(0, 20), settings);
    expect(await refusal(send(`single${key.length}`, extract(20, 40), settings))).toMatch(/may be parts/);
    expect(await send(`single${key.length}`, extract(5, 25), settings)).toMatchObject({ rebuilt: true });
  });
});

describe("a full extract's key", () => {
  it("may repeat only in identical rows, or when that is allowed", async () => {
    const text = "id,item\n1,10\n2,10\n1,20\n";
    expect(await refusal(send("repeats", text))).toMatch(/line 4.*same key \(id "1"\).*--allow-repeats/);
    await send("repeats", "id,item\n1,10\n2,10\n1,10\n");
    const flags = ["--table", "repeats", "--allow-repeats"];
    expect((await local.fabdest(["mirror", local.file("repeats.csv", text), ...flags])).status).toBe(0);
    expect(await pairs("repeats")).toEqual(["1=20", "2=10"]);
  });

  it("is sampled in a large file, in which neighbours are always compared", async () => {
    const large = extract(0, 200_000);
    expect(await refusal(send("sampled", large + extract(0, 200, "b").slice(5)))).toMatch(/same key/);
    for (const last of [200_000, 200_001, 200_002]) {
      expect(await refusal(send("sampled", `${large}${last},a\n${last},b\n`))).toMatch(/line 200003/);
    }
  });
});

describe("the order of changes", () => {
  const numbered = (...lines) => `id,v,TS_OPERATION,TS_SEQUENCE_NUMBER\n${lines.join("\n")}\n`;

  it("is kept across files, to the last digit of a sequence number", async () => {
    await send("numbered", numbered("1,new,U,90071992547409930"));
    const late = numbered("2,b,U,90071992547409931", "1,old,U,90071992547409929");
    expect(await refusal(send("numbered", late, {}, { again: true }))).toMatch(/line 3: TS_SEQUENCE_NUMBER is/);
    expect(await pairs("numbered")).toEqual(["1=new"]);
    await send("numbered", extract(1, 2), {}, { rebuild: true });
    await send("numbered", numbered("1,anew,U,1"));
    expect(await pairs("numbered")).toEqual(["1=anew"]);
  });

  it("is read from numbers as a spreadsheet saves them, and never guessed", async () => {
    await send("grouped", numbered('1,new,U,"1,002"', "1,old,U,999", "1,older,U,1\u00a0001"));
    expect(await refusal(send("grouped", numbered("1,cut,U,1.2E+15")))).toMatch(
      /line 2.*"1.2E\+15", which is no number/,
    );
    expect(await pairs("grouped")).toEqual(["1=new"]);
  });

  it("is kept against a rival that commits first", async () => {
    await send("raced", numbered("1,a,U,1"));
    const slow = interrupted(local, /^rename .*state\.json/, () => send("raced", numbered("1,c,U,3")));
    expect(await refusal(send("raced", numbered("1,b,U,2"), {}, {}, slow))).toMatch(/could overwrite/);
    expect(await pairs("raced")).toEqual(["1=c"]);
  });

  it("is read from SQL Server's change tables", async () => {
    const captured = (...lines) => `__$start_lsn,__$seqval,__$operation,__$update_mask,id,v\n${lines.join("\n")}\n`;
    await send("captured", extract(1, 3));
    const lines = ["0x0A,0x01,1,0x03,1,a", "0x0B,0x01,3,0x02,2,a", "0x0B,0x01,4,0x02,2,b", "0x0C,0x01,2,0x03,3,c"];
    expect(await send("captured", captured(...lines))).toMatchObject({ upserts: 2, deletes: 1, skipped: 1 });
    expect(await refusal(send("captured", captured("0x09,0x01,2,0x03,1,old")))).toMatch(/__\$start_lsn is "0x09"/);
    expect(await pairs("captured")).toEqual(["2=b", "3=c"]);
  });

  it("is in doubt for known content that comes after other files", async () => {
    for (const value of ["open", "closed"]) await send("known", delta(`1,${value},U`), { name: "known.csv" });
    for (const name of ["known.csv", "other.csv"]) {
      expect(await refusal(send("known", delta("1,open,U"), { name }))).toMatch(/same content.*--again/);
    }
    const folder = dropFolder(local, "known");
    folder.put("1.csv", delta("1,open,U"));
    expect(await refusal(folder.run())).toMatch(/same content.*--again/);
    expect(await pairs("known")).toEqual(["1=closed"]);
    await folder.run({ again: true });
    expect(await pairs("known")).toEqual(["1=open"]);
  });
});

describe("a file that has grown", () => {
  it.each([
    ["csv", (values) => `v\n${values.join("\n")}`],
    ["json", (values) => JSON.stringify(values.map((v) => ({ v })))],
  ])("adds only its new rows to a table without a key (%s)", async (format, textOf) => {
    const append = (values, name = `log.${format}`, options = {}) =>
      send(format, textOf(values), { key: [], name }, options);
    await append(["a", "b"]);
    await append(["x"], `other.${format}`);
    expect(await append(["a", "b", "a", "c"])).toMatchObject({ upserts: 2 });
    expect(await refusal(append(["a", "b", "a", "c", "d"], `copy.${format}`))).toMatch(
      /starts with the 4 rows.*--again/,
    );
    for (const edited of [
      ["a", "b", "a", "cut"],
      ["a", "b"],
      ["new", "c", "a", "b", "a"],
    ]) {
      expect(await refusal(append(edited))).toMatch(/--again/);
    }
    await append(["next", "day"]);
    expect(await pairs(format)).toEqual(["a", "a", "b", "c", "day", "next", "x"]);
  });

  it("does not apply its old changes over later ones", async () => {
    await send("grown", delta("1,old,U"), { name: "grown.csv" });
    await send("grown", delta("1,new,U"));
    await send("grown", delta("1,old,U", "2,b,U"), { name: "grown.csv" });
    expect(await pairs("grown")).toEqual(["1=new", "2=b"]);
  });

  it("fails the run if it grows before the commit", async () => {
    const settings = fileSettings("during", extract(0, 3));
    const slow = interrupted(local, /^upload/, () => appendFileSync(settings.source.path, "3,a\n"));
    expect((await failure(mirror(slow, settings))).code).toBe("SOURCE_CHANGED");
    expect(await mirror(local.runtime, settings)).toMatchObject({ upserts: 4 });
  });

  it("is waited for on a schedule", async () => {
    const settings = { ...fileSettings("settling", "id,v\n1,cu"), schedule: "continuous" };
    const { path } = settings.source;
    utimesSync(path, new Date(), new Date(Date.now() - 2000));
    const running = mirrorJob(local.connect({ mirrors: { settings } }), "settings").run(new AbortController().signal);
    await sleep(300);
    appendFileSync(path, "t\n");
    utimesSync(path, 1, 1);
    await running;
    expect(await pairs("settling")).toEqual(["1=cut"]);
  });
});
