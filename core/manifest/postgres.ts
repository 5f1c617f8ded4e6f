/** Tables of a PostgreSQL database, mirrored over one replication slot. */
import { createHash } from "node:crypto";
import { z } from "zod";
import { splitTableName } from "../names.js";
import { byColumn, checkedBy, columnTypeField, secretField } from "./fields.js";

const slotField = z.string().regex(/^[a-z0-9_]{1,63}$/, "Write up to 63 lower-case letters, digits and underscores");

export const postgresCaptureSchema = z.strictObject({
  kind: z.literal("postgres"),
  /** `postgres://user:password@host:port/database`. The user needs the REPLICATION attribute. */
  url: secretField.refine(
    (url) => typeof url !== "string" || /^\s*postgres(ql)?:\/\//.test(url),
    "Write postgres://user:password@host:port/database",
  ),
  /** Each is `SCHEMA.TABLE`, or `TABLE` in `public`. `*` matches anything, and `!` in front leaves tables out. */
  tables: z
    .array(checkedBy((entry) => splitTableName(entry.replace(/^!/, ""))))
    .refine((entries) => entries.some((entry) => !entry.startsWith("!")), "Name at least one table"),
  /** Names the replication slot and the publication. Default: from the mirror's name and the mirrored database. */
  slot: slotField.optional(),
  /** T-SQL types in place of PostgreSQL's own, by `SCHEMA.TABLE.COLUMN`, `TABLE.COLUMN` or `COLUMN`. */
  columns: byColumn(z.string(), columnTypeField).default({}),
});
export type PostgresCapture = z.output<typeof postgresCaptureSchema>;

/** A server's slots share one set of names, so the default differs for each mirror and each mirrored database. */
export function slotName({ slot }: { slot?: string | undefined }, mirror: string, mirroredDatabaseId: string): string {
  const digest = createHash("sha256").update(`${mirroredDatabaseId.toLowerCase()} ${mirror}`).digest("hex");
  const readable = mirror.toLowerCase().replace(/[^a-z0-9]+/g, "_");
  return slot ?? `fabdest_${readable.slice(0, 40)}_${digest.slice(0, 8)}`;
}

/** What removes a capture from its database. Until it is run, the slot keeps all WAL. */
export function dropSlotSql(slot: string): string {
  return `SELECT pg_drop_replication_slot('${slot}'); DROP PUBLICATION IF EXISTS "${slot}";`;
}
