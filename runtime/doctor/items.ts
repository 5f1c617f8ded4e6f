/** Tries what the jobs do, with a table and files that are made for the purpose and then removed. */
import { vectorOf } from "../../core/batch/builder.js";
import { type Column, TEXT } from "../../core/column-types.js";
import { FabdestError, messageOf } from "../../core/errors.js";
import type { LakehouseSettings, MirroredDatabaseSettings, WarehouseSettings } from "../../core/manifest/items.js";
import { DEFAULT_SCHEMA, displayTableName, type TableName } from "../../core/names.js";
import type { FabricClient } from "../../fabric/client.js";
import { LANDING_ZONE } from "../../fabric/landing-zone/layout.js";
import type { OneLakeItem } from "../../fabric/onelake.js";
import { proveConditions } from "../../fabric/onelake-conditions.js";
import { encodeRowGroups, parquetFile } from "../../fabric/parquet/writer.js";
import { ensureTable } from "../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../fabric/sql/database.js";
import { copyInto, dropTable, quoteTable } from "../../fabric/sql/render.js";
import { isFenceTable } from "../../fabric/warehouse/fences.js";
import { LEDGER, readPositions } from "../../fabric/warehouse/ledger.js";
import { listOwnTables } from "../../fabric/warehouse/own-schema.js";
import { newStageName } from "../../fabric/warehouse/stage-names.js";
import type { RuntimeContext } from "../context.js";
import { mirrorStatus } from "../jobs/mirror/status.js";
import type { Checks } from "./findings.js";
import { checkItem, checkRegion, isBlocked, type Workspaces } from "./workspaces.js";

const COLUMNS: Column[] = [{ name: "probe", type: TEXT }];
const PROBE = "fabdest doctor: Grüße, 東京";

const probeName = (): string => `fabdest_doctor_${newStageName()}`;

/** What was never made cannot be left behind, so only after `wasMade` is a failure to remove it worth a word. */
async function tidy(checks: Checks, what: string, wasMade: boolean, removal: Promise<unknown>): Promise<void> {
  await removal.catch((error: unknown) => {
    const problem = `The doctor could not remove ${what}: ${messageOf(error)}`;
    if (wasMade) checks.note("failed", "tidying up", new FabdestError("REQUEST_FAILED", problem, "Delete it by hand."));
  });
}

/** Writes a Parquet file and reads it back. `use` gets its URL while it is there. */
async function checkOneLake(
  checks: Checks,
  files: OneLakeItem,
  path: string,
  use?: (url: string) => Promise<unknown>,
): Promise<void> {
  let wasMade = false;
  const isWritten = await checks.run("OneLake", async () => {
    const rows = encodeRowGroups(COLUMNS, [{ rowCount: 1, vectors: [vectorOf(TEXT, [PROBE])] }]);
    const bytes = await files.upload(path, parquetFile(COLUMNS, rows));
    wasMade = true;
    if ((await files.read(path))?.content.length === bytes) return "Wrote a file, and read it back.";
    throw new FabdestError("REQUEST_FAILED", "A file came back changed.", "Check any proxy on the way to OneLake.");
  });
  if (isWritten) {
    await checks.run("conditions", async () => {
      await proveConditions(files, `${path}_conditions`);
      return "A stale If-Match fails, and a ranged read gives only its range.";
    });
    await use?.(files.url(path));
  }
  await tidy(checks, `the file ${path}`, wasMade, files.remove(path));
}

function checkCopy(checks: Checks, sql: SqlDatabase, table: TableName, url: string): Promise<boolean> {
  return checks.run("COPY INTO", async () => {
    await sql.execute(copyInto(table, ["probe"], [url]));
    const [row] = await sql.query<{ probe: string }>(`SELECT probe FROM ${quoteTable(table)}`);
    if (row?.probe === PROBE) return "Loaded that file, and read its row back.";
    const remedy = "Check that the warehouse may read the staging lakehouse; `fabdest list` shows both.";
    throw new FabdestError("ROW_COUNT_MISMATCH", "COPY INTO succeeded, but the row did not arrive as sent.", remedy);
  });
}

/** Fences are made only after the ledger. With them, no load makes a new ledger, as it would forget what was loaded. */
async function checkLedger(sql: SqlDatabase): Promise<string> {
  const tables = await listOwnTables(sql);
  if (!tables.some((name) => name === LEDGER.table || isFenceTable(name))) return "The first load makes it.";
  await readPositions(sql, DEFAULT_SCHEMA, [probeName()]);
  return "It can be read.";
}

export async function checkWarehouse(
  checks: Checks,
  fabric: FabricClient,
  { item, sql: address, staging }: WarehouseSettings,
  known: Workspaces,
): Promise<void> {
  if (isBlocked(checks, "item", known, item)) return;
  if (item && known.size > 0) await checkItem(checks, fabric.rest, "warehouses", { item, sql: address });
  const sql = await fabric.sql(address);
  const isLoggedIn = await checks.run("SQL login", async () => {
    await sql.query("SELECT 1 AS one");
    return `Logged in to ${address.database} on ${address.host}.`;
  });
  if (isLoggedIn) await checks.run("ledger", () => checkLedger(sql));
  // Not in a transaction that is rolled back: open DDL would block everyone's reads of the catalog.
  const table = { schema: DEFAULT_SCHEMA, table: probeName() };
  const hasTable =
    isLoggedIn &&
    (await checks.run("create table", async () => {
      await ensureTable(sql, table, COLUMNS);
      return "Made a table.";
    }));
  if (!staging) checks.skip("COPY INTO", "It has no staging lakehouse, so syncs use INSERT and events cannot load.");
  else if (!isBlocked(checks, "OneLake", known, staging)) {
    const canCopy = (await checkRegion(checks, known, item, staging)) && hasTable;
    await checkOneLake(checks, await fabric.oneLake(staging), `Files/${table.table}.parquet`, async (url) =>
      canCopy ? checkCopy(checks, sql, table, url) : checks.skip("COPY INTO", "Mend the failures above first."),
    );
  }
  if (isLoggedIn) await tidy(checks, `the table ${displayTableName(table)}`, hasTable, sql.execute(dropTable(table)));
}

export async function checkLakehouse(
  checks: Checks,
  fabric: FabricClient,
  lakehouse: LakehouseSettings,
  known: Workspaces,
): Promise<void> {
  if (isBlocked(checks, "item", known, lakehouse.item)) return;
  if (known.size > 0 && !(await checkItem(checks, fabric.rest, "lakehouses", lakehouse))) return;
  await checkOneLake(checks, await fabric.oneLake(lakehouse.item), `Files/${probeName()}.parquet`);
}

export async function checkMirroredDatabase(
  checks: Checks,
  context: RuntimeContext,
  [name, database]: [string, MirroredDatabaseSettings],
  known: Workspaces,
): Promise<void> {
  const { fabric, manifest } = context;
  if (isBlocked(checks, "item", known, database.item)) return;
  if (known.size > 0 && !(await checkItem(checks, fabric.rest, "mirroredDatabases", database))) return;
  // Fabric ignores a name that starts with an underscore.
  await checkOneLake(checks, await fabric.oneLake(database.item), `${LANDING_ZONE}/_${probeName()}`);
  if (known.size === 0) return checks.skip("mirroring", "Only the Fabric API can tell whether it runs.");
  await checks.run("mirroring", async () => {
    const [status] = await mirrorStatus({
      ...context,
      manifest: { ...manifest, mirroredDatabases: { [name]: database } },
    });
    if (status?.problem) {
      throw new FabdestError("MIRRORING_NOT_RUNNING", `Fabric gives its state as ${status.status}.`, status.problem);
    }
    for (const { table, problem } of status?.tables ?? []) {
      if (problem) checks.note("failed", table, new FabdestError("MIRROR_NOT_APPLIED", `${table} is stuck.`, problem));
    }
    return "Running.";
  });
}
