import { shown } from "../access/masks.js";
import type { Table } from "../catalog.js";
import { SqlError, type SqlTenant, type SqlValue } from "../contract.js";
import type { Transaction, WriteKind } from "../store.js";
import { isItem, type Location, type Relation, type Translation } from "../translate/scope.js";
import { cast, fromDuck } from "../values.js";

/** What one statement runs with. */
export interface Context {
  transaction: Transaction;
  translation: Translation;
  tenant: SqlTenant;
  principalId: string;
}

export function requirePermission(
  { translation }: Context,
  { database }: Pick<Location, "database">,
  permission: string,
  object: string,
): void {
  // Only the namespace of #temp tables has no workspace.
  if (!isItem(database) || translation.environment.caller.standingIn(database) === "control") return;
  throw new SqlError(
    229,
    `The ${permission} permission was denied on the object '${object}', database '${database.name}'.`,
    14,
  );
}

export function isReadOnly({ database }: Pick<Location, "database">): boolean {
  return database.kind === "lakehouse" || database.kind === "mirroredDatabase";
}

/** Checks that the statement may write to the table, and notes the write for the commit to judge. */
export function beginWrite(context: Context, target: Location & { table: Table }, verb: string, kind: WriteKind): void {
  if (isReadOnly(target)) {
    throw new SqlError(
      24559,
      "Data Manipulation Language (DML) statements are not supported for this table type in this version of SQL Server.",
    );
  }
  requirePermission(context, target, verb, target.table.name);
  context.transaction.recordWrite(target.database, target.table, kind);
}

export async function readRows({ transaction, translation }: Context, relation: Relation): Promise<SqlValue[][]> {
  const { sql, fields } = translation.bind(relation);
  const result = await transaction.run(
    `SELECT ${fields.map((field) => cast(shown(field).sql, field.type)).join(", ")} FROM ${sql}`,
  );
  return (await result.getRows()).map((row) => row.map(fromDuck));
}
