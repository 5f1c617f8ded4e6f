/**
 * What exists, in Fabric's terms. DuckDB folds the case of names and has no varchar lengths, so its tables and columns
 * have synthetic names and the real definitions live here.
 */
import { foldName } from "./collation.js";
import type { Collation, SqlDatabase } from "./contract.js";
import type { ConstraintType } from "./parse/ast.js";
import type { Type } from "./types.js";

export interface Column {
  /** Never reused within a table. */
  id: number;
  name: string;
  type: Type;
  nullable: boolean;
  collation: Collation;
  identity?: boolean;
  /** The masking function, as the catalog spells it. */
  mask?: string | undefined;
}

export interface Constraint {
  id: number;
  name: string;
  type: ConstraintType;
  columnIds: number[];
}

export interface Schema {
  kind: "schema";
  id: number;
  databaseId: string;
  name: string;
}

export interface Table {
  kind: "table";
  id: number;
  databaseId: string;
  schema: string;
  name: string;
  columns: Column[];
  lastColumnId: number;
  constraints: Constraint[];
  clusterColumnIds: number[];
  /** False only for a plain #temp table, which cannot meet a warehouse table. */
  distributed: boolean;
  createdAtMs: number;
  modifiedAtMs: number;
}

/** A view or an inline function. */
export interface Module extends Omit<Table, "kind"> {
  kind: "view" | "function";
  /** The batch that made it. */
  definition: string;
  /** Those that it reads by three-part names, also through other views. */
  databases: string[];
}

/** A row filter on one table. */
export interface Policy extends Omit<Table, "kind"> {
  kind: "policy";
  isEnabled: boolean;
  functionId: number;
  tableId: number;
  columnIds: number[];
}

export interface Principal {
  kind: "principal";
  id: number;
  databaseId: string;
  name: string;
  type: "DATABASE_ROLE" | "SQL_USER" | "EXTERNAL_USER" | "EXTERNAL_GROUP";
  /** Its object id in Entra. */
  directoryId?: string;
  /** The roles that it is a member of. */
  roleIds: number[];
}

export interface Permission {
  kind: "permission";
  id: number;
  databaseId: string;
  name: "SELECT" | "UNMASK";
  /** `REVOKE` excepts a column from the grantee's right on its table. */
  state: "GRANT" | "GRANT_WITH_GRANT_OPTION" | "DENY" | "REVOKE";
  granteeId: number;
  scope: "DATABASE" | "SCHEMA" | "OBJECT_OR_COLUMN";
  /** The schema's or the object's id, and the column's or 0. */
  majorId: number;
  minorId: number;
}

/** These share the names of a schema. */
export type SchemaObject = Table | Module | Policy;
export type Entry = Schema | SchemaObject | Principal | Permission;
export type Namespace = Pick<SqlDatabase, "id" | "collation">;

/** Each session keeps its #temp tables in a namespace whose id starts with this. */
export const temporaryPrefix = "#";

const builtInSchemas: [string, number][] = [
  ["dbo", 1],
  ["guest", 2],
  ["INFORMATION_SCHEMA", 3],
  ["sys", 4],
  ["queryinsights", 5],
];

export function isBuiltIn(schema: Schema): boolean {
  return builtInSchemas.some(([, id]) => id === schema.id);
}

export function storageName(table: Table): string {
  return `t${table.id}`;
}

export function storageColumn(column: Column): string {
  return `c${column.id}`;
}

function keyOf(database: Namespace, ...names: string[]): string {
  return JSON.stringify([database.id, ...names.map((name) => foldName(name, database.collation))]);
}

/** One transaction's view: a snapshot of committed entries, with its own changes on top. */
export class Catalog {
  /** `undefined` marks a removal. */
  readonly changes = new Map<string, Entry | undefined>();

  constructor(readonly snapshot: ReadonlyMap<string, Entry>) {}

  entries(): Map<string, Entry> {
    const entries = new Map(this.snapshot);
    for (const [key, entry] of this.changes) {
      if (entry) entries.set(key, entry);
      else entries.delete(key);
    }
    return entries;
  }

  schemas(database: Namespace): Schema[] {
    const builtIn = builtInSchemas.map(([name, id]): Schema => ({ kind: "schema", id, databaseId: database.id, name }));
    return [...builtIn, ...this.within(database).filter((entry) => entry.kind === "schema")];
  }

  tables(database: Namespace): Table[] {
    return this.within(database).filter((entry) => entry.kind === "table");
  }

  schema(database: Namespace, name: string): Schema | undefined {
    return this.schemas(database).find((schema) => keyOf(database, schema.name) === keyOf(database, name));
  }

  objects(database: Namespace): SchemaObject[] {
    return this.within(database).filter((entry) => "schema" in entry);
  }

  ofKind<Kind extends Entry["kind"]>(database: Pick<Namespace, "id">, kind: Kind): (Entry & { kind: Kind })[] {
    return this.within(database).filter((entry): entry is Entry & { kind: Kind } => entry.kind === kind);
  }

  object(database: Namespace, schema: string, name: string): SchemaObject | undefined {
    const key = keyOf(database, schema, name);
    const entry = (this.changes.has(key) ? this.changes : this.snapshot).get(key);
    return entry && "schema" in entry ? entry : undefined;
  }

  table(database: Namespace, schema: string, name: string): Table | undefined {
    const object = this.object(database, schema, name);
    return object?.kind === "table" ? object : undefined;
  }

  /** The other databases that this SQL may read through views. */
  databasesBehind(database: Namespace, sql: string): string[] {
    const reaching = this.ofKind(database, "view").filter(({ databases }) => databases.length > 0);
    return reaching
      .filter(({ name }) => sql.toLowerCase().includes(name.toLowerCase()))
      .flatMap(({ databases }) => databases);
  }

  put(database: Namespace, entry: Entry): void {
    this.changes.set(entryKey(database, entry), entry);
  }

  remove(database: Namespace, entry: Entry): void {
    this.changes.set(entryKey(database, entry), undefined);
  }

  private within({ id }: Pick<Namespace, "id">): Entry[] {
    const entries = this.changes.size > 0 ? this.entries() : this.snapshot;
    return [...entries.values()].filter(({ databaseId }) => databaseId === id);
  }
}

/** No schema has an empty name, so principals and permissions clash with no object. */
export function entryKey(database: Namespace, entry: Entry): string {
  if (entry.kind === "schema") return keyOf(database, entry.name);
  if (entry.kind === "principal") return keyOf(database, "", entry.kind, entry.name);
  if (entry.kind !== "permission") return keyOf(database, entry.schema, entry.name);
  const { kind, granteeId, name, scope, majorId, minorId } = entry;
  return keyOf(database, "", kind, [granteeId, name, scope, majorId, minorId].join());
}
