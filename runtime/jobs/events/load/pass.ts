/** One reading of a load's events, which sorts their rows by table and leaves out what each table already has. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { NeededType } from "../../../../core/events/column.js";
import { type Message, Rejection } from "../../../../core/events/message.js";
import { isEventTable, REJECTED_TABLE, STANDARD_TABLES } from "../../../../core/events/names.js";
import type { Privacy } from "../../../../core/events/privacy.js";
import { Row } from "../../../../core/events/row.js";
import { type RowKind, Transform } from "../../../../core/events/transform.js";
import type { PlannedColumns } from "../../../../core/plan/columns.js";
import { ViolationCounts } from "../../../../core/plan/violations.js";
import type { RowFilter } from "../../../../fabric/access/row-filters.js";
import type { CatalogColumn } from "../../../../fabric/sql/catalog.js";
import type { Advance, LedgerPosition } from "../../../../fabric/warehouse/ledger.js";
import type { ErasedUsers } from "../../../privacy/erased-list.js";
import { type EventArrival, EventReader, type InputRecord } from "../input.js";
import { isErased, plannedUnder } from "../rules.js";
import type { Stream } from "../settings.js";
import { rejectedColumns } from "./rejected-row.js";
import { type Successors, withSuccessors } from "./retired-columns.js";
import type { Staging } from "./staging.js";
import { TableRows } from "./table-rows.js";

const BYTES_BETWEEN_CHECKS = 2 * 2 ** 20;

export interface PassState {
  catalog: Map<string, CatalogColumn[]>;
  positions: LedgerPosition[];
  /** By table, and then by column. */
  findings: Map<string, Map<string, NeededType>>;
  /** Tables that failed earlier. A later row must not move their positions past the rows that they lack. */
  failed: ReadonlyMap<string, unknown>;
  /** By table: the ids of the events whose rows Fabric refused, with the reasons. */
  refused: Map<string, Map<string, string>>;
  successors: Map<string, Successors>;
  rowFilters: RowFilter[];
  erased: ErasedUsers;
  privacy: Privacy | undefined;
  staging: Staging;
  /** An event that is set aside made its rows, but a table did not take one. That can differ between passes. */
  onRejected(record: InputRecord, reason: string, setAside?: { index: number }): void;
}

export interface EventCounts {
  events: number;
  filtered: number;
}

interface WriterProgress {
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
  successors: Successors | undefined;
  cursors: Map<string, WriterProgress>;
  current?: WriterProgress;
}

export class Pass {
  readonly counts: EventCounts = { events: 0, filtered: 0 };
  readonly violations: ViolationCounts = new ViolationCounts();
  private readonly planned: PlannedColumns | undefined;
  private readonly routes = new Map<string, Route>();
  private readonly positions: Map<string, number>;
  private readonly transform: Transform;
  private readonly rejectedRow = new Row();
  private eventTables: number;
  /** Why a table did not take a row of the current event. */
  private turnedAway: string | undefined;
  private record = {} as InputRecord;

  constructor(
    readonly stream: Stream,
    readonly state: PassState,
  ) {
    this.transform = new Transform(
      stream,
      (table, kind, row) => this.route(table, kind, row),
      (violation) => this.violations.add(violation),
      state.privacy,
    );
    this.planned = plannedUnder(state.privacy, stream);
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
    const { staging } = this.state;
    const reader = new EventReader((event, place) => this.take(event, place), this.state.privacy);
    let bytes = 0;
    for await (const records of batches) {
      for (const record of records) {
        this.record = record;
        reader.read(record);
        bytes += record.end - record.start;
        if (bytes < BYTES_BETWEEN_CHECKS) continue;
        bytes = 0;
        staging.freeMemory();
      }
      await nextTurn();
      signal?.throwIfAborted();
    }
    staging.end();
  }

  private take(event: Message | Rejection, place: EventArrival): void {
    this.counts.events++;
    const { erased } = this.state;
    const isOut = !erased.isEmpty && !(event instanceof Rejection) && isErased(event, erased);
    const outcome = isOut ? "filtered" : this.transform.apply(event, place);
    const reason = this.turnedAway;
    this.turnedAway = undefined;
    if (outcome === "filtered") this.counts.filtered++;
    else if (outcome instanceof Rejection) this.reject(event, place, outcome.reason, false);
    else if (reason !== undefined) this.reject(event, place, reason, true);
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
    if (!route.successors?.size) rows?.add(kind, row);
    else {
      // With other columns than its neighbour's, a row cannot be shared.
      this.state.staging.sharable.rowNumber = 0;
      withSuccessors(row, route.successors, () => rows?.add(kind, row));
      this.state.staging.sharable.rowNumber = 0;
    }
  }

  private openRoute(name: string): Route | undefined {
    const stored = this.state.catalog.get(name);
    if (!STANDARD_TABLES.has(name) && !stored) {
      if (this.eventTables >= this.stream.maxTables && !this.planned?.has(name)) return undefined;
      this.eventTables++;
    }
    const isForeign = stored !== undefined && name !== REJECTED_TABLE && !isEventTable(stored);
    const problem = isForeign
      ? `${this.stream.namespace}.${name} is not an event table, which has the columns id, received_at and uuid_ts.`
      : undefined;
    const route = {
      name,
      cursors: new Map(),
      problem,
      refused: this.state.refused.get(name),
      successors: this.state.successors.get(name),
    };
    this.routes.set(name, route);
    return route;
  }

  private openCursor(route: Route, writer: string): WriterProgress {
    const from = this.positionOf(writer, route.name);
    route.current = route.cursors.get(writer) ?? { writer, from, to: from, hasRows: false };
    route.cursors.set(writer, route.current);
    return route.current;
  }

  private openRows(route: Route): TableRows | undefined {
    const { name } = route;
    const { catalog, failed, staging } = this.state;
    if (failed.has(name)) return undefined;
    const findings = this.state.findings.get(name) ?? new Map();
    this.state.findings.set(name, findings);
    route.rows = new TableRows(
      name,
      { stored: catalog.get(name), findings, maxColumns: this.stream.maxColumns, planned: this.planned?.get(name) },
      staging,
    );
    return route.rows;
  }

  private reject(event: Message | Rejection, place: EventArrival, reason: string, isSetAside: boolean): void {
    const columns = rejectedColumns(event, place, reason, this.state.privacy);
    this.state.onRejected(this.record, reason, isSetAside ? place : undefined);
    // An earlier attempt may not have set it aside, so that must not depend on the position of the rejected events.
    this.route(REJECTED_TABLE, "event", this.rejectedRow.fill(columns, columns.received_at), isSetAside);
  }
}
