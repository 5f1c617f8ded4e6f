import { appendFileSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { Spool } from "../../runtime/jobs/events/spool/spool.js";
import { decodeRecord } from "../../runtime/queue/record.js";
import { collect } from "./support.js";

const root = mkdtempSync(join(tmpdir(), "fabdest-spool-"));
afterAll(() => rmSync(root, { recursive: true }));
afterEach(() => vi.restoreAllMocks());

function newFolder() {
  const folder = mkdtempSync(join(root, "spool-"));
  return {
    folder,
    spool: () => new Spool(folder, 2 ** 30),
    files: () => readdirSync(folder).map((name) => join(folder, name)),
  };
}

/** Reads what waits, and releases it unless told not to. */
async function drain(spool, releases = true) {
  const all = [];
  for (const partition of await spool.pending()) {
    const records = (await collect(spool.read(partition))).flat();
    all.push(...records.map((record) => ({ ...record, writer: partition.writer, text: record.bytes.toString() })));
    if (releases) await spool.release(partition.writer, records.at(-1).position);
  }
  return all;
}
const texts = async (spool, releases = true) => (await drain(spool, releases)).map(({ text }) => text);
const abandon = (path) => utimesSync(path, 0, 0);

async function fileHandlePrototype() {
  const file = await open(import.meta.filename);
  await file.close();
  return Object.getPrototypeOf(file);
}

test("an append waits for a sync to disk, which concurrent ones share", async () => {
  const datasync = vi.spyOn(await fileHandlePrototype(), "datasync");
  const spool = newFolder().spool();
  const append = async (text) => {
    await spool.append(Buffer.from(text));
    return datasync.mock.settledResults.filter(({ type }) => type === "fulfilled").length;
  };
  const sent = Array.from({ length: 200 }, (_, n) => `record ${n}`);
  const syncs = await Promise.all(sent.map(append));
  expect(Math.min(...syncs)).toBe(1);
  expect(Math.max(...syncs)).toBeLessThan(5);
  expect(await texts(spool)).toEqual(sent);
});

test("a torn tail is ignored, and a damaged record is handed on as such", async () => {
  const { spool, files } = newFolder();
  const writer = spool();
  for (const text of ["one", "two", "three"]) await writer.append(Buffer.from(text));
  await writer.close();
  const [path] = files();
  writeFileSync(path, readFileSync(path, "utf8").replace("two", "twO"));
  appendFileSync(path, "12345678 torn");
  expect(await drain(spool())).toMatchObject([{ text: "one" }, { damaged: true }, { text: "three" }]);
  expect(files()).toEqual([]);
});

test("a write that the disk refuses is not loaded, and the next is", async () => {
  const spool = newFolder().spool();
  await spool.append(Buffer.from("before"));
  vi.spyOn(await fileHandlePrototype(), "datasync").mockRejectedValueOnce(new Error("ENOSPC: no space left on device"));
  await expect(spool.append(Buffer.from("refused"))).rejects.toMatchObject({ code: "QUEUE_UNAVAILABLE" });
  await spool.append(Buffer.from("after"));
  expect((await texts(spool)).sort()).toEqual(["after", "before"]);
});

test("a writer that was taken for dead loses nothing when it wakes", async () => {
  const { spool, files } = newFolder();
  const [frozen, other] = [spool(), spool()];
  await frozen.append(Buffer.from("before"));
  abandon(files()[0]);
  expect(await texts(other)).toEqual(["before"]);
  expect(files()).toEqual([]);
  await frozen.append(Buffer.from("after"));
  await frozen.close();
  expect(await texts(other)).toEqual(["after"]);
});

test("version 1 is read, and a later version is refused", async () => {
  const { folder, spool } = newFolder();
  const record =
    '{"version":1,"source":"web","path":"track","receivedMs":1773144000000,"ip":"203.0.113.7"}\t{"userId":"u"}';
  writeFileSync(join(folder, "v1.0123456789abcdef0123.0.00c0ffee.sealed"), `3e363dc9 ${record}\n`);
  const [{ bytes, damaged }] = await drain(spool(), false);
  expect([damaged, decodeRecord(bytes).body.toString()]).toEqual([undefined, '{"userId":"u"}']);
  expect(await spool().backlog()).toEqual({ bytes: record.length + 10, oldestMs: 1773144000000 });
  writeFileSync(join(folder, "v2.01.0.00.sealed"), "");
  await expect(spool().pending()).rejects.toMatchObject({ code: "STATE_UNREADABLE" });
});

test("however two processes interleave, each record has one position and is read", async () => {
  const step = fc.tuple(fc.constantFrom("append", "append", "drain", "read", "close", "abandon"), fc.nat(1));
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(step, { minLength: 1, maxLength: 3 }), { maxLength: 8 }), async (rounds) => {
      const { spool, files } = newFolder();
      const spools = [spool(), spool()];
      const sent = [];
      const seen = new Map();
      const read = async (from, releases) => {
        for (const partition of await from.pending()) {
          const records = (await collect(from.read(partition))).flat();
          for (const { position, bytes } of records) seen.set(`${partition.writer} ${position}`, bytes.toString());
          if (releases && records.length > 0) await from.release(partition.writer, records.at(-1).position);
        }
      };
      for (const round of rounds) {
        if (round.some(([action]) => action === "abandon")) files().forEach(abandon);
        await Promise.all(
          round.map(([action, who]) => {
            if (action === "append") return spools[who].append(Buffer.from(`${sent.push(`${sent.length + 1}`)}`));
            return action === "close" ? spools[who].close() : read(spools[who], action === "drain");
          }),
        );
      }
      await Promise.all(spools.map((each) => each.close()));
      await read(spools[0], true);
      expect([...seen.values()].sort()).toEqual(sent.sort());
      expect(await spools[1].pending()).toEqual([]);
      expect(files()).toEqual([]);
    }),
    { numRuns: 40 },
  );
});
