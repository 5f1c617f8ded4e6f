/** A model is a query whose rows a sync reads. */
import { z } from "zod";
import { FabdestError } from "../errors.js";
import { asCommonTable } from "../select-text.js";
import { checkedBy, type SecretSetting, secretField } from "./fields.js";

export interface SqlServerAddress {
  host: string;
  port: number;
  database: string;
  /** Empty where the runtime signs in as itself. */
  user: string;
  password: string;
  instanceName: string | undefined;
  caFile: string | undefined;
  trustServerCertificate: boolean;
}

const URL_OPTIONS = ["instanceName", "caFile", "trustServerCertificate"];

/** Its messages quote no part of the URL, as a misplaced password could be any of them. */
export function parseSqlServerUrl(text: string): SqlServerAddress {
  const refuse = (): never => {
    const remedy =
      "Write sqlserver://user:password@host:port/database, and percent-encode / ? # % and @ in the password. " +
      `After a ? it takes ${URL_OPTIONS.join(", ")}.`;
    throw new FabdestError("SETTINGS_INVALID", "The SQL Server URL is malformed.", remedy);
  };
  if (!/^(?:sqlserver|mssql):\/\/[^/?#]+\/[^/?#@;]+(?:\?[^@#]*)?$/.test(text.trim())) refuse();
  try {
    const { hostname, port, pathname, username, password, searchParams } = new URL(text.trim());
    if (/[;=]/.test(hostname) || [...searchParams.keys()].some((name) => !URL_OPTIONS.includes(name))) refuse();
    return {
      host: hostname.replace(/^\[|\]$/g, ""),
      port: Number(port || 1433),
      database: decodeURIComponent(pathname.slice(1)),
      user: decodeURIComponent(username),
      password: decodeURIComponent(password),
      instanceName: searchParams.get("instanceName") ?? undefined,
      caFile: searchParams.get("caFile") ?? undefined,
      trustServerCertificate: searchParams.get("trustServerCertificate") === "true",
    };
  } catch {
    return refuse();
  }
}

/** A check of the whole source, as `url` must stay the `secretField` by which it is known to be a secret. */
function urlCheck(check: (url: string) => unknown): (source: { url: SecretSetting }, context: z.RefinementCtx) => void {
  return ({ url }, context) => {
    const [issue] = typeof url === "string" ? (checkedBy(check).safeParse(url).error?.issues ?? []) : [];
    if (issue) context.addIssue({ code: "custom", path: ["url"], message: issue.message });
  };
}

function checkPostgresScheme(url: string): void {
  if (/^\s*postgres(ql)?:\/\//.test(url)) return;
  throw new FabdestError("SETTINGS_INVALID", "The PostgreSQL URL is malformed.", "Start it with postgres://.");
}

const modelShape = {
  /** A column of the query that grows whenever a row changes. Each run then reads on from where the last one got. */
  cursor: z.string().min(1).optional(),
  /** How long after it got its cursor's value a row may still become visible. Default 600. */
  lookbackSeconds: z.number().min(0).max(1e9).optional(),
  /** Cuts off digits of a second that a column has no room for, and counts them. Without it, they are refused. */
  cutFractions: z.boolean().optional(),
};

/** One SELECT. */
const selectField = checkedBy((query) => asCommonTable(query, "model"));

const postgresModelSchema = z
  .strictObject({
    kind: z.literal("postgres"),
    /** `postgres://user:password@host/database?sslmode=verify-full`, as a Pulumi secret or `{ env: "NAME" }`. */
    url: secretField,
    /** One SELECT. It runs in a read-only transaction. */
    query: z.string().min(1),
    ...modelShape,
  })
  .superRefine(urlCheck(checkPostgresScheme));
export type PostgresModel = z.output<typeof postgresModelSchema>;

const sqlServerModelSchema = z
  .strictObject({
    kind: z.literal("sqlserver"),
    /** `sqlserver://user:password@host/database`, as a Pulumi secret or `{ env: "NAME" }`. */
    url: secretField,
    query: selectField,
    ...modelShape,
  })
  .superRefine(urlCheck(parseSqlServerUrl));
export type SqlServerModel = z.output<typeof sqlServerModelSchema>;

const fabricModelSchema = z.strictObject({
  kind: z.literal("fabric"),
  /** The kind of item that runs the query. Default `warehouse`. */
  on: z.enum(["warehouse", "lakehouse", "mirror"]).optional(),
  /** A key of the manifest's `warehouses`, `lakehouses` or `mirroredDatabases`. Needed only where there are several. */
  item: z.string().optional(),
  query: selectField,
  ...modelShape,
});
export type FabricModel = z.output<typeof fabricModelSchema>;

export const modelSchemas = [postgresModelSchema, sqlServerModelSchema, fabricModelSchema] as const;
export const modelSchema = z.discriminatedUnion("kind", modelSchemas);
export type ModelSource = z.output<typeof modelSchema>;

export function isModel(source: { kind: string }): source is ModelSource {
  return modelSchemas.some(({ shape }) => shape.kind.value === source.kind);
}
