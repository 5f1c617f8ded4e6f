// Container Apps mounts a share so that a host may see another's files as they were 30 seconds ago.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Spool } from "../../runtime/jobs/events/spool/spool.js";

const cache = vi.hoisted(() => ({ isInUse: false, stats: new Map() }));

vi.mock("node:fs/promises", async (importOriginal) => {
  const real = await importOriginal();
  const stat = async (path) => {
    if (!cache.isInUse) return real.stat(path);
    if (!cache.stats.has(path)) cache.stats.set(path, await real.stat(path));
    return cache.stats.get(path);
  };
  return { ...real, stat };
});

let [folder, oldRevision, newRevision] = [];
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "fabdest-share-"));
  [oldRevision, newRevision] = [new Spool(folder, 2 ** 20), new Spool(folder, 2 ** 20)];
});
afterEach(() => rmSync(folder, { recursive: true }));

async function onOtherHost(work) {
  cache.isInUse = true;
  return work().finally(() => {
    cache.isInUse = false;
  });
}

async function load() {
  const loaded = [];
  for (const partition of await newRevision.pending()) {
    const records = [];
    for await (const batch of newRevision.read(partition)) records.push(...batch);
    loaded.push(...records.map(({ bytes }) => String(bytes)));
    if (records.length > 0) await newRevision.release(partition.writer, records.at(-1).position);
  }
  return loaded;
}

test.each([
  ["stops", ["b"]],
  ["goes on in a new file", ["b", "c"]],
])("a new revision loses nothing that the old one takes before it %s", async (_, later) => {
  await oldRevision.append(Buffer.from("a"));
  await onOtherHost(() => newRevision.backlog());
  for (const record of later) {
    await oldRevision.append(Buffer.from(record));
    await oldRevision.close();
  }
  const duringOverlap = await onOtherHost(load);
  expect([...duringOverlap, ...(await load())]).toEqual(["a", ...later]);
});
