/** A lakehouse's SQL endpoint: a copy of each Delta table, made again when its log has changed. */

import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import type { ItemFiles } from "../mirroring/contract.js";
import type { EndpointTransaction, SqlDatabase, SqlEngine, SqlType } from "../sql/contract.js";
import { quote } from "../sql/values.js";
import { deletedPositions } from "./deletion-vectors.js";
import { type DeltaField, type DeltaSnapshot, filesToReplay, readSnapshot } from "./log.js";
import { cutText, parquetColumns, parquetRows, sqlTypeOf } from "./types.js";

export interface LakehouseEndpoint {
  refresh(database: SqlDatabase): Promise<void>;
}

interface DeltaTable {
  schema: string;
  name: string;
  folder: string;
  logFiles: string[];
  /** Changes with every commit, and when the table is made anew. */
  version: string;
}

/** What the endpoint holds of a table. It has no snapshot where the table could not be read. */
interface Copy {
  version: string;
  snapshot?: DeltaSnapshot;
}

type ShownField = DeltaField & { sqlType: SqlType };

const MAX_TEXT_BYTES = 8000;

export function createLakehouseEndpoint({ sql, files }: { sql: SqlEngine; files: ItemFiles }): LakehouseEndpoint {
  /** By lakehouse, then by folder. */
  const copies = new Map<string, Map<string, Copy>>();
  const oneAtATime = pLimit(1);

  async function refresh(database: SqlDatabase): Promise<void> {
    const tables = await findTables(files, database.id);
    const previous = copies.get(database.id);
    // If this fails half way, the next refresh must not trust what was copied before.
    copies.delete(database.id);
    const current = new Map<string, Copy>();
    for (const table of tables) {
      const copy = previous?.get(table.folder);
      current.set(table.folder, copy?.version === table.version ? copy : await update(database, table, copy));
    }
    if (!previous || [...previous.keys()].some((folder) => !current.has(folder))) {
      await sql.writeEndpoint(database, async (transaction) => {
        for (const { schema, table } of transaction.tables()) {
          const exists = tables.some((found) => found.schema === schema && found.name === table);
          if (!exists) await transaction.dropTable(schema, table);
        }
      });
    }
    copies.set(database.id, current);
  }

  async function update(database: SqlDatabase, table: DeltaTable, copy: Copy | undefined): Promise<Copy> {
    const localPath = (path: string): string => files.localPath(database.id, `${table.folder}/${path}`);
    try {
      const snapshot = await sql.writeEndpoint(database, (transaction) =>
        copyTable(transaction, table, copy?.snapshot, localPath),
      );
      return { version: table.version, snapshot };
    } catch (error) {
      // Fabric too just leaves out a table that it cannot read.
      process.emitWarning(`The SQL endpoint of ${database.name} leaves out ${table.folder}. ${String(error)}`);
      await sql.writeEndpoint(database, (transaction) => transaction.dropTable(table.schema, table.name));
      return { version: table.version };
    }
  }

  return { refresh: (database) => oneAtATime(refresh, database) };
}

/** A folder of `Tables` with a log is a table of `dbo`. One without is a schema. */
async function findTables(files: ItemFiles, itemId: string, schema?: string): Promise<DeltaTable[]> {
  const parent = schema === undefined ? "Tables" : `Tables/${schema}`;
  const tables: DeltaTable[] = [];
  for (const { name, isDirectory } of (await files.list(itemId, parent)) ?? []) {
    if (!isDirectory) continue;
    const folder = `${parent}/${name}`;
    const log = await files.list(itemId, `${folder}/_delta_log`);
    if (!log && schema === undefined) tables.push(...(await findTables(files, itemId, name)));
    const logFiles = filesToReplay(log?.map((file) => file.name) ?? []);
    const newest = log?.find((file) => file.name === logFiles.at(-1));
    if (!newest) continue;
    tables.push({ schema: schema ?? "dbo", name, folder, logFiles, version: `${newest.name} ${newest.etag}` });
  }
  return tables;
}

/** After commits that only added files, only those files are read. */
async function copyTable(
  transaction: EndpointTransaction,
  table: DeltaTable,
  previous: DeltaSnapshot | undefined,
  localPath: (path: string) => string,
): Promise<DeltaSnapshot> {
  const logFiles = table.logFiles.map((name) => localPath(`_delta_log/${name}`));
  const snapshot = await readSnapshot(transaction, logFiles);
  const fields = snapshot.fields.flatMap(shownField);
  const kept = previous && onlyGrew(previous, snapshot) ? previous.files : undefined;
  if (!kept) {
    const columns = fields.map(({ name, sqlType, nullable }) => ({ name, type: sqlType, nullable }));
    await transaction.dropTable(table.schema, table.name);
    await transaction.createTable(table.schema, table.name, columns);
  }
  const storage = transaction.storage(table.schema, table.name);
  for (const [key, { path, partitionValues, deletionVector }] of snapshot.files) {
    if (kept?.has(key)) continue;
    const rows = await selectRows(transaction, localPath(path), fields, partitionValues);
    const deleted = deletionVector ? await deletedPositions(deletionVector, localPath) : [];
    const live = deleted.length > 0 ? `WHERE position - 1 NOT IN (SELECT unnest('[${deleted}]'::BIGINT[]))` : "";
    await transaction.run(`INSERT INTO ${storage.table} (${storage.columns.join(", ")}) ${rows} ${live}`);
  }
  return snapshot;
}

function shownField(field: DeltaField): ShownField[] {
  const sqlType: SqlType | undefined =
    field.type === "string" ? { name: "varchar", length: MAX_TEXT_BYTES } : sqlTypeOf(field.type);
  return sqlType ? [{ ...field, sqlType }] : [];
}

function onlyGrew(before: DeltaSnapshot, after: DeltaSnapshot): boolean {
  return (
    before.tableId === after.tableId &&
    isDeepStrictEqual(before.fields, after.fields) &&
    [...before.files.keys()].every((key) => after.files.has(key))
  );
}

async function selectRows(
  transaction: EndpointTransaction,
  path: string,
  fields: ShownField[],
  partitionValues: Map<string, string | null>,
): Promise<string> {
  const columns = await parquetColumns(transaction, path);
  const values = fields.map((field) => {
    if (field.isPartition) {
      const text = partitionValues.get(field.physicalName);
      return text ? quote(text) : "NULL";
    }
    const index = columns.findIndex(({ name }) => name === field.physicalName);
    const column = columns[index];
    if (!column) return "NULL";
    if (!isDeepStrictEqual(sqlTypeOf(column.deltaType ?? ""), sqlTypeOf(field.type))) {
      throw new Error(`column ${field.name} is ${field.type} in the log and ${column.parquetType} in a data file`);
    }
    return field.type === "string" ? cutText(`c${index}`, MAX_TEXT_BYTES) : `c${index}`;
  });
  return `SELECT ${values.join(", ")} FROM ${parquetRows(path, columns)}`;
}
