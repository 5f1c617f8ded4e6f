/** What syncs know of a table and its catalog cannot say: which columns they made, which hold hashes, and which names the audience. */
import { INSTANT, parseColumnType, TEXT } from "../../../../core/column-types.js";
import type { TableName } from "../../../../core/names.js";
import { ensureTable, readTableId } from "../../../../fabric/sql/catalog.js";
import { hasSqlNumber, NO_SUCH_OBJECT } from "../../../../fabric/sql/errors.js";
import { quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { OWN_SCHEMA } from "../../../../fabric/warehouse/own-schema.js";
import type { TypeOrigin } from "../plan.js";

export interface Notes {
  audienceColumn?: string | undefined;
  hashed: string[];
  origins: [column: string, origin: TypeOrigin][];
}

/** Insert-only: a later row adds to the earlier ones. The format's version is in the name. */
const NOTES: TableName = { schema: OWN_SCHEMA, table: "sync_notes_v1" };
const COLUMNS = [
  { name: "table_name", type: parseColumnType("varchar(2000)") },
  { name: "table_id", type: parseColumnType("int") },
  { name: "notes", type: TEXT },
  { name: "noted_at", type: INSTANT },
];

/**
 * Notes follow the table's id, so through a rename. A table that was made anew, as by a rebuild, keeps only the
 * audience column of its name: whoever made it has chosen its types.
 */
export async function readNotes(sql: SqlRunner, table: TableName): Promise<Notes> {
  const id = await readTableId(sql, table);
  const rows = await sql
    .query<{ table_id: number; notes: string }>(
      `SELECT table_id, notes FROM ${quoteTable(NOTES)} WHERE table_name = @table OR table_id = @id ORDER BY noted_at`,
      { table: quoteTable(table), id: String(id) },
    )
    .catch((error: unknown) => {
      if (hasSqlNumber(error, NO_SUCH_OBJECT)) return [];
      throw error;
    });
  const parse = (some: typeof rows): Notes[] => some.map(({ notes }) => JSON.parse(notes) as Notes);
  const own = parse(rows.filter(({ table_id }) => table_id === id));
  const { audienceColumn } = (own.length > 0 ? own : parse(rows)).at(-1) ?? {};
  return {
    audienceColumn,
    hashed: own.flatMap(({ hashed }) => hashed),
    origins: own.flatMap(({ origins }) => origins),
  };
}

/** `hashed` and `origins` need only what is new, but `audienceColumn` is always given where there is one. */
export async function addNotes(sql: SqlRunner, table: TableName, notes: Notes): Promise<void> {
  await ensureTable(sql, NOTES, COLUMNS);
  const id = await readTableId(sql, table);
  await sql.execute(`INSERT INTO ${quoteTable(NOTES)} VALUES (@table, @id, @notes, SYSUTCDATETIME())`, {
    table: quoteTable(table),
    id: String(id),
    notes: JSON.stringify(notes),
  });
}
