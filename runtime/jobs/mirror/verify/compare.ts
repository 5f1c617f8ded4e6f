/**
 * Compares two sets of rows by key and value, in bounded memory and whatever their orders. Both are divided by the
 * hashes of their keys, until a part of the source fits in memory.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { sameValue } from "../../../../core/batch/keys.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { ColumnType } from "../../../../core/column-types.js";
import { RowHashes } from "../../../../core/mirror/row-hashes.js";
import { Buckets } from "../../../spill/buckets.js";
import { INT, intsOf, RowsBuilder } from "../../../spill/columns.js";
import type { StoredRow } from "../stored/corrections.js";

/** What a row takes in memory besides its values. */
export const ROW_OVERHEAD_BYTES = 64;
const BUCKET_BITS = 6;
const HASH_BITS = 30;

/** The first column of a source's rows. Rows with the same positive tag are of one extract, whose keys must not repeat. */
export const TAGS = { delete: -1, upsert: 0 } as const;

export type Mismatch =
  | { kind: "missing"; source: StoredRow }
  /** With `source`, the table has that key more than once. */
  | { kind: "extra"; table: StoredRow; source?: StoredRow | undefined }
  | { kind: "different"; source: StoredRow; table: StoredRow; columns: number[] }
  /** The source has this row's key twice, with other values. */
  | { kind: "repeated"; source: StoredRow };

export interface CompareOptions {
  types: ColumnType[];
  /** The places of the key's columns. Without any, whole rows are compared, and counted. */
  key: number[];
  /** How much of the source is held in memory at once. */
  partBytes: number;
  signal: AbortSignal | undefined;
  onFinding(finding: Mismatch): void;
}

export interface Sides {
  /** In the order in which they apply, each after its tag. */
  source: Iterable<Vector[]>;
  sourceBytes: number;
  table: Iterable<Vector[]>;
}

const keyOf = ({ key }: CompareOptions, vectors: Vector[]): Vector[] =>
  key.length > 0 ? key.map((place) => vectors[place] as Vector) : vectors;

function differingColumns(a: StoredRow, b: StoredRow): number[] {
  const columns: number[] = [];
  for (let column = 0; column < a.vectors.length; column++) {
    if (!sameValue(a.vectors[column] as Vector, a.at, b.vectors[column] as Vector, b.at)) columns.push(column);
  }
  return columns;
}

/** A part of the source in memory, with one entry for each key. An entry is named by the first row that had the key. */
class HeldPart {
  private readonly vectors: Vector[];
  private readonly keys: Vector[];
  private readonly hashes = new RowHashes();
  private readonly byHash = new Map<number, number>();
  /** By entry: the next with the same hash, its key's last row, and how many rows the table should still show. */
  private readonly next: Int32Array;
  private readonly latest: Int32Array;
  private readonly unseen: Int32Array;
  private readonly tags: Int32Array;

  constructor(
    private readonly job: CompareOptions,
    [tags, ...vectors]: Vector[],
  ) {
    this.vectors = vectors;
    this.keys = keyOf(job, vectors);
    this.tags = intsOf(tags);
    const { length } = this.tags;
    [this.next, this.latest, this.unseen] = [new Int32Array(length), new Int32Array(length), new Int32Array(length)];
    this.hashes.fill(this.keys, length);
    for (let row = 0; row < length; row++) this.apply(row);
  }

  look(vectors: Vector[]): void {
    const { job, unseen } = this;
    const keys = keyOf(job, vectors);
    const length = vectors[0]?.length ?? 0;
    this.hashes.fill(keys, length);
    for (let at = 0; at < length; at++) {
      const entry = this.find(keys, at);
      const table = { vectors, at };
      const source = entry < 0 ? undefined : this.rowOf(entry);
      if (!source || unseen[entry] === 0) {
        const isDoubled = source && job.key.length > 0 && this.tags[source.at] !== TAGS.delete;
        job.onFinding({ kind: "extra", table, source: isDoubled ? source : undefined });
        continue;
      }
      unseen[entry] = (unseen[entry] as number) - 1;
      const columns = differingColumns(source, table);
      if (columns.length > 0) job.onFinding({ kind: "different", source, table, columns });
    }
  }

  reportUnseen(): void {
    for (const [entry, count] of this.unseen.entries()) {
      for (let done = 0; done < count; done++) this.job.onFinding({ kind: "missing", source: this.rowOf(entry) });
    }
  }

  private rowOf(entry: number): StoredRow {
    return { vectors: this.vectors, at: this.latest[entry] as number };
  }

  private apply(at: number): void {
    const { job, tags, unseen } = this;
    const tag = tags[at] as number;
    let entry = this.find(this.keys, at);
    if (entry < 0) {
      const hash = this.hashes.low[at] as number;
      entry = at;
      this.next[entry] = this.byHash.get(hash) ?? -1;
      this.byHash.set(hash, entry);
    } else if (tag > 0 && tag === tags[this.rowOf(entry).at]) {
      const source = { vectors: this.vectors, at };
      if (differingColumns(source, this.rowOf(entry)).length > 0) job.onFinding({ kind: "repeated", source });
    }
    this.latest[entry] = at;
    unseen[entry] = job.key.length === 0 ? (unseen[entry] as number) + 1 : Number(tag !== TAGS.delete);
  }

  /** `hashes` holds those of `keys`. Gives -1 where there is no such entry. */
  private find(keys: Vector[], at: number): number {
    let entry = this.byHash.get(this.hashes.low[at] as number) ?? -1;
    while (entry >= 0 && !keys.every((key, index) => sameValue(key, at, this.keys[index] as Vector, entry))) {
      entry = this.next[entry] as number;
    }
    return entry;
  }
}

async function divide(
  job: CompareOptions,
  pieces: Iterable<Vector[]>,
  into: Buckets,
  shift: number,
  mask: number,
): Promise<void> {
  const hashes = new RowHashes();
  for (const vectors of pieces) {
    const length = vectors[0]?.length ?? 0;
    hashes.fill(keyOf(job, vectors.slice(-job.types.length)), length);
    into.add(
      hashes.high.subarray(0, length).map((hash) => (hash >>> shift) & mask),
      vectors,
    );
    await nextTurn(undefined, { signal: job.signal });
  }
}

export async function compare(job: CompareOptions, sides: Sides): Promise<void> {
  const held = new RowsBuilder([INT, ...job.types]);
  /** The lowest `shift` bits of the hashes are the same in all these rows. */
  async function comparePart({ source, sourceBytes, table }: Sides, shift: number): Promise<void> {
    const bits = Math.min(Math.ceil(Math.log2(sourceBytes / job.partBytes)), BUCKET_BITS, HASH_BITS - shift);
    if (bits <= 0) {
      held.clear();
      for (const vectors of source) held.add(vectors);
      const part = new HeldPart(job, held.vectors());
      for (const vectors of table) part.look(vectors);
      part.reportUnseen();
      return nextTurn(undefined, { signal: job.signal });
    }
    const [sources, tables] = [new Buckets([INT, ...job.types]), new Buckets(job.types)];
    try {
      await divide(job, source, sources, shift, 2 ** bits - 1);
      await divide(job, table, tables, shift, 2 ** bits - 1);
      for (let bucket = 0; bucket < 2 ** bits; bucket++) {
        const part = { source: sources.read(bucket), sourceBytes: sourceBytes / 2 ** bits, table: tables.read(bucket) };
        await comparePart(part, shift + bits);
      }
    } finally {
      sources.close();
      tables.close();
    }
  }
  await comparePart(sides, 0);
}
