/** Whether a mirrored table can follow what has happened to its source. PostgreSQL's log has no DDL, so the catalog tells. */
import { isDeepStrictEqual } from "node:util";
import { excerpt } from "../../../../core/errors.js";
import type { Relation } from "../../../sources/postgres/catalog.js";
import type { SentColumn } from "../../../sources/postgres/pgoutput.js";
import type { SourceTable } from "../../../sources/postgres/table.js";
import { OID } from "../../../sources/postgres/types.js";

export interface ColumnVersion {
  number: number;
  name: string;
  typeOid: number;
  modifier: number;
  labels?: number[];
  /** The T-SQL type, where it is not PostgreSQL's own. */
  type?: string;
  /** That type was found from the values, so each load finds it anew. */
  isFound?: true;
  /** What the column rules make of it. */
  action?: "omit" | "hash";
  storedAs?: string;
  isUser?: true;
}

/** A source table as its mirror last saw it. It is stored, with the meanings of `CatalogTable`. */
export interface TableVersion {
  oid: number;
  publishedAs: string | null;
  key: string[];
  columns: ColumnVersion[];
  columnCount: number;
  columnsStamp: string;
  /** Each part that holds rows, by OID. */
  leaves: Record<string, { file: number; attachedBy: string | null }>;
}

type Typed = Pick<ColumnVersion, "typeOid" | "modifier">;

/** Text whose length grows keeps its values. Any change that alters them rewrites the table, which shows by its file. */
function holdsSameValues(before: Typed, now: Typed): boolean {
  const isText = ({ typeOid }: Typed): boolean => typeOid === OID.TEXT || typeOid === OID.VARCHAR;
  return (isText(before) && isText(now)) || (before.typeOid === now.typeOid && before.modifier === now.modifier);
}

function columnDrift(before: ColumnVersion, now: ColumnVersion | undefined): string | undefined {
  const column = `its column ${excerpt(before.name)}`;
  if (!now) return `${column} was dropped`;
  if (now.name !== before.name) return `${column} was renamed`;
  if (now.action !== before.action || now.storedAs !== before.storedAs) return `${column} has another rule`;
  if (!holdsSameValues(before, now) || now.type !== before.type) return `${column} has another type`;
  return before.labels?.some((label) => !now.labels?.includes(label)) ? `a label of ${column} was renamed` : undefined;
}

function addedColumnsDrift(before: TableVersion, { catalog, columns }: SourceTable): string | undefined {
  const added = columns.filter(({ source }) => !before.columns.some(({ number }) => number === source.number));
  const filled = added.find(({ source }) => source.hasDefaultInOldRows || source.number <= before.columnCount);
  if (filled) return `its new column ${excerpt(filled.name)} has values in old rows`;
  const kept = catalog.columns.filter(({ number }) => number > before.columnCount);
  return kept.length < catalog.columnCount - before.columnCount ? "a column was added and dropped" : undefined;
}

export function newPartitions(before: TableVersion, { catalog }: SourceTable): Relation[] {
  return catalog.leaves.filter(({ oid }) => !before.leaves[oid]);
}

function storageDrift(before: TableVersion, now: TableVersion, table: SourceTable): string | undefined {
  if (table.catalog.kind !== "p") {
    // VACUUM FULL changes the file and no value, and a TRUNCATE is in the log.
    const isRewritten = !isDeepStrictEqual(before.leaves, now.leaves) && before.columnsStamp !== now.columnsStamp;
    return isRewritten ? "it was rewritten" : undefined;
  }
  const isSame = Object.entries(before.leaves).every(([oid, leaf]) => isDeepStrictEqual(leaf, now.leaves[oid]));
  // A file is named after its table until it is replaced.
  const added = newPartitions(before, table);
  if (!isSame || added.some(({ oid, file }) => oid !== file)) return "a partition was truncated, rewritten or detached";
  return added.length > 0 && now.key.length === 0 ? "it has a new partition, and no key" : undefined;
}

/** Why only a new load is right, if it is. */
export function driftBetween(before: TableVersion, now: TableVersion, table: SourceTable): string | undefined {
  if (before.oid !== now.oid) return "it was replaced by another table of its name";
  if (before.publishedAs !== now.publishedAs) return "its publication was altered";
  const byNumber = new Map(now.columns.map((column) => [column.number, column]));
  return (
    before.columns.map((column) => columnDrift(column, byNumber.get(column.number))).find(Boolean) ??
    (isDeepStrictEqual(before.key, now.key) ? undefined : "its key changed") ??
    addedColumnsDrift(before, table) ??
    storageDrift(before, now, table)
  );
}

/** Why changes with these columns cannot be applied, if they cannot. They may lack the columns that were added last. */
export function driftInLog(sent: SentColumn[], { columns, key, catalog }: SourceTable): string | undefined {
  const fits = sent.every((column, index) => {
    const now = columns[index]?.source;
    return now?.name === column.name && holdsSameValues(column, now);
  });
  if (!fits) return "its columns were different for a while";
  // A partitioned table's changes have the identity of their partition.
  const hasKey = key.every((name) =>
    sent.some((each) => each.name === name && (each.isInIdentity || catalog.kind === "p")),
  );
  return hasKey ? undefined : "its replica identity was different for a while";
}
