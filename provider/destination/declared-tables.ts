/** Which jobs have their table declared by the stack. The others leave it to the runtime. */
import { hasTimestampedName, type MirrorSettings } from "../../core/manifest/mirror.js";

type Sync = Partial<Record<"on" | "item" | "table" | "key" | "audience" | "tableOptions", unknown>> & {
  columns?: object;
};

export function syncDeclaresTable(sync: Sync, all: Sync[]): boolean {
  const { on, item, table, key, columns = {}, audience, tableOptions } = sync;
  const inWarehouse = all.filter((other) => other.on !== "lakehouse");
  const isShared = inWarehouse.some((other) => other !== sync && other.table === table && other.item === item);
  const coversKey = Array.isArray(key) && key.every((column) => Object.hasOwn(columns, column));
  return on !== "lakehouse" && coversKey && !isShared && audience === undefined && tableOptions !== false;
}

/** Such a mirror has many tables, which only its database knows. */
export function capturesPostgres({ source }: { source?: unknown }): boolean {
  return (source as { kind?: unknown } | undefined)?.kind === "postgres";
}

export function mirrorDeclaresTable(
  mirror: Partial<Record<"table" | "timestampSuffix" | "tableOptions" | "source", unknown>>,
): boolean {
  if (capturesPostgres(mirror)) return false;
  const table = typeof mirror.table === "string" ? mirror.table : undefined;
  const naming = { table, timestampSuffix: mirror.timestampSuffix === true } as MirrorSettings;
  return mirror.tableOptions !== false && !hasTimestampedName(naming);
}
