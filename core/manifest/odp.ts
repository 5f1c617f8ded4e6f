/** An SAP ODP source, read over OData. */
import { z } from "zod";
import { byColumn, secretField } from "./fields.js";
import { fileFormatSchema } from "./sources.js";

function isServiceRoot(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname, username, password, search } = new URL(text);
  const staysOnThisMachine = protocol === "http:" && ["localhost", "127.0.0.1", "[::1]"].includes(hostname);
  return (protocol === "https:" || staysOnThisMachine) && username + password + search === "";
}

const filterValue = z.union([z.string(), z.number()]);
const range = z
  .strictObject({ from: filterValue.optional(), to: filterValue.optional() })
  .refine(({ from, to }) => from !== undefined || to !== undefined, "Give from, to or both");

export const odpSourceSchema = z.strictObject({
  kind: z.literal("odp"),
  /** The service's root: `https://HOST:PORT/sap/opu/odata/sap/SERVICE_SRV`. The password goes to no other host. */
  url: z
    .string()
    .refine(isServiceRoot, "Give the service's root as an https URL, without a user name, a password or a query"),
  /** Such as `FactsOfZORDERS`. Default: the only set of rows that the service has. */
  entitySet: z.string().min(1).optional(),
  /** `sap-client`. Default: the system's own default. */
  client: z
    .string()
    .regex(/^\d{3}$/, 'Write the client as three digits, such as "100"')
    .optional(),
  /** SAP keeps one subscription for each service and user, so no other consumer may read this service as this user. */
  user: z.string().min(1),
  password: secretField,
  /** `delta` subscribes, loads everything once and then reads changes. `full` reads everything on each run. */
  updateMode: z.enum(["delta", "full"]).default("delta"),
  /** The columns to read, beside the key. Default: all. */
  columns: z.array(z.string().min(1)).min(1).optional(),
  /**
   * Only rows whose columns each have this value, one of these, or one from `from` to `to`:
   * `{ BUKRS: ["1000", "2000"], ERDAT: { from: "2024-01-01" } }`.
   */
  filter: byColumn(z.string(), z.union([filterValue, z.array(filterValue).min(1).max(100), range])).default({}),
  cutFractions: fileFormatSchema.shape.cutFractions,
  /** Requests that all mirrors together may have open to this system at once. Default 4. */
  maxRequests: z.int().min(1).max(100).default(4),
  /** Rows in a page. Default 15,000. */
  pageSize: z.int().min(1).max(100_000).default(15_000),
  /**
   * Where SAP no longer holds the changes since the last run. `stop` (default) fails until the table is rebuilt.
   * `reload` upserts a full load, so rows that were deleted meanwhile stay. `rebuild` replaces the table.
   */
  onExpiredToken: z.enum(["stop", "reload", "rebuild"]).default("stop"),
  /** How long SAP may take over one page. Default 900. */
  timeoutSeconds: z.number().positive().default(900),
  /** PEM, for a system whose certificate a private authority signed. */
  caCertificate: z.string().optional(),
});
export type OdpSource = z.output<typeof odpSourceSchema>;
