/** A new `omit` or `hash` covers only what is loaded from then on. This says what is stored already, and how to clear it. */
import { FabdestError } from "../../core/errors.js";
import { schemaName } from "../../core/events/names.js";
import { type JobSection, jobNameIn } from "../../core/manifest/deployment.js";
import { mirrorSchema } from "../../core/manifest/mirror.js";
import { mirroredTableName } from "../../core/mirror/naming.js";
import { displayTableName, parseTableName, type TableName } from "../../core/names.js";
import { type ItemKind, sqlHostOf } from "../../fabric/control/items.js";
import type { RecordPlace } from "../../fabric/deployment/job-changes.js";
import type { SqlDatabase } from "../../fabric/sql/database.js";
import { quoteName, quoteTable } from "../../fabric/sql/render.js";
import { tell } from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { holdsUnknown, type Properties, pickKeys } from "../engine/inputs.js";
import { cachedItem } from "../resources/item-cache.js";
import { findWarehouse, type WarehouseReference } from "../tables/connection.js";
import { actionsOf, eventActionsOf, type Rules } from "./column-rules.js";

type Job = Properties & Rules & { job: string; recordIn: RecordPlace; inWarehouse?: WarehouseReference | undefined };

interface Storage {
  database: SqlDatabase;
  /** What is left out means any. */
  tables: Partial<TableName>;
}

const COLUMNS = `SELECT c.TABLE_SCHEMA AS [schema], c.TABLE_NAME AS [table], c.COLUMN_NAME AS [column], c.DATA_TYPE AS [type]
FROM INFORMATION_SCHEMA.COLUMNS AS c JOIN INFORMATION_SCHEMA.TABLES AS t
ON t.TABLE_SCHEMA = c.TABLE_SCHEMA AND t.TABLE_NAME = c.TABLE_NAME WHERE t.TABLE_TYPE = 'BASE TABLE' ORDER BY 1, 2, 3`;
type ColumnRow = TableName & { column: string; type: string };

async function storageOf(section: JobSection, job: Job, deployer: Deployer): Promise<Storage | undefined> {
  const { inWarehouse, recordIn } = job;
  if (inWarehouse) {
    const database = await findWarehouse(inWarehouse, deployer);
    const tables =
      section === "events" ? { schema: schemaName(String(job.namespace)) } : parseTableName(String(job.table));
    return database && { database, tables };
  }
  if ("warehouse" in recordIn) return undefined;
  const [kind, address] =
    "lakehouse" in recordIn ? ["lakehouses", recordIn.lakehouse] : ["mirroredDatabases", recordIn.mirroredDatabase];
  const item = await cachedItem(deployer.fabric.rest, kind as ItemKind, address);
  if (!item) return undefined;
  const database = await deployer.fabric.sql({ host: sqlHostOf(item) ?? "", database: item.displayName });
  if (section === "syncs") return { database, tables: parseTableName(String(job.table)) };
  const mirror = mirrorSchema.parse(pickKeys(job, Object.keys(mirrorSchema.shape)));
  const naming = {
    name: jobNameIn(section, job.job),
    defaultSchema: item.properties?.defaultSchema ?? undefined,
  };
  return { database, tables: mirror.source?.kind === "postgres" ? {} : mirroredTableName(mirror, naming) };
}

function remedyFor(section: JobSection, job: Job, { column, ...table }: ColumnRow, unhashed: string): string {
  if (section === "mirrors") return "Rebuild the table with `fabdest mirror --rebuild`.";
  if (!job.inWarehouse) return "Delete the table in the lakehouse, and sync it again.";
  return `Clear them with: UPDATE ${quoteTable(table)} SET ${quoteName(column)} = NULL WHERE ${unhashed};`;
}

async function findStored(section: JobSection, news: Job, olds: Rules, deployer: Deployer): Promise<string[]> {
  const storage = await storageOf(section, news, deployer);
  if (!storage) return [];
  const rulesOf = section === "events" ? eventActionsOf : actionsOf;
  const [before, after] = [rulesOf(olds), rulesOf(news)];
  const found: string[] = [];
  for (const row of await storage.database.query<ColumnRow>(COLUMNS)) {
    const { schema = row.schema, table = row.table } = storage.tables;
    const action = after(row.column);
    if (schema !== row.schema || table !== row.table || action === "keep" || action === before(row.column)) continue;
    const name = quoteName(row.column);
    const condition =
      action === "hash" && row.type.endsWith("char") ? `LEN(${name}) NOT IN (0, 64)` : `${name} IS NOT NULL`;
    const [held] = await storage.database.query<{ count: string }>(
      `SELECT COUNT_BIG(*) AS [count] FROM ${quoteTable(row)} WHERE ${condition}`,
    );
    if (Number(held?.count) === 0) continue;
    found.push(
      `${displayTableName(row)} already stores ${held?.count} values of ${row.column}. ${remedyFor(section, news, row, condition)}`,
    );
  }
  return found;
}

export async function tellStoredValues(
  section: JobSection,
  news: Job,
  olds: Rules | undefined,
  deployer: Deployer,
): Promise<void> {
  if (olds && news.maskIp === true && !(olds as Properties).maskIp) {
    tell(
      `warning: ${news.job} starts to cut IP addresses. Those that are stored stay whole until you set their columns, such as context_ip and context_request_ip, to NULL.`,
    );
  }
  const added = (["omit", "hash"] as const).flatMap((rule) =>
    holdsUnknown(news[rule])
      ? []
      : (news[rule] ?? []).filter((name) => !olds?.[rule]?.includes(name)).map((name) => `${rule} ${name}`),
  );
  if (added.length === 0 || (!olds && holdsUnknown(news))) return;
  const unread = [
    "Its tables could not be read, and keep what they hold until you clear those columns or load them again.",
  ];
  const found = holdsUnknown(news)
    ? unread
    : await findStored(section, news, olds ?? {}, deployer).catch((error: unknown) => {
        if (error instanceof FabdestError) return olds ? unread : [];
        throw error;
      });
  // A stream's values also lie where no column's name shows them.
  if (found.length === 0 && !(olds && section === "events")) return;
  const elsewhere =
    section === "events"
      ? "The columns of an object's keys, discards, rejected events, kept files and Fabric's"
      : "Fabric's";
  tell(
    `warning: ${news.job} starts to ${added.join(", ")}, which changes nothing that is stored. ${elsewhere} history of the tables may hold such values too.`,
  );
  for (const text of found) tell(`warning: ${text}`);
}
