/** The files that a table has taken, and what they say of another. */
import { createHash } from "node:crypto";
import type { KeySketch } from "./key-sample.js";

const FILES_KEPT = 1000;

export interface SourceFile {
  /** Without its folder. `-` for a pipe. */
  name: string;
  /** A hash of its bytes, after gzip. */
  content: string;
  modifiedMs: number;
  /**
   * `named` for this run; `declared`, so that every run finds it; `listed` in a folder as new or rewritten; or
   * `renamed` there, as a file of the same content has just gone.
   */
  found: "named" | "declared" | "listed" | "renamed";
}

/** Knows a file's rows again at the start of a longer file, whatever its format. */
export interface RowPrint {
  count: number;
  /** Hashes: of the first row, of the last, and of all in order. */
  first: string;
  last: string;
  all: string;
}

export interface PublishedFile {
  content: string;
  /** A `nameId`. State of version 1 has none. */
  name?: string | undefined;
  /** It held all rows. In a table that only appends, no file does. */
  isExtract?: boolean | undefined;
  /** It came from a folder. */
  isListed?: boolean | undefined;
  /** The table has been rebuilt since. */
  isSuperseded?: boolean | undefined;
  /** It starts with all the rows of the file before it of that name. */
  isGrown?: boolean | undefined;
  rows?: RowPrint | undefined;
}

/** The full extract that last replaced the table's rows. */
export interface Basis {
  /** Of its last file, if it came from files. */
  content?: string | undefined;
  takenMs: number;
  publishedMs: number;
  /** The positions that have moved since, and so no longer speak of the earlier rows. */
  followedBy: string[];
}

export interface FileRecord {
  /** Oldest first. */
  files: PublishedFile[];
  basis?: Basis | undefined;
  /** Of the last extract, where extracts replace the table. */
  extractKeys?: KeySketch | undefined;
}

export function nameId(name: string): string {
  return createHash("sha256").update(name).digest("base64url").slice(0, 12);
}

/**
 * - `repeat`: the table has it, and it is left out.
 * - `copy`: it equals an earlier file. It may be a stray copy of that, or the same changes made anew.
 * - `superseded`: it was published before a rebuild, whose extract may or may not hold its rows.
 */
export type Novelty = "new" | "repeat" | "copy" | "superseded";

export function noveltyOf(file: SourceFile, { files, basis }: FileRecord): Novelty {
  const at = files.findLastIndex(({ content }) => content === file.content);
  const known = files[at];
  if (!known) return "new";
  const later = files.slice(at + 1);
  if (file.found === "renamed") return "repeat";
  const id = nameId(file.name);
  const namesake = files.findLast(({ name }) => name === id);
  const isSameFile = namesake ? namesake.content === file.content : known.name === undefined && file.found !== "listed";
  if (known.isSuperseded) {
    const isOlder = file.modifiedMs <= (basis?.takenMs ?? 0);
    return isSameFile && isOlder && file.found !== "listed" ? "repeat" : "superseded";
  }
  if (later.length === 0) return "repeat";
  if (!known.isExtract || !later.some(({ isExtract }) => isExtract)) return isSameFile ? "repeat" : "copy";
  // Another extract came between, and the source may have changed back.
  if (isSameFile && file.found !== "named") return "repeat";
  const wasRewritten = namesake !== undefined && !isSameFile;
  return wasRewritten || later.every(({ isExtract }) => isExtract) ? "new" : "copy";
}

export function withFiles(files: PublishedFile[], added: PublishedFile[]): PublishedFile[] {
  return [...files, ...added].slice(-FILES_KEPT);
}

/** What a rebuild from this content keeps. The files that followed a known extract must be sent again, so they go. */
export function supersededBy(files: PublishedFile[], content: string | undefined): PublishedFile[] {
  const at = files.findLastIndex((file) => file.content === content);
  return files.slice(0, at < 0 ? undefined : at).map((file) => ({ ...file, isSuperseded: true }));
}
