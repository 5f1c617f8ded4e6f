import { FabdestError } from "../core/errors.js";
import { pick } from "../core/manifest/index.js";
import type { SqlAddress } from "../core/manifest/items.js";
import { checkOnlyReads } from "../core/select-text.js";
import type { ExactValue } from "../fabric/sql/exact-values.js";
import type { RuntimeContext } from "./context.js";

export interface QueryTarget {
  /** Default `warehouse`. */
  on?: "warehouse" | "lakehouse" | "mirror" | undefined;
  /** Its name in the manifest, where there are several. */
  item?: string | undefined;
}

export type QueryRow = Record<string, ExactValue>;

export function addressOf(
  { manifest }: Pick<RuntimeContext, "manifest">,
  { on = "warehouse", item }: QueryTarget,
): SqlAddress {
  const items = { warehouse: manifest.warehouses, lakehouse: manifest.lakehouses, mirror: manifest.mirroredDatabases };
  const [name, { sql }] = pick<{ sql?: SqlAddress }>(items[on], item, on === "mirror" ? "mirrored database" : on);
  if (sql) return sql;
  throw new FabdestError("SETTINGS_INVALID", `The manifest has no SQL endpoint for ${name}.`, "Use a stack's outputs.");
}

/** Columns without a name, or with the same name, must not hide each other. */
function distinctNames(names: string[]): string[] {
  const taken = new Set<string>();
  return names.map((name, index) => {
    let unique = name || `column${index + 1}`;
    while (taken.has(unique)) unique += `_${index + 1}`;
    taken.add(unique);
    return unique;
  });
}

/** Runs a SELECT and hands on each row as it arrives. It is rolled back too, in case it did more than read. */
export async function streamQuery(
  context: RuntimeContext,
  sql: string,
  target: QueryTarget,
  onRow: (row: QueryRow, columns: string[]) => void,
): Promise<{ columns: string[]; rowCount: number }> {
  checkOnlyReads(sql);
  const database = await context.fabric.sql(addressOf(context, target));
  let columns: string[] = [];
  let rowCount = 0;
  await database.withSession(async (session) => {
    if (rowCount > 0) {
      throw new FabdestError("UNREACHABLE", `The result broke off after ${rowCount} rows.`, "Run the query again.");
    }
    await session.execute("BEGIN TRANSACTION");
    try {
      await session.run(
        sql,
        undefined,
        (values) => {
          rowCount++;
          onRow(Object.fromEntries(columns.map((name, index) => [name, values[index] ?? null])), columns);
        },
        (described) => {
          columns = distinctNames(described);
        },
      );
    } finally {
      await session.rollBack();
    }
  });
  return { columns, rowCount };
}

/** `bigint` and `decimal` come as exact strings, dates as `YYYY-MM-DD` and instants as ISO 8601 in UTC. */
export async function query(context: RuntimeContext, sql: string, target: QueryTarget = {}): Promise<QueryRow[]> {
  const rows: QueryRow[] = [];
  await streamQuery(context, sql, target, (row) => rows.push(row));
  return rows;
}
