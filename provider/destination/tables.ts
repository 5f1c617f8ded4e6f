/** The schemas and tables that a Destination's jobs write to. */
import * as pulumi from "@pulumi/pulumi";
import { parseColumnType } from "../../core/column-types.js";
import { schemaName } from "../../core/events/names.js";
import { mirrorSchema } from "../../core/manifest/mirror.js";
import { mirroredTableName } from "../../core/mirror/naming.js";
import { parseTableName } from "../../core/names.js";
import { columnsUnder, type Rules } from "../jobs/column-rules.js";
import { MirroredTable } from "../resources/mirrored-table.js";
import { Schema } from "../resources/schema.js";
import { Table } from "../resources/table.js";
import { isUnbounded } from "../tables/declaration.js";
import type { EventStreamArgs, MirrorArgs, SyncArgs } from "./arguments.js";
import { mirrorDeclaresTable, syncDeclaresTable } from "./declared-tables.js";
import type { Items } from "./items.js";
import { mistake, referred, type Scope } from "./scope.js";

type Columns = pulumi.Output<ReturnType<typeof columnsUnder>>;

function declaredColumns(
  scope: Scope,
  { omit, hash, rename, columns }: Partial<Record<keyof Rules | "columns", unknown>>,
): Columns {
  const given = scope.checked({ rules: { omit, hash, rename } as Rules, columns: columns as Record<string, string> });
  return given.apply((known) => columnsUnder(known.rules, known.columns));
}

export function declareStream(scope: Scope, items: Items, key: string, stream: EventStreamArgs): pulumi.Resource[] {
  const { item, sql, staging } = referred(items.warehouses, stream.warehouse, `events.${key}.warehouse`);
  if (!staging) throw mistake("lakehouses", "Events are staged in a lakehouse, so declare one.");
  const name = scope.checked(stream.namespace).apply(schemaName);
  const args = {
    warehouse: item ?? sql,
    name,
    allowReplace: stream.allowReplace,
    deleteOnDestroy: scope.deleteOnDestroy,
  };
  return [new Schema(`${scope.name}-events-${key}`, args, scope.options)];
}

export function declareSync(
  scope: Scope,
  items: Items,
  name: string,
  sync: SyncArgs,
  all: SyncArgs[],
): pulumi.Resource[] {
  const { item, sql } = referred(items.warehouses, sync.item, `syncs.${name}.item`);
  const { key, columns = {}, tableOptions } = sync;
  if (!syncDeclaresTable(sync, all)) {
    if (!tableOptions) return [];
    const reason = "They apply only to a sync that has a table to itself, no audience, and its key among its columns.";
    throw mistake(`syncs.${name}.tableOptions`, reason);
  }
  const declared = declaredColumns(scope, sync);
  // A column that a new rule omits keeps its values until someone says otherwise.
  const keepColumns = pulumi
    .output({
      omitted: declared.omitted,
      options: (tableOptions || {}) as Partial<Record<"keepColumns" | "dropColumns", string[]>>,
    })
    .apply(({ omitted, options }) => [
      ...(options.keepColumns ?? []),
      ...omitted.filter((name) => !options.dropColumns?.includes(name)),
    ]);
  const table = scope.checked(sync.table).apply(parseTableName);
  const primaryKey = scope
    .checked(key as string[])
    .apply((names) => (names.some((each) => isUnbounded(parseColumnType(columns[each] ?? ""))) ? [] : names));
  const args = {
    schema: table.schema,
    name: table.table,
    columns: declared.columns,
    primaryKey,
    ...tableOptions,
    keepColumns,
  };
  // The runtime makes a missing table too, so one may be there from before its columns were declared.
  const life = { warehouse: item ?? sql, adopt: true, deleteOnDestroy: scope.deleteOnDestroy };
  return [new Table(`${scope.name}-sync-${name}`, { ...args, ...life }, scope.options)];
}

export function declareMirror(scope: Scope, items: Items, name: string, mirror: MirrorArgs): pulumi.Resource[] {
  const database = referred(items.mirroredDatabases, mirror.mirroredDatabase, `mirrors.${name}.mirroredDatabase`);
  const { tableOptions, ...settings } = mirror;
  if (!mirrorDeclaresTable(mirror)) return [];
  const named = scope.checked({ settings, defaultSchema: database.defaultSchema }).apply((known) => {
    return mirroredTableName(mirrorSchema.parse(known.settings), { name, defaultSchema: known.defaultSchema });
  });
  // The source's password makes all that is derived from the settings a secret, which a table's name is not.
  const { schema, table: tableName } = pulumi.unsecret(named);
  // A table of history holds several rows for a key.
  const key = pulumi
    .output({ history: mirror.history, key: mirror.key })
    .apply((it) => (it.history ? [] : (it.key ?? [])));
  const columns = declaredColumns(scope, mirror).columns;
  const args = { mirroredDatabase: database.item, schema, name: tableName, key, columns, ...tableOptions };
  return [
    new MirroredTable(
      `${scope.name}-mirror-${name}`,
      { ...args, deleteOnDestroy: scope.deleteOnDestroy },
      scope.options,
    ),
  ];
}
