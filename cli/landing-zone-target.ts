/** The destination of `--landing-zone`: its identity comes from flags and from Azure's usual variables. */
import { FabdestError } from "../core/errors.js";
import type { Identity } from "../core/manifest/connection.js";
import { connectionOf, readEnvironment } from "../fabric/environment.js";
import type { Runtime } from "../runtime/connect.js";
import { connectLandingZone } from "../runtime/jobs/mirror/bare-url.js";
import { given } from "./arguments.js";
import type { TargetOptions } from "./target-options.js";
import { terminalLog } from "./terminal-log.js";

export interface LandingZoneOptions extends TargetOptions {
  tenantId?: string;
  clientId?: string;
  deviceCode?: boolean;
  defaultSchema?: string;
}

/** `found` is what the variables give, which for want of a credential is a tool's own sign-in. */
function identityOf({ tenantId, clientId, deviceCode }: LandingZoneOptions, found: Identity): Identity {
  if (deviceCode && tenantId && clientId) return { method: "deviceCode", tenantId, clientId };
  if (["secret", "certificate", "federated"].includes(found.method)) return found;
  const remedy = "Give --tenant-id and --client-id, and either set AZURE_CLIENT_SECRET or pass --device-code.";
  throw new FabdestError("SETTINGS_INVALID", "--landing-zone needs an identity to sign in as.", remedy);
}

export async function withLandingZone<T>(
  url: string,
  options: LandingZoneOptions,
  work: (runtime: Runtime) => Promise<T>,
): Promise<T> {
  const { tenantId, clientId, retries, retryDelayMs, defaultSchema } = options;
  const flags = given({ tenantId, clientId, retries: retries || undefined, retryDelayMs: retryDelayMs || undefined });
  const connection = connectionOf({ ...readEnvironment(), ...flags });
  const access = { url, defaultSchema, ...connection, identity: identityOf(options, connection.identity) };
  const runtime = await connectLandingZone(access, { log: terminalLog });
  return work(runtime).finally(() => runtime.close());
}
