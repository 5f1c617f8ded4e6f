/** A table's rows, from COPY's text format. */
import type pg from "pg";
import copyStreams from "pg-copy-streams";
import type { Batch } from "../../../core/batch/batch.js";
import { ByteSink } from "../../../core/batch/bytes.js";
import { NULL, VALUE } from "../../../core/batch/vector.js";
import { Cells } from "./cells.js";
import { quoteName } from "./session.js";
import { type CapturedColumn, fromClause, type SourceTable } from "./table.js";

const BATCH_BYTES = 2 ** 19;
const TAB = 9;
const LINE_FEED = 10;
const BACKSLASH = 0x5c;
const LETTER_N = 0x4e;
/** What the character after a backslash stands for. The server writes no other escapes. */
const ESCAPES = Uint8Array.from({ length: 256 }, (_, code) => "btnvfr".indexOf(String.fromCharCode(code)) + 8);

/** Undoes escapes in place, and gives the new end. */
function unescaped(bytes: Buffer, start: number, end: number): number {
  let to = start;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    bytes[to++] = byte === BACKSLASH && bytes[++at] !== BACKSLASH ? (ESCAPES[bytes[at] as number] as number) : byte;
  }
  return to;
}

/** Whether any of four bytes is a backslash, or is no higher than a line feed. */
function hasMark(word: number): boolean {
  const flipped = word ^ 0x5c5c5c5c;
  return ((((word - 0x0b0b0b0b) & ~word) | ((flipped - 0x01010101) & ~flipped)) & 0x80808080) !== 0;
}

/** Reads whole rows from `from` until `to`, or until the cells are full. Gives where it stopped. */
function scan({ bytes, view }: ByteSink, from: number, to: number, cells: Cells): number {
  const { height, starts, ends, validity } = cells.grid;
  let row = 0;
  let cell = 0;
  let start = from;
  let hasEscape = false;
  for (let at = from; at < to && row < height; at++) {
    while (at + 4 < to && !hasMark(view.getInt32(at, true))) at += 4;
    let byte = bytes[at] as number;
    while (byte > LINE_FEED && byte !== BACKSLASH) byte = bytes[++at] as number;
    if (byte === BACKSLASH) hasEscape = true;
    if (byte !== TAB && byte !== LINE_FEED) continue;
    const isNull = hasEscape && at - start === 2 && bytes[start + 1] === LETTER_N;
    starts[cell] = start;
    ends[cell] = isNull ? start : hasEscape ? unescaped(bytes, start, at) : at;
    validity[cell] = isNull ? NULL : VALUE;
    start = at + 1;
    hasEscape = false;
    cell = byte === TAB ? cell + height : ++row;
  }
  cells.rowCount = row;
  return start;
}

/** `where` is SQL. Once a reader has stopped early, the connection can only be ended. */
export async function* copyRows(
  client: pg.Client,
  table: SourceTable,
  where = "true",
): AsyncGenerator<Batch<CapturedColumn>> {
  const columns = table.columns.map(({ name }) => quoteName(name)).join();
  const copy = client.query(
    copyStreams.to(`COPY (SELECT ${columns} FROM ${fromClause(table.catalog)} WHERE ${where}) TO STDOUT`),
  );
  // Ending the connection fails a copy that nobody reads any more.
  copy.on("error", () => {});
  const cells = new Cells(table, "row");
  const sink = new ByteSink();
  let rowsEnd = 0;
  function* wholeRows(): Generator<Batch<CapturedColumn>> {
    for (let at = 0; at < rowsEnd; yield cells.take(sink.bytes)) at = scan(sink, at, rowsEnd, cells);
    [sink.length, rowsEnd] = [sink.bytes.copy(sink.bytes, 0, rowsEnd, sink.length), 0];
  }
  for await (const chunk of copy as AsyncIterable<Buffer>) {
    const lastRowEnd = chunk.lastIndexOf(LINE_FEED) + 1;
    if (lastRowEnd > 0) rowsEnd = sink.length + lastRowEnd;
    sink.reserve(chunk.length);
    sink.length += chunk.copy(sink.bytes, sink.length);
    if (rowsEnd >= BATCH_BYTES) yield* wholeRows();
  }
  yield* wholeRows();
}
