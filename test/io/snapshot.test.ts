import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, afterEach, describe, expect, it, vi } from "vitest";
import { ScratchFile } from "../../runtime/io/scratch.js";
import { Snapshot } from "../../runtime/io/snapshot.js";

const folder = fs.mkdtempSync(join(tmpdir(), "fabdest-io-"));
afterAll(() => fs.rmSync(folder, { recursive: true, force: true }));
afterEach(() => vi.unstubAllEnvs());

const sha256 = (bytes) => createHash("sha256").update(bytes).digest();
function written(name, content) {
  fs.writeFileSync(join(folder, name), content);
  return join(folder, name);
}
async function contentOf({ bytes }) {
  const chunks = [];
  for await (const chunk of bytes) chunks.push(Buffer.from(chunk));
  return Buffer.concat(chunks);
}

describe("a snapshot", () => {
  it("identifies what it reads, before or as it is read, plain or gzipped", () =>
    fc.assert(
      fc.asyncProperty(fc.nat(1_200_000), fc.boolean(), fc.boolean(), async (size, isReadFirst, isGzip) => {
        const content = Buffer.alloc(size, "0123456789\n");
        const snapshot = await Snapshot.open({ path: written("any", isGzip ? gzipSync(content) : content) });
        snapshot.identifyAsRead();
        for await (const _ of snapshot.read().bytes) break;
        if (isReadFirst) await contentOf(snapshot.read());
        let readsMore = false;
        const identity = await snapshot.identify({ onProgress: () => (readsMore = true) });
        expect(identity).toEqual({ sha256: sha256(content), size });
        if (isReadFirst) expect(readsMore).toBe(false);
        expect((await contentOf(snapshot.read())).equals(content)).toBe(true);
        const tail = Buffer.alloc(20);
        const length = await (await snapshot.ranges()).read(tail, Math.max(size - 7, 0));
        expect(tail.subarray(0, length)).toEqual(content.subarray(-7));
        await snapshot.close();
      }),
      { numRuns: 25 },
    ));

  const content = Buffer.alloc(2_000_000, "a");
  const CHANGES = {
    "became shorter": (path) => fs.truncateSync(path, 1_500_000),
    grew: (path) => fs.appendFileSync(path, "b"),
    "was replaced": (path) => fs.renameSync(written("other", content), path),
    // As `cp -p` does.
    changed(path) {
      fs.writeFileSync(path, Buffer.alloc(content.length, "b"));
      fs.utimesSync(path, 1000, 1000);
    },
  };
  it.each(Object.keys(CHANGES))("gives no byte of a file that %s", async (how) => {
    const path = written("changing", content);
    fs.utimesSync(path, 1000, 1000);
    // The system's clock for files moves in ticks.
    const snapshot = await Snapshot.open({ path });
    await new Promise((resolve) => setTimeout(resolve, 20));
    const chunks = snapshot.read().bytes[Symbol.asyncIterator]();
    await chunks.next();
    CHANGES[how](path);
    const refusal = { code: "SOURCE_CHANGED", message: expect.stringContaining(how) };
    await expect(chunks.next()).rejects.toMatchObject(refusal);
    await expect(snapshot.verify()).rejects.toMatchObject(refusal);
    await snapshot.close();
  });

  it("notices a link that leads to another file", async () => {
    const link = join(folder, "latest");
    fs.symlinkSync(written("monday", "1"), link);
    const snapshot = await Snapshot.open({ path: link });
    fs.rmSync(link);
    fs.symlinkSync(written("tuesday", "2"), link);
    await expect(contentOf(snapshot.read())).rejects.toThrow(/was replaced/);
    await snapshot.close();
  });

  it("waits for a file to settle", async () => {
    const path = written("slow", "first");
    const opening = Snapshot.open({ path }, { settleSeconds: 1 });
    await new Promise((resolve) => setTimeout(resolve, 50));
    fs.appendFileSync(path, " second");
    const snapshot = await opening;
    expect(String(await contentOf(snapshot.read()))).toBe("first second");
    await snapshot.close();
  });
});

describe("a scratch file", () => {
  it("has no name in the folder that the user chose", () => {
    vi.stubEnv("FABDEST_SCRATCH_DIR", join(folder, "scratch"));
    const file = new ScratchFile();
    file.append(Buffer.from("one"));
    const position = file.append(Int32Array.of(7, 8));
    expect(fs.readdirSync(join(folder, "scratch"))).toEqual([]);
    const read = new Int32Array(2);
    file.read(read, position);
    expect([...read]).toEqual([7, 8]);
    file.close();
  });

  it("names a folder that it cannot be written in", () => {
    vi.stubEnv("FABDEST_SCRATCH_DIR", join(written("a-file", ""), "below"));
    expect(() => new ScratchFile().append(Buffer.from("x"))).toThrow(/a-file.below.*FABDEST_SCRATCH_DIR/);
  });
});
