/** Changes from a program, as an iterable that may never end. */
import { Readable } from "node:stream";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { FabdestError } from "../../../core/errors.js";
import { matchNames } from "../../../core/mapping/names.js";
import { textOf } from "../../../core/values/convert.js";
import { type RecordChange, recordBatch } from "../../formats/change-records.js";
import type { ChangeBatch, ChangeSource } from "../../sources/change-source.js";

export interface Change<Position = unknown> {
  /** Default `upsert`. In a table with a key, `insert` and `update` are upserts too, so no key is ever there twice. */
  op?: "insert" | "update" | "upsert" | "delete" | undefined;
  /** The whole row: a column that it lacks becomes NULL. A delete needs only the key. */
  row: object;
  /** The row, or its key, before an update. If the key differs, the old row is deleted. */
  before?: object | undefined;
  /** When it was made, for a table that keeps history. Default: when it is published. */
  time?: Date | undefined;
  /** From where to go on once this change is published. It is stored as JSON, in the same commit as the change. */
  position?: Position | undefined;
}

type Changes<Position> = AsyncIterable<Change<Position>> | Iterable<Change<Position>>;

/**
 * A function gets the last published position, and gives the changes after it; it is called again if another writer
 * gets ahead. A plain iterable may repeat what was published if every change has a rising number as its position.
 */
export type ChangeFeed<Position> = Changes<Position> | ((after: Position | undefined) => Changes<Position>);

export interface FeedOptions {
  /** Changes are gathered for this long, and then published together. Default 10. */
  flushSeconds?: number | undefined;
  /** Keeps apart the positions of several feeds into one table. Default `changes`. */
  feed?: string | undefined;
}

const CHUNK = 1000;
const LABEL = "the changes";
const OPERATIONS = new Map<unknown, RecordChange["operation"]>([
  ["insert", "insert"],
  ["update", "update"],
  ["delete", "delete"],
]);

function invalid(at: number, problem: string, remedy: string): FabdestError {
  return new FabdestError("VALUE_INVALID", `${LABEL}, change ${at}: ${problem}.`, remedy);
}

interface Taken {
  records: RecordChange[];
  position: unknown;
}

function keyOf(row: object, key: string[]): Record<string, unknown> {
  const entries = Object.entries(row);
  return Object.fromEntries(matchNames(key, Object.keys(row)).flatMap((index) => entries.slice(index, index + 1)));
}

/** Copies each change, as the program may reuse its objects. `skipTo` is set for a feed that cannot seek. */
async function* taken(changes: Changes<unknown>, key: string[], skipTo: number | undefined): AsyncGenerator<Taken> {
  let at = 0;
  let last: number | undefined;
  for await (const change of changes) {
    const { op = "upsert", row, before, time, position } = change ?? {};
    const operation = op === "upsert" ? (key.length > 0 ? "update" : "insert") : OPERATIONS.get(op);
    at++;
    if (!operation || typeof row !== "object" || row === null) {
      throw invalid(
        at,
        "it is not a change",
        'Give { op, row }, where op is "upsert", "insert", "update" or "delete".',
      );
    }
    if (skipTo !== undefined && (position !== undefined || last !== undefined)) {
      if (
        typeof position !== "number" ||
        !(position > (last ?? Number.NEGATIVE_INFINITY)) ||
        (at > 1 && last === undefined)
      ) {
        const remedy = "Give every change a rising number, or pass a function that starts after the position it gets.";
        throw invalid(at, "its position does not tell whether it has been published", remedy);
      }
      last = position;
      if (position <= skipTo) continue;
    }
    const timeMs = time === undefined ? undefined : new Date(time).getTime();
    const records: RecordChange[] = [{ operation, row: { ...row }, at, timeMs }];
    if (before && operation !== "delete") {
      const [from = {}, to = {}] = [before, row].map((each) => keyOf(each, key));
      const differs = Object.values(from).some((value, index) => textOf(value) !== textOf(Object.values(to)[index]));
      if (differs) records.unshift({ operation: "delete", row: { ...before }, at, timeMs });
    }
    yield { records, position: typeof position === "object" ? structuredClone(position) : position };
  }
}

/** Hands on whatever has arrived, without an await for each change. */
class Chunks {
  private readonly stream: Readable;
  private readonly iterator: AsyncIterator<Taken>;
  private pending: Promise<IteratorResult<Taken>> | undefined;

  constructor(
    changes: AsyncIterable<Taken>,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.stream = Readable.from(changes, { highWaterMark: CHUNK });
    this.iterator = this.stream[Symbol.asyncIterator]();
  }

  /** Empty if nothing comes within the time, and undefined at the end. */
  async next(withinMs = 2 ** 30): Promise<Taken[] | undefined> {
    const done = new AbortController();
    const stop = (): void => done.abort(this.signal?.reason);
    this.signal?.throwIfAborted();
    this.signal?.addEventListener("abort", stop);
    this.pending ??= this.iterator.next();
    const timer = sleep(Math.min(withinMs, 2 ** 30), undefined, { signal: done.signal });
    const first = await Promise.race([this.pending, timer]).finally(() => {
      this.signal?.removeEventListener("abort", stop);
      done.abort();
    });
    if (!first) return [];
    this.pending = undefined;
    if (first.done) return undefined;
    // Lets the feed run ahead, or each chunk would hold one change.
    await setImmediate();
    const chunk = [first.value];
    while (chunk.length < CHUNK && this.stream.readableLength > 0) {
      const next: Taken | null = this.stream.read();
      if (next === null) break;
      chunk.push(next);
    }
    return chunk;
  }

  close(): void {
    this.stream.destroy();
  }
}

export function feedSource<Position>(
  feed: ChangeFeed<Position>,
  options: FeedOptions & { rebuild?: boolean | undefined },
): ChangeSource {
  const { flushSeconds = 10, feed: name = "changes" } = options;
  let wasRead = false;
  return async function* ({ positions, key, rebuilding: needsAll, signal }) {
    // A table that was emptied needs all rows too, but only the program can say that the feed has them.
    const rebuilding = needsAll && options.rebuild === true;
    const after = Object.hasOwn(positions, name) ? positions[name] : undefined;
    const canSeek = typeof feed === "function";
    if (wasRead && !canSeek) {
      const problem = "Another writer published these changes first, and a plain iterable cannot be read again.";
      throw new FabdestError("WRITER_FENCED", problem, "Run again, or pass a function that takes the position.");
    }
    wasRead = true;
    const skipTo = canSeek ? undefined : Number(after ?? Number.NEGATIVE_INFINITY);
    const chunks = new Chunks(taken(canSeek ? feed(after as Position | undefined) : feed, key, skipTo), signal);
    let chunk: Taken[] | undefined = [];
    let position: unknown;
    // A rebuild takes the whole feed, as the table must not be replaced by a part of it.
    async function* gather(deadline: number): AsyncGenerator<ChangeBatch> {
      let canEnd = true;
      for (; chunk; chunk = await chunks.next(canEnd ? deadline - Date.now() : undefined)) {
        for (const each of chunk) if (each.position !== undefined) position = each.position;
        if (chunk.length > 0) {
          // Changes after the last position would be sent again after a restart.
          canEnd = position === undefined || chunk.at(-1)?.position !== undefined;
          const records = chunk.flatMap((each) => each.records);
          yield recordBatch(records, { label: LABEL, unit: "change" });
        }
        if (canEnd && Date.now() >= deadline) break;
      }
    }
    const reached = (): Record<string, unknown> =>
      position === undefined && !rebuilding ? {} : { [name]: position === undefined ? undefined : asStored(position) };
    try {
      while (chunk) {
        chunk = await chunks.next();
        if (chunk?.length === 0 || !chunk) continue;
        const batches = gather(rebuilding ? Number.POSITIVE_INFINITY : Date.now() + flushSeconds * 1000);
        yield {
          label: LABEL,
          isExtract: false,
          isComplete: rebuilding,
          open: () => ({ columns: [], batches, sparse: true }),
          positions: reached,
        };
      }
    } finally {
      chunks.close();
    }
  };
}

function asStored(position: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(position));
  } catch {
    throw new FabdestError("VALUE_INVALID", "A position cannot be stored as JSON.", "Pass a bigint as a string.");
  }
}
