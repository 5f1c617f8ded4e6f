/** A table as the warehouse has it now, and the record of which stack manages it. */
import type { TableName } from "../../core/names.js";
import { readMasks } from "../../fabric/access/masks.js";
import { type Right, rightsOnTable } from "../../fabric/access/rights.js";
import { type CatalogColumn, readTables } from "../../fabric/sql/catalog.js";
import { quoteTable } from "../../fabric/sql/render.js";
import type { SqlRunner } from "../../fabric/sql/session.js";

export interface Key {
  kind: "PRIMARY KEY" | "UNIQUE";
  columns: string[];
}

export interface LiveTable {
  /** As it is stored. */
  name: TableName;
  columns: CatalogColumn[];
  keys: (Key & { constraint: string })[];
  clusterBy: string[];
  hasIdentity: boolean;
  /** By column. */
  masks: Map<string, string>;
  rights: Right[];
}

interface IndexRow {
  column: string;
  isIdentity: boolean;
  constraint: string | null;
  isPrimary: boolean | null;
  keyOrdinal: number | null;
  clusterOrdinal: number | null;
}

const INDEXED_COLUMNS = `SELECT c.[name] AS [column], c.is_identity AS isIdentity, i.[name] AS [constraint],
i.is_primary_key AS isPrimary, ic.key_ordinal AS keyOrdinal, ic.data_clustering_ordinal AS clusterOrdinal
FROM sys.columns AS c
LEFT JOIN sys.index_columns AS ic ON ic.object_id = c.object_id AND ic.column_id = c.column_id
LEFT JOIN sys.indexes AS i ON i.object_id = ic.object_id AND i.index_id = ic.index_id
WHERE c.object_id = OBJECT_ID(@table) ORDER BY ic.key_ordinal, ic.data_clustering_ordinal`;

export async function readLiveTable(sql: SqlRunner, name: TableName): Promise<LiveTable | undefined> {
  const [found] = await readTables(sql, name.schema, name.table);
  if (!found) return undefined;
  const rows = await sql.query<IndexRow>(INDEXED_COLUMNS, { table: quoteTable(name) });
  const keys = new Map<string, LiveTable["keys"][number]>();
  for (const { column, constraint, isPrimary, keyOrdinal } of rows) {
    if (!constraint || !keyOrdinal) continue;
    const columns = [...(keys.get(constraint)?.columns ?? []), column];
    keys.set(constraint, { constraint, kind: isPrimary ? "PRIMARY KEY" : "UNIQUE", columns });
  }
  return {
    name: { schema: name.schema, table: found[0] },
    columns: found[1],
    keys: [...keys.values()],
    clusterBy: rows.filter(({ clusterOrdinal }) => clusterOrdinal).map(({ column }) => column),
    hasIdentity: rows.some(({ isIdentity }) => isIdentity),
    masks: await readMasks(sql, name),
    rights: await rightsOnTable(sql, name),
  };
}
