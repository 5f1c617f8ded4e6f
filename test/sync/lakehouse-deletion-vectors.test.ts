/** Deletion vectors are written here by the protocol, and Python's deltalake confirms what they mean. */
import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { eraseFromLakehouse } from "../../runtime/jobs/sync/lakehouse/erase.js";
import { useLocal } from "../support/local.js";
import { program } from "../support/programs.js";
import { deltaLogOf, pythonOn } from "./lakehouse-support.js";
import { lakehouseFiles, range, refusal, tableOn } from "./support.js";

const local = useLocal();
const { actionsAt, commit } = deltaLogOf(local);
const inPython = pythonOn(local);

const Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
const UUID = { z85: "^-aqEH.-t@S}K{vb[*k^", text: "d2c639aa-8816-431a-aaf6-d3fe2512ff61" };
const FEATURES = ["deletionVectors"];
const protocol = { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: FEATURES, writerFeatures: FEATURES };
const u16 = (...values) => Buffer.from(Uint16Array.from(values).buffer);
const u32 = (...values) => Buffer.from(Uint32Array.from(values).buffer);

/** Rows that all follow each other become a run, where `withRuns` allows it. */
function roaring(rows, withRuns) {
  const blocks = [...new Set(rows.map((row) => row >> 16))].map((key) => {
    const lows = rows.filter((row) => row >> 16 === key).map((row) => row & 0xffff);
    const isRun = withRuns && lows.at(-1) - lows[0] === lows.length - 1;
    const bits = Buffer.alloc(8192);
    for (const low of lows) bits[low >> 3] |= 1 << (low & 7);
    const body = isRun ? u16(1, lows[0], lows.length - 1) : lows.length > 4096 ? bits : u16(...lows);
    return { head: u16(key, lows.length - 1), isRun, body };
  });
  const flags = blocks.reduce((sum, { isRun }, at) => sum | (isRun << at), 0);
  const head = withRuns ? [u16(12347, blocks.length - 1), Buffer.of(flags)] : [u32(12346, blocks.length)];
  head.push(...blocks.map((block) => block.head));
  let offset = Buffer.concat(head).length + blocks.length * 4;
  for (const { body } of withRuns && blocks.length < 4 ? [] : blocks) {
    head.push(u32(offset));
    offset += body.length;
  }
  return Buffer.concat([...head, ...blocks.map(({ body }) => body)]);
}
const portable = (rows, withRuns = false) => Buffer.concat([u32(1681511377, 1, 0, 0), roaring(rows, withRuns)]);

function inline(bitmap) {
  const padded = Buffer.concat([bitmap], Math.ceil(bitmap.length / 4) * 4);
  const words = range(0, padded.length / 4 - 1, (at) => padded.readUInt32BE(at * 4));
  const digits = words.flatMap((word) => [4, 3, 2, 1, 0].map((power) => Z85[Math.floor(word / 85 ** power) % 85]));
  return { storageType: "i", pathOrInlineDv: digits.join("") };
}

/** The second of two vectors in one file. */
async function inFile(bitmap, table, folder = "ab", checksum = crc32(bitmap)) {
  const framed = (bytes, sum) => Buffer.concat([u32(bytes.length).reverse(), bytes, u32(sum).reverse()]);
  const before = Buffer.concat([Buffer.of(1), framed(portable([1]), crc32(portable([1])))]);
  const path = ["Tables/dbo", table, folder, `deletion_vector_${UUID.text}.bin`].filter(Boolean).join("/");
  await (await lakehouseFiles(local)).upload(path, [before, framed(bitmap, checksum)]);
  return { storageType: "u", pathOrInlineDv: folder + UUID.z85, offset: before.length };
}

/** A table of the ids from 0, in one file, from which another writer then deleted some. */
async function tableWithVector(rowCount, deleted, bitmap, store) {
  const target = tableOn(local, "lakehouse");
  await target.sync("add", { kind: "objects", rows: range(0, rowCount - 1), columns: { id: "bigint", v: "int" } });
  const { add } = Object.assign({}, ...(await actionsAt(target.table, 0)));
  const place = await store(bitmap, target.table);
  const deletionVector = { ...place, sizeInBytes: bitmap.length, cardinality: deleted.length };
  await commit(target.table, 1, { protocol }, { add: { ...add, deletionVector } }, { remove: add });
  return target;
}

const numbers = (from, to, step = 1) => range(0, (to - from) / step, (at) => from + at * step);
const MIXED = [0, 9, ...numbers(65_536, 75_000, 2), ...numbers(140_000, 140_500), 196_608];

describe.skipIf(!program("python"))("a sync, the endpoint and deltalake agree on a vector", () => {
  test.each([
    ["inline", 10, [0, 9], false, inline],
    ["of one run, in the table's folder", 10, [3, 4, 5], true, (bitmap, table) => inFile(bitmap, table, "")],
    ["of lists, bits and runs, in a folder", 200_000, MIXED, true, inFile],
  ])("%s", async (_, rowCount, deleted, withRuns, store) => {
    const target = await tableWithVector(rowCount, deleted, portable(deleted, withRuns), store);
    const expectTotals = async (count, sum) => {
      const sql = `SELECT COUNT(*) AS n, SUM(id) AS total FROM ${target.table}`;
      expect(await local.query(sql, "lakehouse")).toEqual([{ n: count, total: String(sum) }]);
      const script = "ids = [int(row[0]) for row in rows()]\nresult = [len(ids), sum(ids)]";
      expect(await inPython(target.table, script)).toEqual([count, sum]);
    };
    const sum = (rowCount * (rowCount - 1)) / 2 - deleted.reduce((a, b) => a + b);
    await expectTotals(rowCount - deleted.length, sum);
    const rows = [deleted[1], 1].map((id) => ({ id, v: 7 }));
    expect(await target.sync("upsert", rows)).toMatchObject({ inserted: 1, updated: 1 });
    await expectTotals(rowCount - deleted.length + 1, sum + deleted[1]);
  });

  test("that is kept through our checkpoint", async () => {
    const target = await tableWithVector(5, [1, 2], portable([1, 2]), inFile);
    for (let id = 10; id < 19; id++) await target.sync("upsert", [{ id }]);
    const ids = [0, 3, 4, ...numbers(10, 18)];
    expect(await inPython(target.table, "drop_commits_before(10)\nresult = [int(row[0]) for row in rows()]")).toEqual(
      ids,
    );
    expect(await target.sync("mirror", range(0, 18))).toMatchObject({ inserted: 7, deleted: 0 });
  });
});

test("a vector in the older format, or at an absolute path in the table's folder, is read", async () => {
  const older = Buffer.concat([u32(1681511376, 1, roaring([2]).length), roaring([2])]);
  const absolute = async (bitmap, table) => {
    const { workspaceId, id } = local.manifest.lakehouses.local.item;
    const path = `abfss://${workspaceId}@onelake/${id}/Tables/dbo/${table}/ab/deletion_vector_${UUID.text}.bin`;
    return { ...(await inFile(bitmap, table)), storageType: "p", pathOrInlineDv: path };
  };
  const target = await tableWithVector(4, [2], older, absolute);
  expect(await target.sync("remove", range(2, 3))).toMatchObject({ deleted: 1, skipped: 1 });
  expect((await target.rows()).map(({ id }) => id)).toEqual(["0", "1"]);
});

test("an erasure rewrites a file in which a vector only hides the user", async () => {
  const { table } = await tableWithVector(4, [2], portable([2]), inline);
  expect(await eraseFromLakehouse(local.runtime, { table }, "id", { ids: ["2"] })).toMatchObject([{ rows: 0 }]);
  const { add } = Object.assign({}, ...(await actionsAt(table, 2)));
  expect([JSON.parse(add.stats).numRecords, add.deletionVector]).toEqual([3, undefined]);
});

test.each([
  ["checksum", [2], (bitmap, table) => inFile(bitmap, table, "ab", 0)],
  ["lists 1 of its 2 rows", [2, 3], inline],
  ["not in OneLake", [2], () => ({ storageType: "u", pathOrInlineDv: UUID.z85, offset: 1 })],
])("a damaged vector is refused: %s", async (words, deleted, store) => {
  const target = await tableWithVector(4, deleted, portable([2]), store);
  await expect(target.sync("remove", range(0, 0))).rejects.toMatchObject(refusal("STATE_UNREADABLE", words));
});
