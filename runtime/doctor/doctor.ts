import { connect, withFewRetries } from "../connect.js";
import type { RuntimeContext } from "../context.js";
import { checkDeployment } from "./deployment.js";
import { checkEach, type Finding } from "./findings.js";
import { checkIdentity } from "./identity.js";
import { checkLakehouse, checkMirroredDatabase, checkWarehouse } from "./items.js";
import { checkMachine } from "./machine.js";
import { checkWorkspaces, type Workspaces } from "./workspaces.js";

export type { Finding };

async function checkFabric(context: RuntimeContext): Promise<Finding[]> {
  const { manifest, fabric } = context;
  const { findings, isSignedIn, hasApi } = await checkIdentity(context);
  if (!isSignedIn) return findings;
  const known: Workspaces = new Map();
  const workspaces = hasApi ? await checkWorkspaces(fabric.rest, manifest, known) : [];
  const items = await Promise.all([
    checkEach("warehouse", manifest.warehouses, (checks, [, item]) => checkWarehouse(checks, fabric, item, known)),
    checkEach("lakehouse", manifest.lakehouses, (checks, [, item]) => checkLakehouse(checks, fabric, item, known)),
    checkEach("mirrored database", manifest.mirroredDatabases, (checks, entry) =>
      checkMirroredDatabase(checks, context, entry, known),
    ),
  ]);
  return [...findings, ...workspaces, ...items.flat(), ...(await checkDeployment(context))];
}

/**
 * Checks the whole chain, from sign-in to COPY INTO and mirroring, and gives every finding. It goes on after a failure
 * wherever the next check can still tell something, and removes the table and the files that it makes.
 */
export async function doctor({ manifest, stateDir, fabric }: RuntimeContext): Promise<Finding[]> {
  const runtime = connect(withFewRetries(manifest), { stateDir });
  runtime.fabric.tokens.takeFrom(fabric.tokens);
  try {
    return [...(await checkFabric(runtime)), ...(await checkMachine(runtime))];
  } finally {
    await runtime.close();
  }
}
