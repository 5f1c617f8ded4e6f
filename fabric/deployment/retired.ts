/**
 * The names that a deployment has dropped or renamed, which no job may bring back. A name is recorded before it goes,
 * so a job that finds it missing and then reads this record cannot miss it.
 */
import { FabdestError } from "../../core/errors.js";
import { displayTableName, type TableName } from "../../core/names.js";
import { sameText } from "../control/named.js";
import type { SqlDatabase } from "../sql/database.js";
import type { SqlRunner } from "../sql/session.js";
import { OwnTable } from "./own-table.js";

export interface RetiredColumn {
  name: string;
  /** Its name now, if it was renamed. */
  successor?: string | undefined;
}

export interface Retired {
  /** The table's name now, in the same schema. */
  renamedTo?: string | undefined;
  columns: RetiredColumn[];
}

/** An empty `column_name` stands for the table itself, and an empty `successor` for a drop. */
const RETIRED = new OwnTable("retired_v1", ["target_schema", "target_table", "column_name", "successor"]);

const rowsOf = ({ schema, table }: TableName): Record<"target_schema" | "target_table", string> => ({
  target_schema: schema,
  target_table: table,
});

export async function readRetired(sql: SqlRunner, table: TableName): Promise<Retired> {
  const rows = await RETIRED.select(sql, rowsOf(table));
  return {
    renamedTo: rows.find((row) => row.column_name === "")?.successor,
    columns: rows
      .filter((row) => row.column_name !== "")
      .map((row) => ({ name: row.column_name, successor: row.successor || undefined })),
  };
}

/** Of every table. */
export async function readRetiredColumns(sql: SqlRunner): Promise<{ table: TableName; column: string }[]> {
  return (await RETIRED.select(sql))
    .filter((row) => row.column_name !== "")
    .map((row) => ({ table: { schema: row.target_schema, table: row.target_table }, column: row.column_name }));
}

/** A source may spell a name in another case from one run to the next. */
export function findRetired({ columns }: Retired, name: string): RetiredColumn | undefined {
  return columns.find((column) => sameText(column.name, name));
}

/** Makes `retired` the table's whole record. A name that stays in it is never out of it in between. */
export async function writeRetired(database: SqlDatabase, table: TableName, retired: Retired): Promise<void> {
  const { renamedTo, columns } = retired;
  const names = renamedTo === undefined ? columns : [...columns, { name: "", successor: renamedTo }];
  const wanted = names.map(({ name, successor = "" }) => ({ ...rowsOf(table), column_name: name, successor }));
  const stored = await RETIRED.select(database, rowsOf(table));
  const without = (rows: typeof wanted, others: typeof wanted): typeof wanted =>
    rows.filter((row) => !others.some((it) => it.column_name === row.column_name && it.successor === row.successor));
  for (const row of without(wanted, stored)) await RETIRED.insert(database, row);
  for (const row of without(stored, wanted)) await RETIRED.remove(database, row);
}

/** For a job that is about to make the table or add to it. `declared` are the columns that its settings name. */
export function refuseRetired(table: TableName, retired: Retired, declared: string[]): void {
  const refuse = (change: string): never => {
    throw new FabdestError(
      "OUTPUTS_OUTDATED",
      `A deployment has ${change}, so these outputs or settings are older than the deployment.`,
      "Give the runtime the stack's current outputs. To use the name again, declare it in the stack.",
    );
  };
  const label = displayTableName(table);
  if (retired.renamedTo !== undefined) refuse(`renamed ${label} to ${retired.renamedTo}`);
  const column = declared.map((name) => findRetired(retired, name)).find(Boolean);
  if (column?.successor) refuse(`renamed the column ${column.name} of ${label} to ${column.successor}`);
  if (column) refuse(`dropped the column ${column.name} of ${label}`);
}
