/** What a Destination takes. Its jobs have the schemas that the runtime reads them with. */
import { z } from "zod";
import { retrySchema } from "../../core/manifest/connection.js";
import { eventStreamSchema } from "../../core/manifest/events.js";
import { checkedBy, type SecretSetting, secretField, tableNameField } from "../../core/manifest/fields.js";
import { mirrorSchema } from "../../core/manifest/mirror.js";
import { syncSchema } from "../../core/manifest/sync.js";
import { refuseContradictions, roleFields } from "../access/role-plan.js";
import { parseColumnName } from "../access/securables.js";
import { adoptField, idField } from "../engine/definition.js";
import type { ArgsOf, DeepInput } from "../engine/resource.js";
import { applicationSchema, certificateField } from "../resources/application.js";
import { rotationFields } from "../resources/client-secret.js";
import { maskField } from "../resources/column-mask.js";
import { roleName } from "../resources/database-role.js";
import { federationFields } from "../resources/federated-credential.js";
import { lakehouseSchema } from "../resources/lakehouse.js";
import { mirroredDatabaseSchema } from "../resources/mirrored-database.js";
import { rebuildFields } from "../resources/mirrored-table.js";
import { viewFields } from "../resources/view.js";
import { warehouseSchema } from "../resources/warehouse.js";
import { workspaceSchema } from "../resources/workspace.js";
import { sqlEndpointFields } from "../tables/connection.js";
import { evolutionFields } from "../tables/declaration.js";

const existing = {
  /** The name or id of one that exists. It is used as it is, and never changed or deleted. */
  existing: z.string().min(1),
};

const workspaceChoice = z.union(
  [workspaceSchema.omit({ deleteOnDestroy: true }), z.strictObject(existing)],
  "Give { name } for a new workspace, or { existing }",
);

const place = {
  /** A key of `workspaces`. Default: the Destination's `workspace`. */
  workspace: z.string().optional(),
};
const ownFields = { workspaceId: true, deleteOnDestroy: true } as const;
/** Default: its key. */
const name = warehouseSchema.shape.name.optional();
const ITEM_CHOICE = "Give the settings of a new item, or { existing }";

const connections = {
  /** The most SQL connections that the runtime opens to it. Default 16. */
  maxConnections: z.int().min(1).max(64).optional(),
  /** A key of `lakehouses`: where files are staged. Default: the first in its workspace, else the first. */
  staging: z.string().optional(),
};

const warehouseChoice = z.union(
  [
    warehouseSchema.omit(ownFields).extend({ name, ...place, ...connections }),
    z.strictObject({ ...existing, ...place, ...connections }),
    z.strictObject({ ...sqlEndpointFields, ...place, ...connections }),
  ],
  `${ITEM_CHOICE}, or { host, database }`,
);
const existingItem = z.strictObject({ ...existing, ...place });
const lakehouseChoice = z.union(
  [lakehouseSchema.omit(ownFields).extend({ name, ...place }), existingItem],
  ITEM_CHOICE,
);
const mirroredDatabaseChoice = z.union(
  [mirroredDatabaseSchema.omit(ownFields).extend({ name, ...place }), existingItem],
  ITEM_CHOICE,
);

const identityChoice = z.discriminatedUnion("method", [
  z.strictObject({ method: z.literal("secret"), ...rotationFields }),
  z.strictObject({
    method: z.literal("certificate"),
    /** PEM, without keys. List two while you rotate. */
    certificates: z.array(certificateField).min(1),
    /** Where the runtime finds the PEM that holds the certificate and its key. */
    certificateFile: z.string().min(1),
  }),
  z.strictObject({
    method: z.literal("federated"),
    ...federationFields,
    /** Where the runtime finds its token. Default: the file that AZURE_FEDERATED_TOKEN_FILE names. */
    tokenFile: z.string().min(1).optional(),
  }),
  z.strictObject({
    method: z.literal("managed"),
    /** The object id of an existing managed identity. No application is made. */
    principalId: idField,
    /** Needed for a user-assigned identity. */
    clientId: idField.optional(),
  }),
  z.strictObject({
    method: z.literal("deviceCode"),
    /** The object id of the person who signs in, and who gets the role. */
    userId: idField,
  }),
]);

const runtimeSchema = z.strictObject({
  /** The Entra application's name. Default: `fabdest` and the workspace's. */
  name: applicationSchema.shape.name.optional(),
  /** Use an existing application: `true` finds it by `name`, or give its client id. Default false. */
  adopt: applicationSchema.shape.adopt,
  /** How the runtime signs in. Default: by a client secret that rotates. */
  identity: identityChoice.optional(),
  /** Default `Contributor`, which is the least that can load data. */
  role: z
    .enum(["Contributor", "Member", "Admin"], "The runtime needs the role Contributor; with less it cannot write")
    .default("Contributor"),
  /** Replace another role that the identity holds already. Default false: that is refused. */
  adoptRole: adoptField,
  /** The name or id of a security group that the runtime's service principal joins. */
  group: z.string().min(1).optional(),
  /** Also admit `group` in the tenant setting for Fabric's API. It takes a Fabric administrator. Default false. */
  admitGroup: z.boolean().default(false),
  /** How the runtime retries. Default: 7 times in about 140 seconds. */
  retry: retrySchema.optional(),
});

const streamChoice = eventStreamSchema.safeExtend({
  /** Allow another namespace or warehouse, although the tables so far stay behind. Default false. */
  allowReplace: z.boolean().optional(),
});

const syncChoice = syncSchema.safeExtend({
  /**
   * A warehouse sync without an audience, whose `columns` cover its key, declares its table. These are that table's
   * options; `false` leaves the table to the runtime.
   */
  tableOptions: z.union([z.literal(false), z.strictObject(evolutionFields)]).optional(),
});

const mirrorChoice = mirrorSchema.safeExtend({
  /** The options of the mirrored table that is declared for it; `false` leaves the table to the runtime. */
  tableOptions: z.union([z.literal(false), z.strictObject(rebuildFields)]).optional(),
});

const inWarehouse = {
  /** A key of `warehouses`. Needed only where there are several. */
  warehouse: z.string().optional(),
};
const viewChoice = z.strictObject({ ...viewFields, ...inWarehouse });
const maskChoice = z.strictObject({ mask: maskField, ...inWarehouse });
const roleChoice = z
  .strictObject({
    ...roleFields,
    ...inWarehouse,
    /** Manage the role of this name if it exists already, and revoke what is not declared. Default false: refused. */
    adopt: adoptField,
  })
  .superRefine(refuseContradictions);

const byName = <Schema extends z.ZodType>(schema: Schema): z.ZodOptional<z.ZodRecord<z.ZodString, Schema>> =>
  z.record(z.string(), schema).optional();

export const destinationSchema = z.strictObject({
  workspace: workspaceChoice,
  workspaces: byName(workspaceChoice),
  warehouses: byName(warehouseChoice),
  lakehouses: byName(lakehouseChoice),
  mirroredDatabases: byName(mirroredDatabaseChoice),
  events: byName(streamChoice),
  syncs: byName(syncChoice),
  mirrors: byName(mirrorChoice),
  views: z.record(tableNameField, viewChoice).optional(),
  masks: z.record(checkedBy(parseColumnName), z.union([maskField, maskChoice])).optional(),
  roles: z.record(roleName, roleChoice).optional(),
  hashKey: secretField
    .refine((key) => typeof key !== "string" || key.length >= 16, "Give at least 16 random characters")
    .optional(),
  allowNewHashKey: z.boolean().optional(),
  runtime: runtimeSchema.optional(),
  deleteOnDestroy: z.boolean().optional(),
});

export type WorkspaceChoice = ArgsOf<typeof workspaceChoice>;
export type WarehouseChoice = ArgsOf<typeof warehouseChoice, "workspace" | "staging">;
export type LakehouseChoice = ArgsOf<typeof lakehouseChoice, "workspace">;
export type MirroredDatabaseChoice = ArgsOf<typeof mirroredDatabaseChoice, "workspace">;
export type EventStreamArgs = ArgsOf<typeof streamChoice, "warehouse">;
export type SyncArgs = ArgsOf<typeof syncChoice, "on" | "item" | "key" | "columns" | "tableOptions">;
export type MirrorArgs = ArgsOf<typeof mirrorChoice, "mirroredDatabase" | "timestampSuffix" | "tableOptions">;
export type ViewChoice = ArgsOf<typeof viewChoice, "warehouse">;
export type MaskChoice = string | ArgsOf<typeof maskChoice, "warehouse">;
export type RoleChoice = ArgsOf<typeof roleChoice, "warehouse">;
export type RuntimeArgs = Omit<ArgsOf<typeof runtimeSchema, "admitGroup">, "identity" | "retry"> & {
  /** How the runtime signs in. Default: by a client secret that rotates. */
  identity?: ArgsOf<typeof identityChoice, "method">;
  /** How the runtime retries. Default: 7 times in about 140 seconds. */
  retry?: DeepInput<z.input<typeof retrySchema>>;
};

export interface DestinationArgs {
  /** Holds every item that names no other. */
  workspace: WorkspaceChoice;
  /** More workspaces, by the keys that items refer to. */
  workspaces?: Record<string, WorkspaceChoice>;
  /** Default: a new one named `warehouse`, if a job needs it. */
  warehouses?: Record<string, WarehouseChoice>;
  /** Default: a new one named `lakehouse`, if a job or a warehouse needs it. */
  lakehouses?: Record<string, LakehouseChoice>;
  /** Default: a new one named `mirror`, if there are mirrors. */
  mirroredDatabases?: Record<string, MirroredDatabaseChoice>;
  /** Event streams, by name. */
  events?: Record<string, EventStreamArgs>;
  /** Syncs of rows into tables, by name. */
  syncs?: Record<string, SyncArgs>;
  /** Mirrored tables, by name. */
  mirrors?: Record<string, MirrorArgs>;
  /** Views, by `SCHEMA.NAME`. */
  views?: Record<string, ViewChoice>;
  /** Masking functions, such as `"email()"`, by `SCHEMA.TABLE.COLUMN`. */
  masks?: Record<string, MaskChoice>;
  /** Database roles and their rights, by name. */
  roles?: Record<string, RoleChoice>;
  /** For hashed columns and the list of erased users. Default: a random one, which the stack makes once. */
  hashKey?: DeepInput<SecretSetting>;
  /** Allow another hash key, although no new hash will equal a stored one. Default false. */
  allowNewHashKey?: boolean;
  /** Who the runtime is. */
  runtime?: RuntimeArgs;
  /** Delete the workspaces, items and tables that it manages, with their data, when they go. Default false. */
  deleteOnDestroy?: boolean;
}
