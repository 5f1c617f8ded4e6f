/** Columns that a deployment has dropped or renamed, which an event must not bring back. */
import { ABSENT } from "../../../../core/events/json.js";
import { columnFinder, foldCase } from "../../../../core/events/names.js";
import { Field } from "../../../../core/events/paths.js";
import type { Row } from "../../../../core/events/row.js";
import { readRetired, readRetiredColumns } from "../../../../fabric/deployment/retired.js";
import type { CatalogColumn } from "../../../../fabric/sql/catalog.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";

/** By a column's old name: what it is now, or undefined where it was dropped. */
export type Successors = Map<string, Field | undefined>;

/** By table. Read it after the catalog, as a name is recorded before it goes. */
export async function readSuccessors(
  sql: SqlRunner,
  schema: string,
  catalog: Map<string, CatalogColumn[]>,
): Promise<Map<string, Successors>> {
  const tables = (await readRetiredColumns(sql)).flatMap(({ table }) => (table.schema === schema ? table.table : []));
  const entries = [...new Set(tables)].map(async (table): Promise<[string, Successors]> => {
    const find = columnFinder(catalog.get(table) ?? []);
    const gone = (await readRetired(sql, { schema, table })).columns.filter(({ name }) => !find(foldCase(name)));
    return [
      table,
      new Map(
        gone.map(({ name, successor }) => [foldCase(name), successor ? new Field(foldCase(successor)) : undefined]),
      ),
    ];
  });
  return new Map(await Promise.all(entries));
}

/** Lends the row with today's names. Other tables may still have the old ones, so it is put back afterwards. */
export function withSuccessors(row: Row, successors: Successors, use: () => void): void {
  const { count, discards } = row;
  const [fields, tokens] = [row.fields.slice(0, count), row.tokens.slice(0, count)];
  const filled = new Set(fields.filter((_, index) => tokens[index] !== ABSENT).map(({ name }) => name));
  row.discards = discards.filter(({ column }) => !successors.has(column) || successors.get(column));
  for (const [index, field] of fields.entries()) {
    if (tokens[index] === ABSENT || !successors.has(field.name)) continue;
    const successor = successors.get(field.name);
    if (successor && !filled.has(successor.name)) {
      row.fields[index] = successor;
      filled.add(successor.name);
      continue;
    }
    const reason = `the column ${field.name} was renamed, and another key has its new name`;
    if (successor) row.discard(successor, String(row.valueAt(index)), "name_collision", reason);
    row.tokens[index] = ABSENT;
  }
  use();
  row.fields.splice(0, count, ...fields);
  row.tokens.splice(0, count, ...tokens);
  row.discards = discards;
}
