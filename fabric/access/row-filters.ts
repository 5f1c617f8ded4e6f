/** A row filter binds even an administrator: a merge would double the rows that it hides, and a copy would lose them. */
import { FabdestError } from "../../core/errors.js";
import { displayTableName, type TableName } from "../../core/names.js";
import { sameText } from "../control/named.js";
import { quoteTable } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";

/** No query can tell which rows it does not see, so the filter's author has to say that it hides none from us. */
const ATTESTATION = "admits fabdest";

const FILTERS = `SELECT OBJECT_SCHEMA_NAME(f.target_object_id) AS [schema], OBJECT_NAME(f.target_object_id) AS [table],
p.[name] AS [policy], f.predicate_definition AS [predicate]
FROM sys.security_predicates AS f JOIN sys.security_policies AS p ON p.object_id = f.object_id WHERE p.is_enabled = 1`;

const ATTESTED = `SELECT OBJECT_SCHEMA_NAME(object_id) AS [schema], OBJECT_NAME(object_id) AS [table]
FROM sys.sql_modules WHERE definition LIKE '%${ATTESTATION}%'`;

export type RowFilter = TableName & { policy: string };

/** Those that may hide rows from this identity. One statement, where there are none. */
export async function readRowFilters(sql: SqlRunner): Promise<RowFilter[]> {
  const filters = await sql.query<RowFilter & { predicate: string }>(FILTERS);
  const attested = filters.length > 0 ? await sql.query<TableName>(ATTESTED) : [];
  return filters.filter(({ predicate }) => !attested.some((name) => predicate.startsWith(`(${quoteTable(name)}(`)));
}

export function refuseRowFilter(filters: RowFilter[], name: TableName): void {
  const filter = filters.find(({ schema, table }) => sameText(schema, name.schema) && sameText(table, name.table));
  if (!filter) return;
  throw new FabdestError(
    "ROW_FILTER",
    `The security policy ${filter.policy} may hide rows of ${displayTableName(name)} from this identity, so the table was not changed.`,
    "Make the filter's function pass every row to the runtime and the deployer, and say so in it with the comment " +
      `/* ${ATTESTATION} */. Or filter a view in place of the table.`,
  );
}
