/** The manifest is the stack output `destination`: all that the runtime knows. */
import { z } from "zod";
import { excerpt, FabdestError } from "../errors.js";
import { endpointsSchema, identitySchema, retrySchema } from "./connection.js";
import { deploymentSchema } from "./deployment.js";
import { eventStreamSchema } from "./events.js";
import { parseSettings, secretField } from "./fields.js";
import { lakehouseSchema, mirroredDatabaseSchema, warehouseSchema } from "./items.js";
import { refuseSharedTopics } from "./kafka.js";
import { mirrorConflicts, mirrorSchema } from "./mirror.js";
import { syncSchema } from "./sync.js";

export const MANIFEST_VERSION = 1;

export const manifestSchema = z.strictObject({
  version: z.literal(MANIFEST_VERSION),
  deployment: deploymentSchema.optional(),
  identity: identitySchema,
  /** For hashed columns and the list of erased users. With another one, no hash would equal those that are stored. */
  hashKey: secretField.optional(),
  endpoints: endpointsSchema.prefault({}),
  retry: retrySchema.prefault({}),
  warehouses: z.record(z.string(), warehouseSchema).default({}),
  lakehouses: z.record(z.string(), lakehouseSchema).default({}),
  mirroredDatabases: z.record(z.string(), mirroredDatabaseSchema).default({}),
  events: z.record(z.string(), eventStreamSchema).superRefine(refuseSharedTopics).default({}),
  syncs: z.record(z.string(), syncSchema).default({}),
  mirrors: z.record(z.string(), mirrorSchema).default({}),
});
export type Manifest = z.output<typeof manifestSchema>;
export type ManifestInput = z.input<typeof manifestSchema>;

const EXPORT_REMEDY = "Export them with `pulumi stack output --json --show-secrets`.";

/** Takes a stack's outputs, or the `destination` output alone. */
export function parseManifest(outputs: unknown): Manifest {
  const manifest = (outputs as { destination?: unknown } | null)?.destination ?? outputs;
  if (JSON.stringify(manifest)?.includes('"[secret]"')) {
    throw new FabdestError("OUTPUTS_INVALID", "The outputs hold [secret] in place of their values.", EXPORT_REMEDY);
  }
  const version = (manifest as { version?: unknown } | null | undefined)?.version;
  if (typeof version !== "number") {
    const remedy = `Make the program export its Destination's manifest as \`destination\`. ${EXPORT_REMEDY}`;
    throw new FabdestError("OUTPUTS_INVALID", "The outputs hold no `destination`.", remedy);
  }
  if (version > MANIFEST_VERSION) {
    const problem = `The manifest has version ${version}, and this runtime reads up to ${MANIFEST_VERSION}.`;
    throw new FabdestError(
      "OUTPUTS_INVALID",
      problem,
      "Upgrade fabric-destination to the version that the stack uses.",
    );
  }
  const parsed = parseSettings(manifestSchema, manifest, "the manifest");
  const [conflict] = mirrorConflicts(parsed.mirrors, parsed.mirroredDatabases);
  if (!conflict) return parsed;
  throw new FabdestError("SETTINGS_INVALID", `mirrors.${conflict.name}: ${conflict.message}.`, "Correct the manifest.");
}

/** The entry of that name or, without a name, the only one. */
export function pick<T>(entries: Record<string, T>, name: string | undefined, kind: string): [name: string, entry: T] {
  const all = Object.entries(entries);
  const found = name === undefined ? all : all.filter(([key]) => key === name);
  if (found[0] && found.length === 1) return found[0];
  const problem =
    found.length > 1
      ? `The manifest has more than one ${kind}.`
      : `The manifest has no ${kind}${name === undefined ? "" : ` named ${excerpt(name)}`}.`;
  const remedy =
    all.length > 0 ? `Name one of: ${Object.keys(entries).join(", ")}.` : "Declare one in the Destination.";
  throw new FabdestError("SETTINGS_INVALID", problem, remedy);
}

/** The workspaces that hold its items. There are none where it has only a SQL endpoint. */
export function workspaceIds({ warehouses, lakehouses, mirroredDatabases }: Manifest): string[] {
  const items = [
    ...Object.values(warehouses).flatMap(({ item, staging }) => [item, staging]),
    ...[...Object.values(lakehouses), ...Object.values(mirroredDatabases)].map(({ item }) => item),
  ];
  return [...new Set(items.flatMap((item) => item?.workspaceId ?? []))];
}
