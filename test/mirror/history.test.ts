import { describe, expect, it } from "vitest";
import { mirrorChanges } from "../../runtime/index.js";
import { useLocal } from "../support/local.js";
import { doomed, failure, mirroring } from "./support.js";

const local = useLocal();
const { send, rows } = mirroring(local);
const history = { history: true };
const journal = async (table) =>
  (await rows(table, "fabdest_order")).map((row) => `${row.fabdest_order} ${row.fabdest_operation} ${row.id}=${row.v}`);

describe("a mirror that keeps history", () => {
  it("has a row for each change, with its operation, order and time", async () => {
    const run = (name, text, ...more) => local.fabdest(["mirror", local.file(name, text), "--table", "log", ...more]);
    const startedMs = Date.now();
    await run("full.csv", "id,v\n1,a\n2,a\n", "--key", "id", "--history");
    const lines = ["1,b,U,2026-03-01 10:00:00.123", "1,junk,D,2026-03-01 10:00:00.123", "1,c,I,2026-03-02 00:00:00"];
    const textOf = (count) => `id,v,TS_OPERATION,TS_TIMESTAMP\n${lines.slice(0, count).join("\n")}\n`;
    for (const count of [2, 2, 3])
      expect(await run("delta.csv", textOf(count), "--history")).toMatchObject({ status: 0 });
    expect(await journal("log")).toEqual([
      "1 load 1=a",
      "2 load 2=a",
      "3 update 1=b",
      "4 delete 1=null",
      "5 insert 1=c",
    ]);
    const times = (await rows("log", "fabdest_order")).map((row) => Date.parse(row.fabdest_time));
    expect(times[0]).toBeGreaterThanOrEqual(startedMs);
    expect(times.slice(3)).toEqual([Date.UTC(2026, 2, 1, 10, 0, 0, 123), Date.UTC(2026, 2, 2)]);
    expect((await run("other.csv", "id,v\n3,a\n")).stderr).toMatch(/keeps history.*Pass --history/s);
  });

  it("takes a program's times, and Debezium's", async () => {
    const time = new Date("2026-01-01T00:00:00Z");
    const change = { op: "update", before: { id: 1 }, row: { id: 2, v: "moved" }, time };
    await mirrorChanges(local.runtime, { table: "fed", key: ["id"], ...history }, [change]);
    const message = { op: "d", before: { id: 2 }, source: { table: "t", ts_ms: time.getTime() }, ts_ms: 1 };
    await send("fed", JSON.stringify(message), { extension: "jsonl", ...history });
    expect(await journal("fed")).toEqual(["1 delete 1=null", "2 update 2=moved", "3 delete 2=null"]);
    expect((await rows("fed")).map((row) => Date.parse(row.fabdest_time))).toEqual(Array(3).fill(time.getTime()));
  });

  it("keeps the whole of a deleted row where there is no key", async () => {
    await send("keyless", "id,v,TS_OPERATION\n1,a,I\n1,a,D\n", { key: [], ...history });
    expect(await journal("keyless")).toEqual(["1 insert 1=a", "2 delete 1=a"]);
  });

  it("numbers its rows without a gap or a repeat, through rivals and kills", async () => {
    const write = (id, runtime) =>
      send("raced", `id,v\n${id},a\n${id},b\n`, { name: `raced${id}.csv`, ...history }, {}, runtime);
    await Promise.all([1, 2, 3].map((id) => write(id, local.connect())));
    await failure(
      write(
        4,
        doomed(local, ({ text }) => /^rename .*\.parquet/.test(text)),
      ),
    );
    await write(4);
    expect((await journal("raced")).map((line) => Number.parseInt(line, 10))).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  });

  it("is never dropped by an extract, nor by a rebuild that is not allowed to delete", async () => {
    const replacing = { ...history, fullExtracts: "replace" };
    for (const value of "ab") await send("restated", `id,v\n1,${value}\n`, replacing);
    expect(await journal("restated")).toEqual(["1 load 1=a", "2 truncate null=null", "3 load 1=b"]);
    const rebuild = (more) => send("restated", "id,v\n1,c\n", { ...history, ...more }, { rebuild: true });
    expect((await failure(rebuild())).message).toMatch(/delete its history of 3 changes/);
    await rebuild({ allowDeletes: true });
    expect(await journal("restated")).toEqual(["1 load 1=c"]);
  });

  it("is refused for a table that keeps the latest rows, and for a source with its own columns' names", async () => {
    await send("latest", "id,v\n1,a\n");
    expect((await failure(send("latest", "id,v\n1,b\n", history))).message).toMatch(/keeps only the latest rows/);
    expect((await failure(send("clash", "id,FABDEST_ORDER\n1,1\n", history))).message).toMatch(/needs for itself/);
  });
});
