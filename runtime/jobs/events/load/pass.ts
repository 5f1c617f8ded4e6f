/** One reading of a load's events, which sorts their rows by table and leaves out what each table already has. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Finding } from "../../../../core/events/column.js";
import { type Arrival, messageIdOf, Rejection, receivedTime } from "../../../../core/events/envelope.js";
import { isEventTable, REJECTED_TABLE, STANDARD_TABLES } from "../../../../core/events/names.js";
import { Row } from "../../../../core/events/row.js";
import { type RowKind, Transform } from "../../../../core/events/transform.js";
import { isObject, jsonText } from "../../../../core/events/values.js";
import type { CatalogColumn } from "../../../../fabric/sql/catalog.js";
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
  catalog: Map<string, CatalogColumn[]>;
  positions: LedgerPosition[];
  /** By table, and then by column. */
  findings: Map<string, Map<string, Finding>>;
  /** Tables that failed earlier. A later row must not move their positions past the rows that they lack. */
  failed: ReadonlyMap<string, unknown>;
  /** By table: the ids of the events whose rows Fabric refused, with the reasons. */
  refused: Map<string, Map<string, string>>;
  workspace: Workspace;
  /** An event that is set aside made its rows, but a table did not take one. That can differ between passes. */
  onRejected(record: InputRecord, reason: string, setAside?: { index: number }): void;
}

export interface EventCounts {
  events: number;
  filtered: number;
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
  /** Why it takes no rows. */
  problem: string | undefined;
  refused: Map<string, string> | undefined;
  cursors: Map<string, Cursor>;
  current?: Cursor;
}

export class Pass {
  readonly counts: EventCounts = { events: 0, filtered: 0 };
  private readonly routes = new Map<string, Route>();
  private readonly positions: Map<string, number>;
  private readonly transform: Transform;
  private eventTables: number;
  /** Why a table did not take a row of the current event. */
  private turnedAway: string | undefined;
  private record = {} as InputRecord;

  constructor(
    private readonly stream: Stream,
    private readonly state: PassState,
  ) {
    this.transform = new Transform(stream, (table, kind, row) => this.route(table, kind, row));
    this.eventTables = [...state.catalog].filter(
      ([name, columns]) => !STANDARD_TABLES.has(name) && isEventTable(columns),
    ).length;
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

  private take(event: unknown, arrival: Arrival, index: number): void {
    this.counts.events++;
    const outcome = this.transform.apply(event, arrival);
    const reason = this.turnedAway;
    this.turnedAway = undefined;
    if (outcome === "filtered") this.counts.filtered++;
    else if (outcome !== "stored") this.reject(event, arrival, outcome.reason);
    else if (reason !== undefined) this.reject(event, arrival, reason, { index });
  }

  private route(table: string, kind: RowKind, row: Row, evenIfPassed = false): void {
    const route = this.routes.get(table) ?? this.openRoute(table);
    const problem = route
      ? route.problem
      : `No table can be added for this name: maxTables is ${this.stream.maxTables}.`;
    if (!route || problem !== undefined) {
      this.turnedAway ??= problem;
      return;
    }
    const { writer, position } = this.record;
    const cursor = route.current?.writer === writer ? route.current : this.openCursor(route, writer);
    if (position > cursor.from) cursor.to = position;
    else if (!evenIfPassed) return;
    const refusal = route.refused?.get(row.eventId);
    if (refusal !== undefined) {
      this.turnedAway ??= refusal;
      return;
    }
    const rows = route.rows ?? this.openRows(route);
    cursor.hasRows = true;
    rows?.add(kind, row);
  }

  private openRoute(name: string): Route | undefined {
    const stored = this.state.catalog.get(name);
    if (!STANDARD_TABLES.has(name) && !stored) {
      if (this.eventTables >= this.stream.maxTables) return undefined;
      this.eventTables++;
    }
    const isForeign = stored !== undefined && name !== REJECTED_TABLE && !isEventTable(stored);
    const problem = isForeign
      ? `${this.stream.namespace}.${name} is not an event table, which has the columns id, received_at and uuid_ts.`
      : undefined;
    const route = { name, cursors: new Map(), problem, refused: this.state.refused.get(name) };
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
  private reject(event: unknown, arrival: Arrival, reason: string, setAside?: { index: number }): void {
    const { record } = this;
    const isEvent = isObject(event) && !(event instanceof Rejection);
    const sent = event instanceof Rejection ? record.json.toString() : jsonText(event);
    const messageId = messageIdOf(isEvent ? event : undefined, arrival);
    const received = isEvent ? receivedTime(event, arrival) : arrival.receivedAt;
    const known = { messageId, receivedAt: String(received) };
    const columns = {
      id: record.rejectedAs ?? derivedId(`${messageId} ${sent}`),
      received_at: received,
      source: arrival.source.name,
      reason,
      payload: isEvent ? jsonText({ request_ip: arrival.ip, ...event, ...known }) : sent,
    };
    this.state.onRejected(record, reason, setAside);
    // An earlier attempt may not have set it aside, so that must not depend on the position of the rejected events.
    this.route(REJECTED_TABLE, "event", Row.of(columns, received), setAside !== undefined);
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
