import { createHash } from "node:crypto";
import { MANIFEST_VERSION, type ManifestInput } from "../core/manifest/index.js";
import type { EmulatorInfo } from "../emulator/api.js";

/** The manifest of the ready destination that every emulator folder holds. */
export function localManifest({ tenantId, endpoints, ready }: EmulatorInfo): ManifestInput {
  const { workspaceId, runtime } = ready;
  const addresses = ({ id, displayName }: { id: string; displayName: string }) => ({
    item: { workspaceId, id },
    sql: { host: ready.sqlHost, database: displayName },
  });
  const lakehouse = addresses(ready.lakehouse);
  return {
    version: MANIFEST_VERSION,
    identity: { method: "secret", tenantId, clientId: runtime.clientId, clientSecret: runtime.clientSecret },
    // The folder's own secret is random, and never changes.
    hashKey: createHash("sha256").update(`hash key ${runtime.clientSecret}`).digest("hex"),
    endpoints,
    warehouses: { local: { ...addresses(ready.warehouse), staging: lakehouse.item } },
    lakehouses: { local: { ...lakehouse, hasSchemas: true } },
    mirroredDatabases: { local: addresses(ready.mirroredDatabase) },
    events: {
      events: { namespace: "events", sources: { local: { writeKey: "local" } }, schedule: { everyMinutes: 1 } },
    },
  };
}
