/** A PostgreSQL table as a mirror sees it: its key, and the columns that its changes carry, each with a type. */
import type pg from "pg";
import { type Column, type ColumnType, parseColumnType, TEXT } from "../../../core/column-types.js";
import { displayTableName } from "../../../core/names.js";
import { type CatalogTable, keyIndex, type PostgresColumn } from "./catalog.js";
import { quoteName, quoteTable } from "./session.js";
import { columnTypeOf, OID } from "./types.js";

export interface CapturedColumn extends Column {
  source: PostgresColumn;
  isStated: true;
}

export interface SourceTable {
  label: string;
  catalog: CatalogTable;
  columns: CapturedColumn[];
  /** Empty for a table without one, whose rows can only be added. */
  key: string[];
  /** The columns in which an infinite date or time has been read. */
  infinite: Set<string>;
}

/** Fabric sees only text, and a limit of our own would refuse what a widened column holds. */
function mirroredType({ baseOid, baseModifier }: PostgresColumn): ColumnType {
  const type = columnTypeOf(baseOid, baseModifier);
  return type.name === "varchar" ? TEXT : type;
}

/** `types` has T-SQL types by column name, in place of PostgreSQL's own. */
export function sourceTable(catalog: CatalogTable, types: Map<string, string>): SourceTable {
  const columns = catalog.columns
    .filter(({ isGenerated }) => !isGenerated)
    .map((source): CapturedColumn => {
      const declared = types.get(source.name);
      return {
        name: source.name,
        type: declared ? parseColumnType(declared) : mirroredType(source),
        source,
        isStated: true,
      };
    });
  return {
    label: displayTableName(catalog),
    catalog,
    columns,
    key: keyIndex(catalog)?.columns ?? [],
    infinite: new Set(),
  };
}

/** The names under which a type may be declared for a column, the most exact first. */
const spellingsOf = (catalog: CatalogTable, column: string): string[] => [
  `${displayTableName(catalog)}.${column}`,
  `${catalog.table}.${column}`,
  column,
];

/** The declarations that are meant for this table, by column name. */
export function declaredTypes(catalog: CatalogTable, declared: Record<string, string>): Map<string, string> {
  return new Map(
    catalog.columns.flatMap(({ name }) => {
      const spelling = spellingsOf(catalog, name).find((each) => Object.hasOwn(declared, each));
      return spelling === undefined ? [] : [[name, declared[spelling] as string] as const];
    }),
  );
}

export function unusedDeclarations(tables: CatalogTable[], declared: Record<string, string>): string[] {
  const isFor = (table: CatalogTable, spelling: string): boolean =>
    table.columns.some(({ name }) => spellingsOf(table, name).includes(spelling));
  return Object.keys(declared).filter((spelling) => !tables.some((table) => isFor(table, spelling)));
}

/** A table that inherits from this one is a table of its own, but a partition is not. */
export function fromClause(catalog: CatalogTable): string {
  return `${catalog.kind === "p" ? "" : "ONLY "}${quoteTable(catalog)}`;
}

/** A `numeric` without limits is a decimal(38,18) if every value fits that. This names those that must be text. */
export async function unboundedColumns(
  client: pg.Client,
  catalog: CatalogTable,
  declared: Map<string, string>,
): Promise<string[]> {
  const names = catalog.columns
    .filter(({ baseOid, baseModifier, name }) => baseOid === OID.NUMERIC && baseModifier < 0 && !declared.has(name))
    .map(({ name }) => name);
  if (names.length === 0) return [];
  const tests = names.map(quoteName).map((name) => `bool_or(abs(${name}) >= 1e20 OR ${name} <> round(${name}, 18))`);
  const { rows } = await client.query({ text: `SELECT ${tests.join()} FROM ${fromClause(catalog)}`, rowMode: "array" });
  return names.filter((_, index) => rows[0]?.[index]);
}
