/** The SQL of a sync. `s` is the staged source and `t` the table. */
import { parquetColumnType, sameColumnType } from "../../../../core/column-types.js";
import type { TableName } from "../../../../core/names.js";
import { cast, EXACT_COLLATION, nameList, quoteName, quoteTable } from "../../../../fabric/sql/render.js";
import { converted } from "../../../../fabric/warehouse/conversions.js";
import type { PlannedColumn, SyncPlan } from "../plan.js";

/** The staging table's column that numbers the source's rows. */
export const ORDINAL = "fabdest_ordinal";
const RANK = "fabdest_rank";
const FOUND = "fabdest_found";

export interface StagedSync {
  plan: SyncPlan;
  stage: TableName;
  rowCount: number;
  /** The columns in which the source has a NULL. */
  withNulls: Set<string>;
}

const namesOf = (columns: PlannedColumn[]): string[] => columns.map(({ name }) => name);
const sides = ({ name }: PlannedColumn): [s: string, t: string] => [`s.${quoteName(name)}`, `t.${quoteName(name)}`];

/** A staged column, as the table's type and in its collation. */
function stagedValue({ name, type, collation }: PlannedColumn): string {
  if (!sameColumnType(type, parquetColumnType(type))) return cast(quoteName(name), type);
  return collation ? `${quoteName(name)} COLLATE ${collation}` : quoteName(name);
}

/** The last row of each key, where the warehouse decides which keys are equal. */
function latestRows({ plan, stage }: StagedSync): string {
  const values = plan.columns.map((column) => {
    const [value, name] = [stagedValue(column), quoteName(column.name)];
    return value === name ? name : `${value} AS ${name}`;
  });
  const keys = plan.columns.filter(({ isKey }) => isKey).map(({ name }) => quoteName(name));
  const rank = `ROW_NUMBER() OVER (PARTITION BY ${keys.join(", ")} ORDER BY ${ORDINAL} DESC) AS ${RANK}`;
  const typed = `SELECT ${values.join(", ")}, ${ORDINAL} FROM ${quoteTable(stage)}`;
  const ranked = `SELECT *, ${rank} FROM (${typed}) AS typed`;
  return `(SELECT * FROM (${ranked}) AS ranked WHERE ${RANK} = 1) AS s`;
}

/** Only a whole-row key can hold NULL. A column in `missing` is not in the table yet, and so is NULL there. */
function sameKey({ plan, withNulls }: StagedSync, missing: PlannedColumn[] = []): string {
  const conditions = plan.columns
    .filter(({ isKey }) => isKey)
    .map((column) => {
      const [s, t] = sides(column);
      if (missing.includes(column)) return `${s} IS NULL`;
      return withNulls.has(column.name) ? `(${t} = ${s} OR (${t} IS NULL AND ${s} IS NULL))` : `${t} = ${s}`;
    });
  return conditions.join(" AND ");
}

/** A key that matches can still be spelled differently, if it is text or bytes. */
function updatedColumns({ effects, columns }: SyncPlan): PlannedColumn[] {
  return effects.matched === "update" ? columns.filter(({ isKey, type }) => !isKey || "length" in type) : [];
}

/** `<>` alone misses NULL, trailing blanks and, in a case-insensitive warehouse, letter case. */
function differs(columns: PlannedColumn[], missing: PlannedColumn[] = []): string {
  const conditions = columns.map((column) => {
    const [s, t] = sides(column);
    if (missing.includes(column)) return `${s} IS NOT NULL`;
    if (!("length" in column.type)) {
      return `${t} <> ${s} OR (${t} IS NULL AND ${s} IS NOT NULL) OR (${t} IS NOT NULL AND ${s} IS NULL)`;
    }
    const exact = column.type.name === "varbinary" ? s : `${s} COLLATE ${EXACT_COLLATION}`;
    return `${t} <> ${exact} OR COALESCE(DATALENGTH(${t}), -1) <> COALESCE(DATALENGTH(${s}), -1)`;
  });
  return conditions.length > 0 ? conditions.join("\n    OR ") : "1 = 0";
}

/** Takes the parameter `@audience`. */
function inAudience({ audience }: SyncPlan): string | undefined {
  return audience && `t.${quoteName(audience.name)} = @audience`;
}

export function countKeys(staged: StagedSync): string {
  return `SELECT COUNT_BIG(*) AS [keys] FROM ${latestRows(staged)}`;
}

/**
 * Gives one row with the fields of a `Comparison`. Fabric's MERGE reports only a total. The table does not have the
 * columns in `missing` yet, and has those in `narrow` with their old type.
 */
export function compare(staged: StagedSync, missing: PlannedColumn[] = [], narrow: PlannedColumn[] = []): string {
  const { plan } = staged;
  const table = quoteTable(plan.table);
  const updated = updatedColumns(plan);
  const read = plan.columns.filter((column) => (column.isKey || updated.includes(column)) && !missing.includes(column));
  const stored = read.map((column) => {
    const [name, from] = [quoteName(column.name), narrow.includes(column) && column.widenedFrom];
    return from ? `${converted(name, from, column.type)} AS ${name}` : name;
  });
  const found = [`1 AS ${FOUND}`, ...stored].join(", ");
  const where = plan.audience ? ` WHERE ${inAudience(plan)}` : "";
  const held = plan.effects.deletesOthers ? `(SELECT COUNT_BIG(*) FROM ${table} AS t${where})` : "0";
  return `SELECT COUNT_BIG(*) AS [keys], COUNT_BIG(NULLIF(matches, 0)) AS matchedKeys,
  COUNT_BIG(NULLIF(changes, 0)) AS changedKeys, SUM(matches) AS matchedRows, ${held} AS heldRows
FROM (SELECT COUNT_BIG(t.${FOUND}) AS matches,
  COUNT_BIG(CASE WHEN ${differs(updated, missing)} THEN t.${FOUND} END) AS changes
  FROM ${latestRows(staged)}
  LEFT JOIN (SELECT ${found} FROM ${table}) AS t ON ${sameKey(staged, missing)}
  GROUP BY s.${ORDINAL}) AS perKey`;
}

/** Every mode is one MERGE. */
export function merge(staged: StagedSync): string {
  const { plan } = staged;
  const { inserts, matched, deletesOthers } = plan.effects;
  const updated = updatedColumns(plan);
  const assignments = updated.map((column) => `${quoteName(column.name)} = ${sides(column)[0]}`);
  const inserted = namesOf(plan.columns);
  const mayInsert = inserts && !plan.columns.some(({ isIdentity }) => isIdentity);
  const clauses = [
    updated.length > 0 && `WHEN MATCHED AND (${differs(updated)})\n  THEN UPDATE SET ${assignments.join(", ")}`,
    matched === "delete" && "WHEN MATCHED THEN DELETE",
    mayInsert && `WHEN NOT MATCHED THEN INSERT (${nameList(inserted)}) VALUES (${nameList(inserted, "s")})`,
    deletesOthers && `WHEN NOT MATCHED BY SOURCE${plan.audience ? ` AND ${inAudience(plan)}` : ""} THEN DELETE`,
  ];
  return `MERGE INTO ${quoteTable(plan.table)} AS t
USING ${latestRows(staged)}
ON ${sameKey(staged)}
${clauses.filter(Boolean).join("\n")};`;
}
