/** Fits a source's rows to a mirrored table: its columns in its order, with its types, and a marker for each row. */
import { isDeepStrictEqual } from "node:util";
import { type Column, type ColumnType, parseColumnType } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { MirrorSettings, SapSettings } from "../../../core/manifest/mirror.js";
import type { SapValues } from "../../../core/mirror/sap-values.js";
import { evolve, type MirroredColumn, type Shape } from "../../../core/mirror/shape.js";
import { type Cell, UnfitValue } from "../../../core/values/cell.js";
import type { Converter } from "../../../core/values/convert.js";
import { MARKERS, type MarkedBatch } from "../../../fabric/landing-zone/data-files.js";
import { sameShape } from "../../../fabric/landing-zone/tables.js";
import { batchConverter, bindColumns, findBlankKey } from "../../sources/bind.js";
import type { ChangeBatch, ChangeColumn, ChangeRows } from "../../sources/change-source.js";
import { findColumn, matchNames, requireColumn } from "../../sources/column-names.js";
import type { RowBatch, SourceColumn } from "../../sources/source.js";
import { describesChange, operationReader, rowRefused } from "./operations.js";

export interface Counts {
  /** Rows that were added or replaced. */
  upserts: number;
  deletes: number;
  /** Before images, and rows that a later one of the same key had overtaken. */
  skipped: number;
}

export interface Conforming {
  /** Of the source, and of the table. */
  label: string;
  table: string;
  settings: MirrorSettings;
  sap: SapSettings;
  /** Undefined unless SAP's spellings are read. */
  sapValues: SapValues | undefined;
  current: Shape | undefined;
  /** `current` is about to be dropped, so it only lends its key, and types to columns that have none. */
  rebuilding: boolean;
}

/** The declared key and columns, spelled as the table spells them. */
export function declaredShape({ key, columns }: MirrorSettings, current: Shape | undefined): Shape {
  const existing = current?.columns ?? [];
  const spelled = (names: string[], known: string[]): string[] =>
    matchNames(names, known).map((found, index) => known[found] ?? (names[index] as string));
  const stored = [...new Set([...existing.map(({ name }) => name), ...(current?.key ?? [])])];
  const names = spelled(Object.keys(columns), stored);
  return {
    key: key.length > 0 ? spelled(key, [...new Set([...stored, ...names])]) : (current?.key ?? []),
    columns: Object.values(columns).map((type, index) => ({
      name: names[index] as string,
      type: parseColumnType(type),
    })),
  };
}

/** What a delete holds in a column that cannot be NULL. Fabric reads only its key. */
function filler({ name }: ColumnType): Cell {
  return name === "bit" ? false : name === "varchar" ? "" : name === "varbinary" ? new Uint8Array(0) : 0;
}

const KEY_REMEDY = "Give the row a key, or leave it out.";

function notNull(convert: Converter): Converter {
  return (value) => {
    const cell = convert(value);
    if (cell === null) throw new UnfitValue("is empty, and a key cannot be", KEY_REMEDY);
    return cell;
  };
}

/** Make one for each change set. */
export class Conformer {
  readonly counts: Counts = { upserts: 0, deletes: 0, skipped: 0 };
  /** The table's shape, with what the rows so far have added. */
  shape: Shape;
  /** The columns that the source has. */
  readonly supplied: Set<string> = new Set();
  /** Whether a row has said what kind of change it is. */
  sawOperation = false;
  private bound: { columns: SourceColumn[]; convert: (batch: RowBatch) => MarkedBatch } | undefined;

  constructor(
    private readonly job: Conforming,
    private readonly source: ChangeRows,
  ) {
    const { key } = declaredShape(job.settings, job.current);
    this.shape = evolve(job.table, job.rebuilding ? undefined : job.current, { key, columns: [] });
    if (source.columns.length > 0) this.bind(source.columns);
  }

  conform(batch: ChangeBatch): MarkedBatch {
    const { bound } = this;
    // Messages bring their columns with each batch, and while the table has no key they may bring that too.
    const fits =
      bound?.columns === batch.columns ||
      (this.shape.key.length > 0 && isDeepStrictEqual(bound?.columns, batch.columns));
    return (bound && fits ? bound : this.bind(batch.columns)).convert(batch);
  }

  /** Columns that hold values, which this source would erase. */
  missingFrom(table: Shape | undefined): string[] {
    const missing = table?.columns.filter(({ name, inUse }) => inUse && !this.supplied.has(name)) ?? [];
    return this.counts.upserts > 0 && this.shape.key.length > 0 ? missing.map(({ name }) => name) : [];
  }

  private bind(columns: ChangeColumn[]): NonNullable<Conformer["bound"]> {
    const { label, table, settings, sapValues, current, rebuilding } = this.job;
    const declared = declaredShape(settings, current);
    const lent = rebuilding ? (current?.columns ?? []) : [];
    const wantedKey = this.shape.key.length > 0 ? this.shape.key : this.source.key?.();
    const all = bindColumns(
      columns.map(({ name, type }) => {
        // A type that was only found from values says less than the old table's.
        const old = lent[findColumn(lent, name)]?.type;
        return { name, type: this.source.sparse ? (old ?? type) : (type ?? old) };
      }),
      { declared: settings.columns, existing: this.shape.columns, names: wantedKey },
    );
    const isKnown = (name: string): boolean =>
      [...declared.columns, ...this.shape.columns, ...lent].some((column) => column.name === name) ||
      wantedKey?.includes(name) === true;
    const bound = all.filter(
      ({ name }, index) => isKnown(name) || !(describesChange(name) || columns[index]?.awaitsType),
    );
    const keyColumns = (wantedKey ?? []).map(
      (name) => bound[requireColumn({ label, columns: bound }, name, "key column")],
    );
    const key = keyColumns.map((column) => column?.name as string);
    const absent = declared.columns.filter(({ name }) => findColumn(bound, name) < 0);
    for (const { name } of this.source.sparse ? [] : absent) {
      if (findColumn(this.shape.columns, name) < 0) requireColumn({ label, columns: bound }, name, "declared column");
    }
    const used = bound.map(({ name, type }) => ({ name, type, inUse: true }));
    const before = this.shape;
    const after = evolve(table, { ...before, key }, { key, columns: [...used, ...absent] });
    // A new array of columns starts a new file.
    if (sameShape(before, after)) before.columns.splice(0, before.columns.length, ...after.columns);
    this.shape = { key, columns: sameShape(before, after) ? before.columns : after.columns };
    for (const { name } of bound) this.supplied.add(name);

    const toCells = batchConverter({ label, spelling: this.source.spelling ?? {} }, bound, (column, standard) => {
      const isKey = key.includes(column.name);
      const convert = sapValues?.converter(column, standard, isKey) ?? standard;
      return isKey ? notNull(convert) : convert;
    });
    const mark = this.marker(
      columns,
      keyColumns.map((column) => column?.sourceIndex as number),
    );
    const shape = this.shape.columns;
    const places = shape.map(({ name }) => bound.findIndex((column) => column.name === name));
    // In SAP and in messages a blank key is a real one.
    const neverBlank = sapValues || this.source.sparse ? [] : key.map((name) => findColumn(bound, name));
    const convert = (batch: RowBatch): MarkedBatch => {
      const { kept, markers } = mark(batch);
      const { columns: cells, rowCount } = toCells(kept);
      const blank = findBlankKey(neverBlank.map((index) => cells[index] as Cell[]));
      if (blank >= 0) throw rowRefused(label, kept.locate(blank), new UnfitValue("has a blank key", KEY_REMEDY));
      const placed = shape.map((column, index) => {
        const values = cells[places[index] as number] ?? new Array<Cell>(rowCount).fill(null);
        return column.required ? this.filled(column, values, markers, kept) : values;
      });
      return { shape, rowCount, columns: [...placed, markers] };
    };
    this.bound = { columns, convert };
    return this.bound;
  }

  private marker(columns: SourceColumn[], key: number[]): (batch: RowBatch) => { kept: RowBatch; markers: number[] } {
    const { counts } = this;
    const read = operationReader(columns, key, this.job.sap);
    const put = key.length > 0 ? MARKERS.upsert : MARKERS.insert;
    return (batch) => {
      if (!read) {
        counts.upserts += batch.rows.length;
        return { kept: batch, markers: new Array(batch.rows.length).fill(put) };
      }
      const rows: unknown[][] = [];
      const origins: number[] = [];
      const markers: number[] = [];
      let index = 0;
      try {
        for (; index < batch.rows.length; index++) {
          const row = batch.rows[index] as unknown[];
          const operation = read(row);
          this.sawOperation ||= operation !== "load";
          counts[operation === "skip" ? "skipped" : operation === "delete" ? "deletes" : "upserts"]++;
          if (operation === "skip") continue;
          if (key.length === 0 && operation !== "load" && operation !== "insert") throw needsKey(operation);
          // Only the key of a deleted row means anything, so the rest cannot be refused.
          rows.push(operation === "delete" ? row.map((value, at) => (key.includes(at) ? value : undefined)) : row);
          origins.push(index);
          markers.push(operation === "delete" ? MARKERS.delete : put);
        }
      } catch (error) {
        throw error instanceof UnfitValue ? rowRefused(this.job.label, batch.locate(index), error) : error;
      }
      return { kept: { rows, isAscii: batch.isAscii, locate: (at) => batch.locate(origins[at] as number) }, markers };
    };
  }

  private filled(column: MirroredColumn, cells: Cell[], markers: number[], batch: RowBatch): Cell[] {
    return cells.map((cell, index) => {
      if (cell !== null) return cell;
      if (markers[index] === MARKERS.delete) return filler(column.type);
      throw nullRefused(this.job, column, batch.locate(index));
    });
  }
}

function needsKey(operation: string): UnfitValue {
  return new UnfitValue(
    `is marked as ${operation}, which Fabric ignores in a table without a key`,
    "Give --key (key).",
  );
}

function nullRefused({ label, table }: Conforming, { name }: Column, where: string): FabdestError {
  const problem = `${label}, ${where}: ${excerpt(name)} is NULL, and another tool made it a required column of ${table}.`;
  return new FabdestError("VALUE_INVALID", problem, "Give it a value, or rebuild the table with --rebuild.");
}
