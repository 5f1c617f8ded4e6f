/** The events that made no rows. They wait in the stream's schema, in `fabdest_rejected`. */
import { randomUUID } from "node:crypto";
import { REJECTED_TABLE } from "../../../core/events/names.js";
import { EXTRACT_NOT_ALLOWED } from "../../../core/events/transform.js";
import { Instant, isoInstant } from "../../../core/events/values.js";
import { readColumns } from "../../../fabric/sql/catalog.js";
import { quoteTable, quoteText } from "../../../fabric/sql/render.js";
import type { RuntimeContext } from "../../context.js";
import type { InputRecord } from "./input.js";
import { Loader, type LoadSummary } from "./load/load.js";
import { pickStream, type Stream, sourceOf, warehouseOf } from "./settings.js";

export interface RejectedEvent {
  id: string;
  receivedAt: string;
  source: string;
  reason: string;
  /** The event as JSON, or the text that could not be read. */
  payload: string;
}

export interface RejectedOptions {
  /** The stream's name, where the manifest has several. */
  stream?: string | undefined;
  /** Only these. Default: all. */
  ids?: string[] | undefined;
  signal?: AbortSignal | undefined;
}

const PAGE_ROWS = 5000;
const PAGE_BYTES = 32 * 2 ** 20;

const tableOf = ({ namespace }: Stream): string => quoteTable({ schema: namespace, table: REJECTED_TABLE });
const idAmong = (ids: string[]): string => `[id] IN (${ids.map((id) => `N${quoteText(id)}`).join(", ")})`;

/** In the order of their ids, which follow from their content. */
async function* pages(context: RuntimeContext, stream: Stream, ids?: string[]): AsyncGenerator<RejectedEvent[]> {
  const { sql } = await warehouseOf(context, stream);
  if (ids?.length === 0 || !(await readColumns(sql, { schema: stream.namespace, table: REJECTED_TABLE }))) return;
  const from = `FROM ${tableOf(stream)} WHERE [id] > @after${ids ? ` AND ${idAmong(ids)}` : ""}`;
  for (let after = ""; ; ) {
    const sizes = await sql.query<{ id: string; bytes: string }>(
      `SELECT TOP ${PAGE_ROWS} [id], DATALENGTH([payload]) AS [bytes] ${from} ORDER BY [id]`,
      { after },
    );
    let total = 0;
    const last = sizes.filter(({ bytes }) => {
      total += Number(bytes);
      return total <= PAGE_BYTES;
    });
    const until = last.at(-1)?.id;
    if (until === undefined) return;
    yield await sql.query<RejectedEvent>(
      `SELECT [id], [received_at] AS [receivedAt], [source], [reason], [payload] ${from} AND [id] <= @until ORDER BY [id]`,
      { after, until },
    );
    after = until;
  }
}

async function deleteIds(context: RuntimeContext, stream: Stream, ids: string[]): Promise<void> {
  const { sql } = await warehouseOf(context, stream);
  if (ids.length > 0) await sql.execute(`DELETE FROM ${tableOf(stream)} WHERE ${idAmong(ids)}`);
}

export async function* listRejected(
  context: RuntimeContext,
  options: RejectedOptions = {},
): AsyncGenerator<RejectedEvent> {
  for await (const page of pages(context, pickStream(context.manifest.events, options.stream), options.ids))
    yield* page;
}

/** Removes rejected events for good, and gives their number. */
export async function deleteRejected(context: RuntimeContext, options: RejectedOptions = {}): Promise<number> {
  const stream = pickStream(context.manifest.events, options.stream);
  let count = 0;
  for await (const page of pages(context, stream, options.ids)) {
    await deleteIds(
      context,
      stream,
      page.map(({ id }) => id),
    );
    count += page.length;
  }
  return count;
}

/**
 * Loads the rejected events under today's settings. Those that fail again stay. It merges, so a replay that broke off
 * can be repeated, and the `tracks` row of an event that lacked only its own table is not doubled.
 */
export async function replayRejected(context: RuntimeContext, options: RejectedOptions = {}): Promise<LoadSummary> {
  const stream: Stream = { ...pickStream(context.manifest.events, options.stream), mode: "merge" };
  const loader = new Loader(context, stream, options.signal);
  const writer = `replay:${randomUUID()}`;
  let position = 0;
  for await (const page of pages(context, stream, options.ids)) {
    const records = page.map(
      ({ id, receivedAt, source, reason, payload }): InputRecord => ({
        writer,
        position: ++position,
        bytes: Buffer.from(payload ?? ""),
        start: 0,
        end: Buffer.byteLength(payload ?? ""),
        // Any other reason shows that the event came from where it was allowed to, such as a file.
        source: { ...sourceOf(stream, source), ...(reason !== EXTRACT_NOT_ALLOWED && { mayExtract: true }) },
        receivedAt: isoInstant(receivedAt) ?? new Instant(0),
        keepsReceivedAt: false,
        seed: () => id,
        rejectedAs: id,
      }),
    );
    const loaded = new Set(page.map(({ id }) => id));
    await loader.load({
      writers: [writer],
      async *read() {
        yield records;
      },
      onRejected: ({ rejectedAs = "" }) => loaded.delete(rejectedAs),
    });
    loader.check();
    await deleteIds(context, stream, [...loaded]);
  }
  return loader.summary;
}
