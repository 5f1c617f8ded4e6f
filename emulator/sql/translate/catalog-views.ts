/** INFORMATION_SCHEMA and sys, as relations built from the catalog. */
import type { Column, Constraint, SchemaObject } from "../catalog.js";
import { foldName } from "../collation.js";
import type { SqlDatabase } from "../contract.js";
import type { ObjectName } from "../parse/ast.js";
import {
  asDecimal,
  bit,
  familyOf,
  int,
  isText,
  legacyDatetime,
  scaleOf,
  sysname,
  type Type,
  typeName,
} from "../types.js";
import { accessViews } from "./access-views.js";
import { type Columns, type Contents, view } from "./catalog-relation.js";
import type { Relation, Translation } from "./scope.js";
import { fixedBytes } from "./text-functions.js";

export const systemTypeIds = new Map([
  ["uniqueidentifier", 36],
  ["date", 40],
  ["time", 41],
  ["datetime2", 42],
  ["tinyint", 48],
  ["smallint", 52],
  ["int", 56],
  ["real", 59],
  ["float", 62],
  ["bit", 104],
  ["decimal", 106],
  ["numeric", 108],
  ["bigint", 127],
  ["varbinary", 165],
  ["varchar", 167],
  ["char", 175],
  ["nvarchar", 231],
]);

const objectCodes = { table: "U", view: "V", function: "IF", policy: "SP" };
const constraintCodes = { "PRIMARY KEY": "PK", UNIQUE: "UQ", "FOREIGN KEY": "F" };
const objectDescriptions: Record<string, string> = {
  U: "USER_TABLE",
  V: "VIEW",
  IF: "SQL_INLINE_TABLE_VALUED_FUNCTION",
  SP: "SECURITY_POLICY",
  PK: "PRIMARY_KEY_CONSTRAINT",
  UQ: "UNIQUE_CONSTRAINT",
  F: "FOREIGN_KEY_CONSTRAINT",
};

interface NamedObject {
  id: number;
  name: string;
  type: string;
  table: SchemaObject;
}

export function objectsOf(tables: SchemaObject[]): NamedObject[] {
  return tables.flatMap((table) => [
    { id: table.id, name: table.name, type: objectCodes[table.kind], table },
    ...table.constraints.map(({ id, name, type }) => ({ id, name, type: constraintCodes[type], table })),
  ]);
}

function precisionOf(type: Type): number | null {
  if (familyOf(type) === "float") return type.name === "real" ? 24 : 53;
  return ["integer", "decimal"].includes(familyOf(type)) ? asDecimal(type).precision : null;
}

function declaredLength(type: Type): number | null {
  if (!("length" in type)) return null;
  return type.length === "max" ? -1 : type.length;
}

function columnsOf(tables: SchemaObject[]): { table: SchemaObject; column: Column; position: number }[] {
  return tables.flatMap((table) => table.columns.map((column, index) => ({ table, column, position: index + 1 })));
}

function pinnedTables({ objects: tables, pinnedTable, database: { collation } }: Contents): SchemaObject[] {
  if (pinnedTable === undefined) return tables;
  return tables.filter(({ name }) => foldName(name, collation) === foldName(pinnedTable, collation));
}

interface Key {
  table: SchemaObject;
  constraint: Constraint;
  indexId: number;
}

function keysOf(tables: SchemaObject[]): Key[] {
  return tables.flatMap((table) =>
    table.constraints.map((constraint, index) => ({ table, constraint, indexId: index + 2 })),
  );
}

function keyColumnsOf(keys: Key[]): (Key & { columnId: number; position: number })[] {
  return keys.flatMap((key) =>
    key.constraint.columnIds.map((columnId, index) => ({ ...key, columnId, position: index + 1 })),
  );
}

function indexesOf(tables: SchemaObject[]): Key[] {
  return keysOf(tables).filter(({ constraint }) => constraint.type !== "FOREIGN KEY");
}

function tableNames({ database }: Contents): Columns<{ table: SchemaObject }> {
  return {
    TABLE_CATALOG: [sysname, () => database.name],
    TABLE_SCHEMA: [sysname, ({ table }) => table.schema],
    TABLE_NAME: [sysname, ({ table }) => table.name],
  };
}

function constraintNames(contents: Contents): Columns<Key> {
  return {
    CONSTRAINT_CATALOG: [sysname, () => contents.database.name],
    CONSTRAINT_SCHEMA: [sysname, ({ table }) => table.schema],
    CONSTRAINT_NAME: [sysname, ({ constraint }) => constraint.name],
    ...tableNames(contents),
  };
}

function objectsView(contents: Contents, types: string[]): Relation {
  const moment = (ms: number): string => new Date(ms).toISOString().slice(0, -1);
  const objects = objectsOf(contents.objects).filter(({ type }) => types.includes(type));
  return view(contents, objects, {
    name: [sysname, ({ name }) => name],
    object_id: [int, ({ id }) => id],
    schema_id: [int, ({ table }) => contents.catalog.schema(contents.database, table.schema)?.id ?? null],
    parent_object_id: [int, ({ id, table }) => (id === table.id ? 0 : table.id)],
    type: [{ name: "char", length: 2 }, ({ type }) => type.padEnd(2)],
    type_desc: [sysname, ({ type }) => objectDescriptions[type] ?? null],
    create_date: [legacyDatetime, ({ table }) => moment(table.createdAtMs)],
    modify_date: [legacyDatetime, ({ table }) => moment(table.modifiedAtMs)],
    is_ms_shipped: [bit, () => false],
  });
}

const views: Record<string, (contents: Contents) => Relation> = {
  ...accessViews,
  "INFORMATION_SCHEMA.SCHEMATA": (contents) =>
    view(contents, contents.catalog.schemas(contents.database), {
      CATALOG_NAME: [sysname, () => contents.database.name],
      SCHEMA_NAME: [sysname, ({ name }) => name],
      SCHEMA_OWNER: [sysname, () => "dbo"],
    }),
  "INFORMATION_SCHEMA.TABLES": (contents) =>
    view(
      contents,
      contents.objects.filter(({ kind }) => kind === "table" || kind === "view").map((table) => ({ table })),
      {
        ...tableNames(contents),
        TABLE_TYPE: [sysname, ({ table }) => (table.kind === "view" ? "VIEW" : "BASE TABLE")],
      },
    ),
  "INFORMATION_SCHEMA.COLUMNS": (contents) =>
    view(contents, columnsOf(pinnedTables(contents)), {
      ...tableNames(contents),
      COLUMN_NAME: [sysname, ({ column }) => column.name],
      ORDINAL_POSITION: [int, ({ position }) => position],
      COLUMN_DEFAULT: [sysname, () => null],
      IS_NULLABLE: [sysname, ({ column }) => (column.nullable ? "YES" : "NO")],
      DATA_TYPE: [sysname, ({ column }) => typeName(column.type)],
      CHARACTER_MAXIMUM_LENGTH: [int, ({ column }) => declaredLength(column.type)],
      CHARACTER_OCTET_LENGTH: [int, ({ column }) => declaredLength(column.type)],
      NUMERIC_PRECISION: [{ name: "tinyint" }, ({ column }) => precisionOf(column.type)],
      NUMERIC_SCALE: [
        int,
        ({ column: { type } }) => (["integer", "decimal"].includes(familyOf(type)) ? scaleOf(type) : null),
      ],
      DATETIME_PRECISION: [
        { name: "smallint" },
        ({ column: { type } }) => (["date", "time", "datetime2"].includes(type.name) ? scaleOf(type) : null),
      ],
      COLLATION_NAME: [sysname, ({ column }) => (isText(column.type) ? column.collation : null)],
    }),
  "INFORMATION_SCHEMA.TABLE_CONSTRAINTS": (contents) =>
    view(contents, keysOf(contents.objects), {
      ...constraintNames(contents),
      CONSTRAINT_TYPE: [sysname, ({ constraint }) => constraint.type],
    }),
  "INFORMATION_SCHEMA.KEY_COLUMN_USAGE": (contents) =>
    view(contents, keyColumnsOf(keysOf(contents.objects)), {
      ...constraintNames(contents),
      COLUMN_NAME: [sysname, ({ table, columnId }) => table.columns.find(({ id }) => id === columnId)?.name ?? null],
      ORDINAL_POSITION: [int, ({ position }) => position],
    }),
  "sys.schemas": (contents) =>
    view(contents, contents.catalog.schemas(contents.database), {
      name: [sysname, ({ name }) => name],
      schema_id: [int, ({ id }) => id],
      principal_id: [int, () => 1],
    }),
  "sys.objects": (contents) => objectsView(contents, Object.keys(objectDescriptions)),
  "sys.tables": (contents) => objectsView(contents, ["U"]),
  "sys.views": (contents) => objectsView(contents, ["V"]),
  "sys.key_constraints": (contents) => objectsView(contents, ["PK", "UQ"]),
  "sys.columns": (contents) =>
    view(contents, columnsOf(contents.objects), {
      object_id: [int, ({ table }) => table.id],
      name: [sysname, ({ column }) => column.name],
      column_id: [int, ({ column }) => column.id],
      system_type_id: [{ name: "tinyint" }, ({ column }) => systemTypeIds.get(typeName(column.type)) ?? null],
      user_type_id: [int, ({ column }) => systemTypeIds.get(typeName(column.type)) ?? null],
      max_length: [{ name: "smallint" }, ({ column }) => declaredLength(column.type) ?? fixedBytes(column.type)],
      precision: [{ name: "tinyint" }, ({ column }) => precisionOf(column.type) ?? 0],
      scale: [{ name: "tinyint" }, ({ column }) => scaleOf(column.type)],
      collation_name: [sysname, ({ column }) => (isText(column.type) ? column.collation : null)],
      is_nullable: [bit, ({ column }) => column.nullable],
      is_identity: [bit, ({ column }) => column.identity === true],
      is_computed: [bit, () => false],
    }),
  "sys.types": (contents) =>
    view(contents, [...systemTypeIds], {
      name: [sysname, ([name]) => name],
      system_type_id: [{ name: "tinyint" }, ([, id]) => id],
      user_type_id: [int, ([, id]) => id],
      is_user_defined: [bit, () => false],
    }),
  "sys.indexes": (contents) =>
    view(contents, indexesOf(contents.objects), {
      object_id: [int, ({ table }) => table.id],
      name: [sysname, ({ constraint }) => constraint.name],
      index_id: [int, ({ indexId }) => indexId],
      type: [{ name: "tinyint" }, () => 2],
      type_desc: [sysname, () => "NONCLUSTERED"],
      is_unique: [bit, () => true],
      is_primary_key: [bit, ({ constraint }) => constraint.type === "PRIMARY KEY"],
      is_unique_constraint: [bit, ({ constraint }) => constraint.type === "UNIQUE"],
    }),
  "sys.index_columns": (contents) => {
    const keyed = keyColumnsOf(indexesOf(contents.objects)).map((key) => ({ ...key, clustered: false }));
    const clustered = contents.objects.flatMap((table) =>
      table.clusterColumnIds.map((columnId, index) => ({
        table,
        indexId: 1,
        columnId,
        position: index + 1,
        clustered: true,
      })),
    );
    return view(contents, [...keyed, ...clustered], {
      object_id: [int, ({ table }) => table.id],
      index_id: [int, ({ indexId }) => indexId],
      index_column_id: [int, ({ position }) => position],
      column_id: [int, ({ columnId }) => columnId],
      key_ordinal: [{ name: "tinyint" }, (row) => (row.clustered ? 0 : row.position)],
      data_clustering_ordinal: [{ name: "tinyint" }, (row) => (row.clustered ? row.position : 0)],
    });
  },
  "sys.databases": (contents) =>
    view(contents, [contents.database], {
      name: [sysname, ({ name }) => name],
      database_id: [int, () => 5],
      create_date: [legacyDatetime, () => "2024-01-01T00:00:00"],
      collation_name: [sysname, ({ collation }) => collation],
      state_desc: [sysname, () => "ONLINE"],
    }),
};

export function catalogView(
  { schema, name }: ObjectName,
  database: SqlDatabase,
  { catalog, environment: { caller } }: Translation,
  pinnedTable?: string,
): Relation | undefined {
  const wanted = foldName(`${schema}.${name}`, database.collation);
  const build = Object.entries(views).find(([key]) => foldName(key, database.collation) === wanted)?.[1];
  return build?.({ database, catalog, caller, objects: catalog.objects(database), pinnedTable });
}
