import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { afterEach, describe, expect, it, vi } from "vitest";
import { parseColumnType } from "../../core/column-types.js";
import { decodeState, encodeState } from "../../fabric/landing-zone/state.js";
import { declareTable, dropTable, readTable } from "../../fabric/landing-zone/tables.js";
import { mirror, mirrorStatus } from "../../runtime/index.js";
import { startFabdest, useLocal } from "../support/local.js";
import { doomed, failure, intercepted, interrupted, Killed, mirroring, numbered, ZONE } from "./support.js";

const local = useLocal();
const { send, rows, numbers, staged, files, names, zone, fileSettings } = mirroring(local);
const values = async (table) => (await rows(table)).map(({ v }) => v);
/** Without a key, rows that were published twice would show. */
const append = (table, value, runtime, options) => send(table, `v\n${value}\n`, { key: [] }, options, runtime);
const inject = (match, effect, more = {}) => local.control.inject({ service: "onelake", match, effect, ...more });
const SWAP = /^rename .*state\.json/;
const PLACE = /^rename .*\.parquet/;
const diesAt = (pattern) => doomed(local, ({ text }) => pattern.test(text));
/** Dying before a read leaves the same as dying before the next write. */
function diesAtWrite(step) {
  const writes = new Set();
  return doomed(
    local,
    ({ method, text }) => !["read", "stat", "list"].includes(method) && writes.add(text).size === step,
  );
}
const statusOf = async (table, options) =>
  (await mirrorStatus(local.runtime, options))[0].tables.find((each) => each.table === `dbo.${table}`);

/** Publishes as another tool would. */
async function foreign(folder, name, content) {
  const lake = await files();
  await lake.upload(`${ZONE}/${folder}/_upload`, [Buffer.from(content)]);
  await lake.rename(`${ZONE}/${folder}/_upload`, `${ZONE}/${folder}/${name}`);
}
const parquet = (...columnData) => parquetWriteBuffer({ columnData });
const texts = (name, ...data) => ({ name, data, type: "STRING" });

afterEach(async () => {
  vi.restoreAllMocks();
  await local.control.configure({ keepLastMirroredFile: true });
});

describe("exactly once", () => {
  it("survives a kill at every step of a first load and of a later one", async () => {
    await local.control.configure({ keepLastMirroredFile: false });
    for (let step = 1, wasKilled = true; wasKilled; step++) {
      wasKilled = false;
      for (const value of ["a", "b"]) {
        const victim = diesAtWrite(step);
        await append(`kill${step}`, value, victim).catch((error) => {
          expect(error).toBeInstanceOf(Killed);
          wasKilled = true;
        });
        await local.control.applyMirroring();
        await append(`kill${step}`, value);
      }
      expect(await values(`kill${step}`)).toEqual(["a", "b"]);
      expect(await numbers(`kill${step}`)).toEqual([1, 2]);
    }
  });

  it("clears up after a process that was really killed", async () => {
    await append("sigkill", "a");
    await local.control.clearRequests();
    await inject("^PUT .*state.json.* FROM", { kind: "delay", ms: 1500 });
    const args = ["mirror", local.file("b.csv", "v\nb\n"), "--table", "sigkill", "--local", local.dir];
    const { child, done } = startFabdest(args);
    await expect
      .poll(async () => (await local.control.requests()).some(({ fault }) => fault), { timeout: 60_000 })
      .toBe(true);
    child.kill("SIGKILL");
    await done;
    // Its request to swap the state may still arrive.
    await append("sigkill", "b");
    expect(await values("sigkill")).toEqual(["a", "b"]);
    expect(await staged("sigkill")).toEqual([]);
  });

  it.each(["state.json", ".parquet"])("publishes once when the reply to the rename of %s is lost", async (name) => {
    const table = `lost${name.length}`;
    await inject(`^PUT .*${name}.* FROM`, { kind: "loseReply" }, { times: 1 });
    expect(await append(table, "a")).toMatchObject({ files: 1, repeats: 0 });
    expect(await values(table)).toEqual(["a"]);
  });

  it("knows its own commit when the reply is lost and a rival commits before the retry", async () => {
    const patient = local.connect(
      { retry: { retries: 3, firstDelayMs: 1500 } },
      { onRetry: () => void rival.push(append("meanwhile", "b")) },
    );
    const rival = [];
    await inject("^PUT .*state.json.* FROM", { kind: "loseReply" });
    expect(await append("meanwhile", "a", patient, { again: true })).toMatchObject({ files: 1 });
    await Promise.all(rival);
    expect(await values("meanwhile")).toEqual(["a", "b"]);
    expect(await numbers("meanwhile")).toEqual([1, 2]);
  });

  it("does not rename again after Fabric has moved the file away", async () => {
    await local.control.configure({ keepLastMirroredFile: false });
    const slow = interrupted(local, PLACE, async () => {
      await append("slow", "b");
      await local.control.applyMirroring();
    });
    await append("slow", "a", slow);
    expect(await values("slow")).toEqual(["a", "b"]);
    expect(await numbers("slow")).toEqual([1, 2]);
  });

  it("gives writers at once consecutive numbers, and the same file one", async () => {
    const settings = Object.fromEntries([..."abcd"].map((v) => [v, fileSettings("crowd", `v\n${v}\n`, { key: [] })]));
    await Promise.all([..."abcdaa"].map((value) => mirror(local.connect(), settings[value])));
    expect(await values("crowd")).toEqual([..."abcd"]);
    expect(await numbers("crowd")).toEqual([1, 2, 3, 4]);
    expect(await staged("crowd")).toEqual([]);
  });

  it("claims the files of one batch as a whole", async () => {
    const text = `v\n${Array.from({ length: 1_100_000 }, (_, index) => index % 10).join("\n")}\n`;
    const load = (runtime) => send("whole", text, { key: [] }, { fileBytes: 1 }, runtime);
    let uploads = 0;
    await failure(load(doomed(local, ({ method }) => method === "upload" && ++uploads === 2)));
    expect(await names(ZONE)).not.toContain("whole");
    await failure(load(diesAt(/^rename .*2\.parquet/)));
    expect(await load()).toMatchObject({ files: 0, repeats: 1 });
    expect(await numbers("whole")).toEqual([1, 2]);
    expect(await local.query("SELECT COUNT(*) AS n FROM whole", "mirror")).toEqual([{ n: 1_100_000 }]);
  });

  it("makes no gap when a live writer's files are taken for abandoned", async () => {
    await append("swept", "a");
    // The emulator shares this clock, so it is wrong only between the writer's requests, until its file has a name.
    const yesterday = Date.now() - 25 * 3600_000;
    let [isNamed, isSwept] = [false, false];
    const slow = intercepted(local, async ({ method, text }, perform) => {
      vi.restoreAllMocks();
      isNamed ||= method === "upload";
      if (!isSwept && SWAP.test(text)) {
        isSwept = true;
        await append("swept", "b");
      }
      const result = await perform();
      if (!isNamed) vi.spyOn(Date, "now").mockReturnValue(yesterday);
      return result;
    });
    expect((await failure(append("swept", "c", slow))).message).toMatch(/for abandoned/);
    await append("swept", "c");
    expect(await values("swept")).toEqual(["a", "b", "c"]);
    expect(await numbers("swept")).toEqual([1, 2, 3]);
  });

  it("leaves nothing behind when the retries run out", async () => {
    await append("down", "a");
    await inject("^PATCH", { kind: "status", status: 503 }, { times: 8 });
    expect((await failure(append("down", "b"))).status).toBe(503);
    expect([await numbers("down"), await staged("down")]).toEqual([[1], []]);
  });

  it("sends as many requests for many rows as for one", async () => {
    await append("cost", "first");
    const requestsFor = async (value) => {
      await local.control.clearRequests();
      await append("cost", value);
      return (await local.control.requests()).length;
    };
    expect(await requestsFor("row\n".repeat(50_000))).toBe(await requestsFor("row"));
  });
});

describe("a rebuild", () => {
  const rebuild = (table, value, runtime) => append(table, value, runtime, { rebuild: true });

  it("leaves the old rows or, once any writer has run, the new ones, wherever it is killed", async () => {
    await append("neighbour", "stays");
    for (let step = 1, wasKilled = true; wasKilled; step++) {
      const table = "rebuilt";
      await rebuild(table, "old");
      await local.control.applyMirroring();
      const victim = diesAtWrite(step);
      wasKilled = await rebuild(table, "new", victim).then(
        () => false,
        (error) => error instanceof Killed,
      );
      await append(table, "then");
      expect([
        ["old", "then"],
        ["new", "then"],
      ]).toContainEqual(await values(table));
    }
    expect(await values("neighbour")).toEqual(["stays"]);
  });

  it("keeps the table when the new load is refused", async () => {
    await append("kept", "a");
    await failure(send("kept", "v\n1\nx\n", { key: [], columns: { v: "int" } }, { rebuild: true }));
    expect(await values("kept")).toEqual(["a"]);
  });

  it.each([
    ["swap", SWAP, ["late", "new"]],
    ["place", PLACE, ["new"]],
  ])("is not harmed by a writer that it overtakes at its %s", async (name, pattern, expected) => {
    await append(`race${name}`, "old");
    await append(
      `race${name}`,
      "late",
      interrupted(local, pattern, () => rebuild(`race${name}`, "new")),
    );
    expect(await values(`race${name}`)).toEqual(expected);
  });

  it("does not delete the new folder when another writer has finished it first", async () => {
    await append("finished", "old");
    await rebuild(
      "finished",
      "new",
      interrupted(local, /^remove .*LandingZone\/finished/, () => append("finished", "then")),
    );
    expect(await values("finished")).toEqual(["new", "then"]);
  });

  it("starts again from 1 when someone has deleted the folder", async () => {
    for (const value of "ab") await append("deleted", value);
    await local.control.applyMirroring();
    await (await files()).remove(`${ZONE}/deleted`, { recursive: true });
    expect(await statusOf("deleted")).toMatchObject({ state: "stuck", problem: expect.stringMatching(/deleted/) });
    await append("deleted", "a");
    expect([await values("deleted"), await numbers("deleted")]).toEqual([["a"], [1]]);
  });
});

describe("another tool's folder", () => {
  it("is carried on with its key, types, nullability and numbers", async () => {
    await foreign("dbo.schema/taken", "_metadata.json", '{"KeyColumns":["ID"]}');
    const file = (id) =>
      parquet({ name: "ID", data: [id], type: "INT32", nullable: false }, { ...texts("v", "theirs"), nullable: false });
    for (const id of [1, 2]) await foreign("dbo.schema/taken", numbered(id), file(id));
    await local.control.applyMirroring();
    expect((await failure(send("taken", "id,v\n3,\n"))).message).toMatch(/required column/);
    await send("taken", "id,v,w,TS_OPERATION\n1,ours,x,U\n2,,,D\n", { key: [] }, { wait: true });
    await foreign("dbo.schema/taken", numbered(4), file(4));
    await send("taken", "id,v,w\n5,ours,y\n", {}, { wait: true });
    expect((await rows("taken")).map(Object.values)).toEqual([
      [1, "ours", "x"],
      [4, "theirs", null],
      [5, "ours", "y"],
    ]);
  });

  it("is not started again at 1 when all its files have gone", async () => {
    await local.control.configure({ keepLastMirroredFile: false });
    await foreign("emptied", "_metadata.json", "{}");
    await foreign("emptied", numbered(1), parquet(texts("v", "a")));
    await local.control.applyMirroring();
    await (await files()).remove(`${ZONE}/emptied/_FilesReadyToDelete`, { recursive: true });
    expect((await failure(append("emptied", "b"))).message).toMatch(/--next-file/);
    await append("emptied", "b", undefined, { nextFile: 2, wait: true });
    await foreign("emptied", numbered(3), parquet(texts("v", "c")));
    await local.control.applyMirroring();
    await append("emptied", "d");
    expect(await values("emptied")).toEqual([..."abcd"]);
  });

  it("is refused where its files keep no order, until it is rebuilt", async () => {
    await foreign("timed", "_metadata.json", '{"fileDetectionStrategy":"LastUpdateTimeFileDetection"}');
    expect((await failure(append("timed", "a"))).message).toMatch(/by time.*--rebuild/);
    await append("timed", "a", undefined, { rebuild: true, wait: true });
    expect(await values("timed")).toEqual(["a"]);
  });

  it("stops for good when that tool has used a claimed number", async () => {
    await append("stolen", "a");
    await failure(append("stolen", "b", diesAt(PLACE)));
    await foreign("stolen", numbered(2), parquet(texts("v", "theirs")));
    await local.control.configure({ keepLastMirroredFile: false });
    await local.control.applyMirroring();
    for (const value of "bc") expect((await failure(append("stolen", value))).code).toBe("WRITER_FENCED");
    expect((await statusOf("stolen")).state).toBe("stuck");
    await append("stolen", "fresh", undefined, { rebuild: true });
    expect([await values("stolen"), await staged("stolen")]).toEqual([["fresh"], []]);
  });
});

describe("declared tables", () => {
  const name = { schema: "dbo", table: "declared" };
  const shape = (key, types) => ({
    key,
    columns: Object.entries(types).map(([name, type]) => ({ name, type: parseColumnType(type) })),
  });
  const declare = (...args) => declareTable(local.runtime.fabric, zone(), name, shape(...args));

  it("appear once their key has a type, grow, and go", async () => {
    await declare(["id"], { v: "varchar(5)" });
    expect(await names(ZONE)).not.toContain("declared");
    for (const _ of [1, 2]) await declare(["id"], { v: "varchar(9)", id: "int" });
    expect([await rows("declared"), await numbers("declared")]).toEqual([[], [1]]);
    await send("declared", "id,extra\n1,e\n", { key: [] });
    await declare(["id"], { n: "date" });
    expect(await rows("declared")).toEqual([{ v: null, id: 1, extra: "e", n: null }]);
    expect(await readTable(local.runtime.fabric, zone(), name)).toEqual(
      shape(["id"], { v: "varchar(9)", id: "int", extra: "varchar(max)", n: "date" }),
    );
    expect((await failure(declare(["id"], { id: "bigint" }))).code).toBe("CHANGE_REFUSED");
    await dropTable(local.runtime.fabric, zone(), name);
    expect(await readTable(local.runtime.fabric, zone(), name)).toBeUndefined();
    await declare(["id"], { id: "bigint" });
    expect(await rows("declared")).toEqual([]);
  });

  it("can be given a key later", async () => {
    await send("keyed", "id,v\n1,a\n", { key: [] }, { wait: true });
    await send("keyed", "id,v\n1,b\n");
    expect(await values("keyed")).toEqual(["b"]);
  });
});

describe("the state file", () => {
  const sample = readFileSync(join(import.meta.dirname, "samples/state-v1.json"));

  it("of version 1 is read whole, and written back as version 2", () => {
    const { table, ...old } = JSON.parse(sample.toString());
    const { contents, lastExtract, ...kept } = table;
    const files = [{ content: lastExtract, isExtract: true }, { content: contents[0] }];
    const written = encodeState(decodeState(sample, "state.json"));
    expect(JSON.parse(written.toString())).toEqual({ ...old, version: 2, table: { ...kept, files } });
    expect(encodeState(decodeState(written, "state.json"))).toEqual(written);
  });

  it("is refused if it is newer or damaged", () => {
    expect(() => decodeState(Buffer.from('{"version":3}'), "state.json")).toThrow(/Upgrade/);
    expect(() => decodeState(sample.subarray(0, 50), "state.json")).toThrow(/damaged/);
  });
});

describe("status", () => {
  it("compares what was sent with what was applied", async () => {
    await append("watched", "a", undefined, { wait: true });
    expect(await statusOf("watched")).toMatchObject({ state: "applied", sentRows: 1, appliedRows: 1, waitingFiles: 0 });
    await local.control.configure({ mirroringPollMs: 600_000 });
    await local.control.applyMirroring();
    await append("watched", "b");
    expect(await statusOf("watched")).toMatchObject({ state: "applying", sentRows: 2, sentFiles: 2, appliedRows: 1 });
    expect((await statusOf("watched", { stuckAfterMinutes: 0 })).problem).toMatch(/have waited/);
    expect((await failure(append("watched", "c", undefined, { wait: true, waitSeconds: 0 }))).code).toBe(
      "MIRROR_NOT_APPLIED",
    );
    await local.control.configure({ mirroringPollMs: 50 });
  });

  it("shows the tables beside a mirror of many", async () => {
    const mirrors = { shop: { source: { kind: "postgres", url: { env: "UNUSED" }, tables: ["public.*"] } } };
    const [{ tables }] = await mirrorStatus(local.connect({ mirrors }));
    expect(tables.map(({ table }) => table)).toContain("dbo.watched");
  });

  it("passes on Fabric's error for a table that has stopped", async () => {
    await append("stopped", "a");
    await foreign("stopped", numbered(2), parquet({ name: "v", data: [1], type: "INT32" }));
    expect((await failure(append("stopped", "b", undefined, { wait: true }))).message).toMatch(/SchemaMergeFailure/);
    expect((await statusOf("stopped")).state).toBe("stuck");
  });

  it("says that the capacity is paused, and afterwards that replication still is", async () => {
    await local.control.setCapacityPaused(true);
    expect(await mirrorStatus(local.runtime)).toMatchObject([{ status: "CapacityPaused", tables: [] }]);
    expect((await failure(append("watched", "d"))).code).toBe("CAPACITY_PAUSED");
    await local.control.setCapacityPaused(false);
    expect(await statusOf("watched")).toMatchObject({ state: "paused", problem: expect.stringMatching(/Resume/) });
  });
});
