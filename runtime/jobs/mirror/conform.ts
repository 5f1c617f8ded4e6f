/** Fits a source's rows to a mirrored table: its columns in its order, with its types. */
import { isDeepStrictEqual } from "node:util";
import { type Batch, locate, OPERATIONS } from "../../../core/batch/batch.js";
import { VectorBuilder } from "../../../core/batch/builder.js";
import { findBlankKey } from "../../../core/batch/keys.js";
import type { Vector } from "../../../core/batch/vector.js";
import { type ColumnType, formatColumnType } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { type MirrorSettings, type SapSettings, sapSchema } from "../../../core/manifest/mirror.js";
import { Mapper } from "../../../core/mapping/mapper.js";
import { type BoundColumn, bindColumns, type MappedColumn } from "../../../core/mapping/mapping.js";
import { findColumn, requireColumn } from "../../../core/mapping/names.js";
import { describesChange } from "../../../core/mirror/change-columns.js";
import { declaredShape } from "../../../core/mirror/declared.js";
import { HISTORY_COLUMNS, refuseHistoryNames } from "../../../core/mirror/history.js";
import { isFromSap } from "../../../core/mirror/naming.js";
import { filterRows, operationReader, rowRefused, SKIP } from "../../../core/mirror/operations.js";
import { evolve, filler, type MirroredColumn, type Shape, sameShape } from "../../../core/mirror/shape.js";
import { HASH_TYPE } from "../../../core/privacy/hash.js";
import { type Replaced, UnfitValue } from "../../../core/values/cell.js";
import type { ChangeBatch, ChangeColumn, ChangeRows } from "../../sources/change-source.js";
import type { TableRules } from "./rules.js";

export interface Conforming {
  /** Of the source, and of the table. */
  label: string;
  table: string;
  settings: MirrorSettings;
  rules: TableRules;
  current: Shape | undefined;
  /** `current` is about to be dropped, so it only lends its key, and types to columns that have none. */
  dropping: boolean;
}

const isInteger = (type: ColumnType | undefined): boolean => ["smallint", "int", "bigint"].includes(type?.name ?? "");

/** In a rebuild. A type that was only found from values says less than the old table's, unless they have fractions. */
function rebuiltType(column: ChangeColumn, old: ColumnType | undefined, isSparse: boolean): ColumnType | undefined {
  const { type, isStated } = column;
  const isOutgrown = isInteger(old) && (type?.name === "float" || type?.name === "decimal");
  return isSparse && !isStated && !isOutgrown ? (old ?? type) : (type ?? old);
}

const KEY_REMEDY = "Give the row a key, or leave it out.";

interface Binding {
  columns: ChangeColumn[];
  withOperations(batch: ChangeBatch): ChangeBatch;
  mapper: Mapper;
}

/** Make one for each reading of a change set. */
export class Conformer {
  /** The table's shape, with what the rows so far have added. */
  shape: Shape;
  /** The columns that the source has, as they are bound to the table's. */
  readonly supplied: Map<string, BoundColumn> = new Map();
  readonly replaced: Replaced[] = [];
  /** Undefined unless SAP's spellings are read. */
  readonly sap: SapSettings | undefined;
  private binding: Binding | undefined;
  private keyPlaces: number[] = [];

  constructor(
    private readonly job: Conforming,
    private readonly source: ChangeRows,
  ) {
    const { sap } = job.settings;
    if (isFromSap(job.settings)) this.sap = typeof sap === "object" ? sap : sapSchema.parse({});
    const { key } = declaredShape(job.settings, job.dropping && source.hasOwnKey ? undefined : job.current);
    const columns = job.settings.history ? HISTORY_COLUMNS : [];
    this.shape = evolve(job.table, job.dropping ? undefined : job.current, { key, columns });
    if (source.columns.length > 0) this.bind(source.columns);
  }

  /** The source's rows with their operations, less its before images. */
  changesIn(batch: ChangeBatch): ChangeBatch {
    const marked = this.bindingOf(batch).withOperations(batch);
    const { operations } = marked;
    return operations?.includes(SKIP) ? filterRows(marked, (row) => operations[row] !== SKIP) : marked;
  }

  /** Takes rows of what `changesIn` last gave. */
  conform(changes: ChangeBatch): Batch<MirroredColumn> {
    const { key, columns } = this.shape;
    const { operations } = changes;
    if (key.length === 0 && !this.job.settings.history) this.refuseChanges(changes);
    const binding = this.binding as Binding;
    const ruled = this.job.rules.ofColumns.apply({ ...changes, columns: binding.columns });
    // Without a key, only its whole row says what a delete removed.
    const mapped = binding.mapper.map(key.length > 0 ? ruled : { ...ruled, operations: undefined });
    const vectors = mapped.vectors.map((vector, index) =>
      columns[index]?.required ? this.filled(columns[index], vector, changes) : vector,
    );
    this.refuseMissingKey(mapped);
    return { ...mapped, columns, vectors, operations };
  }

  keyOf({ vectors }: Pick<Batch, "vectors">): Vector[] {
    return this.keyPlaces.map((place) => vectors[place] as Vector);
  }

  private bindingOf({ columns }: ChangeBatch): Binding {
    const { binding } = this;
    // Messages bring their columns with each batch, and while the table has no key they may bring that too.
    const fits =
      binding?.columns === columns || (this.shape.key.length > 0 && isDeepStrictEqual(binding?.columns, columns));
    return binding && fits ? binding : this.bind(columns);
  }

  /** The source's columns that are stored, and the table's key. */
  private storedOf(given: ChangeColumn[]): { bound: BoundColumn[]; key: string[] } {
    const { label, settings, rules, current, dropping } = this.job;
    const columns = rules.ofColumns.columnsOf(given);
    const hashed = columns.flatMap(({ name }) => (rules.hashKeyOf(name) && !describesChange(name) ? [name] : []));
    const declared = {
      ...Object.fromEntries(hashed.map((name) => [name, formatColumnType(HASH_TYPE)])),
      ...settings.columns,
    };
    const lent = dropping ? (current?.columns ?? []) : [];
    const wantedKey =
      (this.shape.key.length > 0
        ? this.shape.key
        : this.source.key?.()?.map((name) => rules.ofColumns.rules.ruleFor(name).name)) ?? [];
    rules.refuseOmitted(wantedKey);
    const typed = columns.map((column) => ({
      ...column,
      type: rebuiltType(column, lent[findColumn(lent, column.name)]?.type, this.source.sparse === true),
    }));
    const known = [...declaredShape(settings, current).columns, ...this.shape.columns, ...lent];
    const isKnown = (name: string): boolean => wantedKey.includes(name) || known.some((each) => each.name === name);
    const bound = bindColumns(typed, {
      declared,
      existing: this.shape.columns,
      names: wantedKey,
    }).filter(({ name, sourceIndex }) => isKnown(name) || !(describesChange(name) || columns[sourceIndex]?.awaitsType));
    const key = wantedKey.map((name) => bound[requireColumn({ label, columns: bound }, name, "key column")]?.name);
    return { bound, key: key as string[] };
  }

  private bind(columns: ChangeColumn[]): Binding {
    const { label, table, settings, rules, current } = this.job;
    const { bound, key } = this.storedOf(columns);
    if (settings.history) refuseHistoryNames(label, bound);
    const absent = declaredShape(settings, current).columns.filter(({ name }) => findColumn(bound, name) < 0);
    for (const { name } of this.source.sparse ? [] : absent) {
      if (findColumn(this.shape.columns, name) < 0) requireColumn({ label, columns: bound }, name, "declared column");
    }
    const large = columns.filter(({ hasLargeArrays }) => hasLargeArrays);
    const used = bound.map(({ name, type }) => ({
      name,
      type,
      inUse: true,
      hashedWith: rules.hashKeyOf(name),
      hasLargeArrays: findColumn(large, rules.sourceName(name)) >= 0 || undefined,
    }));
    const before = this.shape;
    const after = evolve(table, { ...before, key }, { key, columns: [...used, ...absent] });
    // A new array of columns starts a new file.
    if (sameShape(before, after)) before.columns.splice(0, before.columns.length, ...after.columns);
    this.shape = { key, columns: sameShape(before, after) ? before.columns : after.columns };
    this.keyPlaces = key.map((name) => this.shape.columns.findIndex((column) => column.name === name));
    for (const column of bound) this.supplied.set(column.name, column);

    const mapped = this.shape.columns.map(({ name, type }): MappedColumn => {
      const from = bound.find((column) => column.name === name);
      return {
        name,
        type,
        from: from ? { sourceIndex: from.sourceIndex } : { constant: null },
        isKey: key.includes(name),
      };
    });
    const { sap } = this;
    const mapper = new Mapper({ label, spelling: this.source.spelling ?? {}, sap, columns: mapped }, this.replaced);
    this.binding = { columns, withOperations: operationReader(label, columns, sap), mapper };
    return this.binding;
  }

  private refuseChanges(batch: Batch): void {
    const row = batch.operations?.findIndex((each) => each === OPERATIONS.update || each === OPERATIONS.delete) ?? -1;
    if (row < 0) return;
    const operation = batch.operations?.[row] === OPERATIONS.update ? "update" : "delete";
    const reason = `is marked as ${operation}, which Fabric ignores in a table without a key`;
    throw rowRefused(this.job.label, locate(batch, row), new UnfitValue(reason, "Give --key (key)."));
  }

  private refuseMissingKey(batch: Batch): void {
    const refuse = (row: number, reason: string): void => {
      if (row >= 0) throw rowRefused(this.job.label, locate(batch, row), new UnfitValue(reason, KEY_REMEDY));
    };
    const key = this.keyOf(batch);
    for (const [index, vector] of key.entries()) {
      refuse(vector.firstNull(), `is empty in ${excerpt(this.shape.key[index] as string)}, and a key cannot be`);
    }
    // In SAP, in messages and in a database a blank key is a real one.
    if (this.sap || this.source.sparse || this.source.hasOwnKey) return;
    refuse(findBlankKey(key), "has a blank key");
  }

  private filled({ name, type }: MirroredColumn, vector: Vector, batch: Batch): Vector {
    if (vector.firstNull() < 0) return vector;
    const builder = new VectorBuilder(type);
    for (let row = 0; row < vector.length; row++) {
      if (!vector.isNull(row)) builder.addRow(vector, row);
      else if (batch.operations?.[row] === OPERATIONS.delete) builder.addCell(filler(type));
      else {
        const problem = `${this.job.label}, ${locate(batch, row)}: ${excerpt(name)} is NULL, and another tool made it a required column of ${this.job.table}.`;
        throw new FabdestError("VALUE_INVALID", problem, "Give it a value, or rebuild the table with --rebuild.");
      }
    }
    return builder.vector();
  }
}
