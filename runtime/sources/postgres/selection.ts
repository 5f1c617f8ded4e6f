/** Which tables a list of names and patterns means. */
import { excerpt, FabdestError } from "../../../core/errors.js";
import { patternOf } from "../../../core/glob.js";
import { displayTableName, splitTableName, type TableName } from "../../../core/names.js";
import type { ListedTable } from "./catalog.js";

export interface Selected {
  tables: ListedTable[];
  /** The OIDs of those that an entry with `!` means. */
  leftOut: Set<number>;
  /** The entries that mean no table. */
  unmatched: { name: string; error: FabdestError }[];
}

export function noSuchTable(name: string): FabdestError {
  return new FabdestError(
    "SETTINGS_INVALID",
    `PostgreSQL has no table ${excerpt(name)}.`,
    "Correct the name. A view cannot be mirrored.",
  );
}

function tablesMeant(all: ListedTable[], { schema, table }: TableName): ListedTable[] {
  const exact = all.filter((each) => each.schema === schema && each.table === table);
  if (exact.length > 0) return exact;
  const [schemas, tables] = [patternOf(schema), patternOf(table)];
  const isPattern = /[*?]/.test(schema + table);
  // A partition's rows come with its table.
  return all.filter((each) => schemas.test(each.schema) && tables.test(each.table) && !(isPattern && each.isPartition));
}

/** An entry that starts with `!` leaves tables out. */
export function selectTables(all: ListedTable[], entries: string[]): Selected {
  const nameIn = (entry: string): TableName => splitTableName(entry.replace(/^!/, ""), "public");
  const isExclusion = (entry: string): boolean => entry.startsWith("!");
  const leftOut = new Set(
    entries.filter(isExclusion).flatMap((entry) => tablesMeant(all, nameIn(entry)).map(({ oid }) => oid)),
  );
  const found = entries
    .filter((entry) => !isExclusion(entry))
    .map((entry) => ({ name: displayTableName(nameIn(entry)), tables: tablesMeant(all, nameIn(entry)) }));
  return {
    tables: [...new Set(found.flatMap(({ tables }) => tables))].filter(({ oid }) => !leftOut.has(oid)),
    leftOut,
    unmatched: found
      .filter(({ tables }) => tables.length === 0)
      .map(({ name }) => ({ name, error: noSuchTable(name) })),
  };
}
