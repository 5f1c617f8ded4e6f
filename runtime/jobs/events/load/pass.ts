/** One reading of a load's events, which sorts their rows by table and leaves out what each table already has. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Column } from "../../../../core/column-types.js";
import type { Finding } from "../../../../core/events/column.js";
import { type Arrival, messageIdOf, Rejection, readEventTime } from "../../../../core/events/envelope.js";
import { REJECTED_TABLE, STANDARD_TABLES } from "../../../../core/events/names.js";
import { Row } from "../../../../core/events/row.js";
import { type RowKind, Transform } from "../../../../core/events/transform.js";
import { isObject, jsonText } from "../../../../core/events/values.js";
import type { Advance, LedgerPosition } from "../../../../fabric/warehouse/ledger.js";
import { forEachEvent, type InputRecord } from "../input.js";
import { derivedId } from "../record.js";
import type { Stream } from "../settings.js";
import { ROW_GROUP_BYTES, type Workspace } from "./row-groups.js";
import { TableRows } from "./table-rows.js";

/** Rows held over all tables. Past it, the largest holders go to disk. */
const MEMORY_BYTES = 24 * 2 ** 20;
const CHARS_BETWEEN_CHECKS = 2 * 2 ** 20;
/** The longest that a request to the collector waits for the encoder, but for one record. */
const SLICE_MS = 4;

export interface PassState {
  catalog: Map<string, Column[]>;
  positions: LedgerPosition[];
  /** By table, and then by column. */
  findings: Map<string, Map<string, Finding>>;
  /** Tables that failed earlier. A later row must not move their positions past the rows that they lack. */
  failed: ReadonlyMap<string, unknown>;
  workspace: Workspace;
  onRejected?: ((record: InputRecord, reason: string) => void) | undefined;
}

export interface EventCounts {
  events: number;
  filtered: number;
  rejected: number;
}

interface Cursor {
  writer: string;
  from: number;
  to: number;
  hasRows: boolean;
}

interface Route {
  name: string;
  rows?: TableRows;
  cursors: Map<string, Cursor>;
  current?: Cursor;
}

export class Pass {
  readonly counts: EventCounts = { events: 0, filtered: 0, rejected: 0 };
  private readonly routes = new Map<string, Route>();
  private readonly positions: Map<string, number>;
  private readonly transform: Transform;
  private eventTables: number;
  private foundNoTable = false;
  private record = {} as InputRecord;

  constructor(
    private readonly stream: Stream,
    private readonly state: PassState,
  ) {
    this.transform = new Transform(stream, (table, kind, row) => this.route(table, kind, row));
    this.eventTables = [...state.catalog.keys()].filter((name) => !STANDARD_TABLES.has(name)).length;
    this.positions = new Map(state.positions.map((at) => [`${at.writer}\n${at.table}`, Number(at.position)]));
  }

  /** The tables that have rows, each with the positions that those rows take it to. */
  get tables(): { table: TableRows; advances: Advance[] }[] {
    return [...this.routes.values()].flatMap(({ rows, cursors }) => {
      const moved = [...cursors.values()].filter(({ hasRows }) => hasRows);
      const advances = moved.map(({ writer, from, to }) => ({ writer, from: BigInt(from), to: BigInt(to) }));
      return rows ? [{ table: rows, advances }] : [];
    });
  }

  positionOf(writer: string, table: string): number {
    return this.positions.get(`${writer}\n${table}`) ?? 0;
  }

  async read(batches: AsyncIterable<InputRecord[]>, signal: AbortSignal | undefined): Promise<void> {
    const take = this.take.bind(this);
    let chars = 0;
    let sliceEnds = performance.now() + SLICE_MS;
    for await (const records of batches) {
      signal?.throwIfAborted();
      for (const record of records) {
        this.record = record;
        forEachEvent(record, take);
        chars += record.json.length;
      }
      if (chars >= CHARS_BETWEEN_CHECKS) {
        chars = 0;
        await this.freeMemory();
      }
      if (performance.now() < sliceEnds) continue;
      await nextTurn();
      sliceEnds = performance.now() + SLICE_MS;
    }
    for (const { rows } of this.routes.values()) {
      rows?.rows.end();
      await nextTurn();
    }
  }

  private take(event: unknown, arrival: Arrival): void {
    this.counts.events++;
    const outcome = this.transform.apply(event, arrival);
    if (outcome === "filtered") this.counts.filtered++;
    else if (outcome !== "stored") this.reject(event, arrival, outcome.reason, false);
    else if (this.foundNoTable) {
      this.foundNoTable = false;
      // Whether there is room can differ between attempts, so this must not depend on the table's position.
      this.reject(event, arrival, `No table can be added for this name: maxTables is ${this.stream.maxTables}.`, true);
    }
  }

  private route(table: string, kind: RowKind, row: Row, evenIfPassed = false): void {
    const route = this.routes.get(table) ?? this.openRoute(table);
    if (!route) {
      this.foundNoTable = true;
      return;
    }
    const { writer, position } = this.record;
    const cursor = route.current?.writer === writer ? route.current : this.openCursor(route, writer);
    if (position > cursor.from) cursor.to = position;
    else if (!evenIfPassed) return;
    const rows = route.rows ?? this.openRows(route);
    cursor.hasRows = true;
    rows?.add(kind, row);
  }

  private openRoute(name: string): Route | undefined {
    if (!STANDARD_TABLES.has(name) && !this.state.catalog.has(name)) {
      if (this.eventTables >= this.stream.maxTables) return undefined;
      this.eventTables++;
    }
    const route = { name, cursors: new Map() };
    this.routes.set(name, route);
    return route;
  }

  private openCursor(route: Route, writer: string): Cursor {
    const from = this.positionOf(writer, route.name);
    route.current = route.cursors.get(writer) ?? { writer, from, to: from, hasRows: false };
    route.cursors.set(writer, route.current);
    return route.current;
  }

  private openRows(route: Route): TableRows | undefined {
    const { name } = route;
    const { catalog, failed, workspace } = this.state;
    if (failed.has(name)) return undefined;
    const findings = this.state.findings.get(name) ?? new Map();
    this.state.findings.set(name, findings);
    route.rows = new TableRows(
      name,
      { stored: catalog.get(name), findings, maxColumns: this.stream.maxColumns },
      workspace,
    );
    return route.rows;
  }

  /** The payload takes along what the server knew, so that it can be loaded later as it would have been now. */
  private reject(event: unknown, arrival: Arrival, reason: string, evenIfPassed: boolean): void {
    const { record } = this;
    const isEvent = isObject(event) && !(event instanceof Rejection);
    const sent = event instanceof Rejection ? record.json.toString() : jsonText(event);
    const messageId = messageIdOf(isEvent ? event : undefined, arrival);
    const received = (isEvent && arrival.keepsReceivedAt && readEventTime(event.receivedAt)) || arrival.receivedAt;
    const known = { messageId, receivedAt: String(received) };
    const columns = {
      id: record.rejectedAs ?? derivedId(`${messageId} ${sent}`),
      received_at: received,
      source: arrival.source.name,
      reason,
      payload: isEvent ? jsonText({ request_ip: arrival.ip, ...event, ...known }) : sent,
    };
    this.counts.rejected++;
    this.state.onRejected?.(record, reason);
    this.route(REJECTED_TABLE, "event", Row.of(columns, received), evenIfPassed);
  }

  private async freeMemory(): Promise<void> {
    const holders = [...this.routes.values()]
      .flatMap(({ rows }) => (rows ? [rows.rows, rows.discards] : []))
      .map((groups) => ({ groups, bytes: groups.bufferedBytes }))
      .sort((a, b) => b.bytes - a.bytes);
    for (const { groups } of holders) groups.releaseIfIdle();
    let total = holders.reduce((sum, { bytes }) => sum + bytes, 0);
    for (const { groups, bytes } of holders) {
      if (total <= MEMORY_BYTES && bytes < ROW_GROUP_BYTES) return;
      await groups.moveToDisk();
      total -= bytes;
    }
  }
}
