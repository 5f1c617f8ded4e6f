/**
 * The files of a spool. Each process appends only to its own segments.
 *
 * `v1.<writer>.<start>.<tag>.open` and `.sealed` hold lines: a CRC-32 in 8 hex digits, a space, and a record.
 * `<start>` is the position of the first byte in all that the writer wrote. The empty file
 * `v1.<writer>.<position>.0.released` says that every table has the records up to there.
 */
import { randomBytes } from "node:crypto";
import type { Stats } from "node:fs";
import { type FileHandle, open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { QueuedRecord } from "../../../queue/queue.js";
import { newerFormat } from "../../../queue/record.js";

const VERSION = 1;
const FILE_NAME = /^(v(\d+)\.([\da-f]+)\.(\d+)\.[\da-f]+)\.(open|sealed|released)$/;
const LINE_FEED = Buffer.from("\n");
const CHECKSUM_BYTES = 9;
const READ_BYTES = 256 * 1024;

export interface Segment {
  /** Its path without `.open` or `.sealed`. */
  stem: string;
  start: number;
  end: number;
  isSealed: boolean;
}

export interface WriterFiles {
  released: number;
  markers: string[];
  /** In order. Two may overlap, and then they hold the same bytes. */
  segments: Segment[];
}

export function newSegmentStem(folder: string, writer: string, start: number): string {
  return join(folder, `v${VERSION}.${writer}.${start}.${randomBytes(4).toString("hex")}`);
}

export function markerPath(folder: string, writer: string, position: number): string {
  return join(folder, `v${VERSION}.${writer}.${position}.0.released`);
}

const checksum = (record: Buffer): string => `${crc32(record).toString(16).padStart(8, "0")} `;

export function frame(record: Buffer): Buffer[] {
  return [Buffer.from(checksum(record)), record, LINE_FEED];
}

/** For `catch`: another process may remove a file at any time. */
export function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === "ENOENT") return undefined;
  throw error;
}

/** On a network share, only opening a file is sure to reach the server. */
async function freshStat(path: string): Promise<Stats> {
  const file = await open(path);
  return file.stat().finally(() => file.close());
}

/** A segment goes from open to sealed to gone, so this order cannot miss it. */
async function underEitherName<T>(stem: string, use: (path: string) => Promise<T>): Promise<T | undefined> {
  return (await use(`${stem}.open`).catch(ifMissing)) ?? use(`${stem}.sealed`).catch(ifMissing);
}

interface Entry {
  name: string;
  stem: string;
  writer: string;
  start: number;
  state: string;
}

async function listEntries(folder: string): Promise<Entry[]> {
  return ((await readdir(folder).catch(ifMissing)) ?? []).flatMap((name) => {
    const [, stem = "", version, writer = "", start, state = ""] = FILE_NAME.exec(name) ?? [];
    if (Number(version) > VERSION) throw newerFormat(`The spool file ${join(folder, name)}`, Number(version));
    return version ? [{ name, stem, writer, start: Number(start), state }] : [];
  });
}

/**
 * A listing can miss a file that is made or renamed meanwhile, and a missed segment would be skipped for good. So the
 * first listing says how far each writer is looked at, and the second fills its gaps.
 */
export async function listWriters(folder: string): Promise<Map<string, WriterFiles>> {
  const first = await listEntries(folder);
  const reach = new Map<string, number>();
  for (const { writer, start } of first) reach.set(writer, Math.max(reach.get(writer) ?? 0, start));
  const second = (await listEntries(folder)).filter(({ writer, start }) => start <= (reach.get(writer) ?? -1));
  const entries = [...new Map([...first, ...second].map((entry) => [entry.stem, entry])).values()];
  const writers = new Map<string, WriterFiles>();
  for (const { name, writer, start, state, ...entry } of entries.sort((a, b) => a.start - b.start)) {
    const files = writers.get(writer) ?? { released: 0, markers: [], segments: [] };
    writers.set(writer, files);
    const stem = join(folder, entry.stem);
    if (state === "released") {
      files.released = start;
      files.markers.push(join(folder, name));
      continue;
    }
    const found = await underEitherName(stem, freshStat);
    const isSealed = state === "sealed";
    if (found) files.segments.push({ stem, start, end: start + found.size, isSealed });
  }
  return writers;
}

function unframe(line: Buffer, position: number): QueuedRecord {
  const bytes = line.subarray(CHECKSUM_BYTES);
  const isIntact = line.toString("latin1", 0, CHECKSUM_BYTES) === checksum(bytes);
  return isIntact ? { position, bytes } : { position, bytes: line, damaged: true };
}

/** Bytes after the last line feed are still being written, or were torn by a crash. Neither was acknowledged. */
async function* readLines(file: FileHandle, start: number, from: number, to: number): AsyncGenerator<QueuedRecord[]> {
  let rest: Buffer = Buffer.alloc(0);
  let block = rest;
  for (let at = from; at < to; ) {
    const wanted = Math.min(Math.max(READ_BYTES, rest.length), to - at);
    if (rest.length + wanted > block.length) block = Buffer.allocUnsafeSlow(rest.length + wanted * 2);
    rest.copy(block);
    const { bytesRead } = await file.read(block, rest.length, wanted, at - start);
    if (bytesRead === 0) return;
    at += bytesRead;
    rest = block.subarray(0, rest.length + bytesRead);
    const records: QueuedRecord[] = [];
    for (let end = rest.indexOf(LINE_FEED); end >= 0; end = rest.indexOf(LINE_FEED)) {
      records.push(unframe(rest.subarray(0, end), at - rest.length + end + 1));
      rest = rest.subarray(end + 1);
    }
    if (records.length > 0) yield records;
  }
}

/** The records that end after `after` and by `until`. A segment that is gone was released. */
export async function* readSegments(segments: Segment[], after: number, until: number): AsyncGenerator<QueuedRecord[]> {
  let position = after;
  let wasRead = false;
  for (const { stem, start, end } of segments) {
    const [from, to] = [Math.max(position, start), Math.min(end, until)];
    const file = from < to ? await underEitherName(stem, open) : undefined;
    const followsGap = wasRead && start > position;
    wasRead = file !== undefined;
    if (!file) continue;
    try {
      // The segment before this one has grown since it was measured. The next load goes on from there.
      if (followsGap) return;
      for await (const records of readLines(file, start, from, to)) {
        position = records.at(-1)?.position ?? position;
        yield records;
      }
    } finally {
      await file.close();
    }
  }
}
