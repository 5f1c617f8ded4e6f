/** The Fabric items that jobs write to. */
import { z } from "zod";

const oneLakeItem = z.strictObject({ workspaceId: z.guid(), id: z.guid() });
export type ItemAddress = z.output<typeof oneLakeItem>;

/** Errors name the host, so a whole connection string, which may hold a secret, is not taken for one. */
const hostName = z.string().regex(/^[^=;@]+$/, "Give the host name alone, without the rest of a connection string");
const sqlAddress = z.strictObject({ host: hostName, database: z.string().min(1) });
export type SqlAddress = z.output<typeof sqlAddress>;

export const warehouseSchema = z.strictObject({
  /** Absent for a user who has only an endpoint, a database and credentials. */
  item: oneLakeItem.optional(),
  sql: sqlAddress,
  /** The lakehouse that holds staged files. Without one, syncs stage by INSERT and events cannot load. */
  staging: oneLakeItem.optional(),
  maxConnections: z.int().min(1).max(64).default(16),
});
export type WarehouseSettings = z.output<typeof warehouseSchema>;

export const lakehouseSchema = z.strictObject({
  item: oneLakeItem,
  sql: sqlAddress.optional(),
  hasSchemas: z.boolean(),
});
export type LakehouseSettings = z.output<typeof lakehouseSchema>;

export const mirroredDatabaseSchema = z.strictObject({
  item: oneLakeItem,
  sql: sqlAddress.optional(),
  defaultSchema: z.string().min(1).default("dbo"),
});
export type MirroredDatabaseSettings = z.output<typeof mirroredDatabaseSchema>;
