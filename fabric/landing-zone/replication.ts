/** What Fabric itself says of a mirrored database and its tables. */
import type { ItemAddress } from "../../core/manifest/items.js";
import type { TableName } from "../../core/names.js";
import { hasApiCode } from "../failures.js";
import type { JsonApi } from "../json-api.js";
import { listAll, outcomeOf } from "../rest.js";

export interface ReplicatedTable {
  sourceSchemaName?: string | null;
  sourceTableName: string;
  status: string;
  error?: { errorCode?: string; message?: string } | null;
  metrics?: { processedRows?: number; lastSyncDateTime?: string } | null;
}

export interface Replication {
  /** `Running`, `Paused`, `Stopped` and so on. */
  status: string;
  /** Empty unless it is running. */
  tables: ReplicatedTable[];
}

export function mirroredDatabasePath({ workspaceId, id }: ItemAddress): string {
  return `/workspaces/${workspaceId}/mirroredDatabases/${id}`;
}

export async function readReplication(rest: JsonApi, item: ItemAddress): Promise<Replication> {
  const path = mirroredDatabasePath(item);
  const { status } = (await rest.send<{ status: string }>({ method: "POST", path: `${path}/getMirroringStatus` })).body;
  if (status !== "Running") return { status, tables: [] };
  try {
    return { status, tables: await listAll<ReplicatedTable>(rest, `${path}/getTablesMirroringStatus`, "POST") };
  } catch (error) {
    // A running database has been seen to answer so.
    if (hasApiCode(error, "EntityNotFound")) return { status, tables: [] };
    throw error;
  }
}

/** The SQL endpoint otherwise lags what Fabric has applied, by up to minutes. */
export async function refreshSqlEndpoint(rest: JsonApi, item: ItemAddress): Promise<void> {
  const { properties } = await rest.get<{ properties?: { sqlEndpointProperties?: { id?: string } } }>(
    mirroredDatabasePath(item),
  );
  const path = `/workspaces/${item.workspaceId}/sqlEndpoints/${properties?.sqlEndpointProperties?.id}/refreshMetadata`;
  await outcomeOf(rest, await rest.send({ method: "POST", path, body: {} }));
}

export function findReplicated(
  { tables }: Replication,
  { schema, table }: TableName,
  defaultSchema: string,
): ReplicatedTable | undefined {
  return tables.find((each) => each.sourceTableName === table && (each.sourceSchemaName || defaultSchema) === schema);
}
