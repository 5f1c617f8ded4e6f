/** What of a manifest can run on Container Apps, and how it gets there. */

import { FabdestError } from "../../core/errors.js";
import { JOB_SECTIONS } from "../../core/manifest/deployment.js";
import { parseSettings } from "../../core/manifest/fields.js";
import { type ManifestInput, manifestSchema } from "../../core/manifest/index.js";
import { packOutputs } from "../../core/manifest/packed.js";
import { sameText } from "../../fabric/control/named.js";
import { checkJob, checkVariables, type HostFacts, refuse } from "./hosted-jobs.js";

/** Key Vault's limit for one value. */
const MAX_SECRET_BYTES = 25_000;

function hostedIdentity({ identity }: ManifestInput, clientId: string): ManifestInput["identity"] {
  if (identity.method === "secret" || identity.method === "certificate") return identity;
  if (identity.method !== "managed") {
    const problem = `The sign-in method ${identity.method} cannot work on Container Apps.`;
    refuse(problem, "Give the Destination a client secret, or the host's managed identity.");
  }
  if (sameText(identity.clientId ?? clientId, clientId)) return { method: "managed", clientId };
  const problem = `The Destination signs in as the managed identity ${identity.clientId}, but the host has ${clientId}.`;
  refuse(problem, "Give both the same `identity`.");
}

/**
 * `clientId` is that of the host's managed identity. No default is filled in, as an image that is older than this
 * package would refuse a setting that it does not know.
 */
export function hostedManifest(manifest: ManifestInput, host: HostFacts & { clientId: string }): ManifestInput {
  parseSettings(manifestSchema, manifest, "the host's `manifest`");
  checkVariables(manifest.identity, host);
  for (const section of JOB_SECTIONS)
    for (const [name, settings] of Object.entries(manifest[section] ?? {})) checkJob(section, name, settings, host);
  return { ...manifest, identity: hostedIdentity(manifest, host.clientId) };
}

/** The value of FABDEST_OUTPUTS: plain JSON, which can be read in the portal, for as long as that fits. */
export function secretValue(manifest: ManifestInput): string {
  const json = JSON.stringify(manifest);
  const value = Buffer.byteLength(json) <= MAX_SECRET_BYTES ? json : packOutputs(json);
  if (Buffer.byteLength(value) <= MAX_SECRET_BYTES) return value;
  const problem = `The manifest takes ${value.length} bytes when compressed, and Key Vault holds ${MAX_SECRET_BYTES}.`;
  throw new FabdestError("LIMIT_EXCEEDED", problem, "Divide the jobs among several Destinations, each with a host.");
}
