/** Paths in a lakehouse's Files, in Azure Blob Storage or Data Lake Storage, and in S3. */
import { z } from "zod";
import { FabdestError, withoutSecrets } from "../errors.js";
import { checkedBy, secretField } from "./fields.js";

/** How a store is reached. What is left out comes from the variables that the store's own tools read. */
export const storeSchema = z.strictObject({
  /** Of a store that speaks S3, or of an Azure account under another name. Default for S3: `AWS_ENDPOINT_URL`. */
  endpoint: z
    .url({ protocol: /^https?$/ })
    .regex(/^[^@?]+$/, "Give the address alone, without credentials")
    .optional(),
  /** S3. Default: `AWS_REGION`, else the one that the bucket names. */
  region: z
    .string()
    .regex(/^[a-z0-9-]+$/, "Name a region such as eu-west-1")
    .optional(),
  /** S3. Default: `AWS_ACCESS_KEY_ID`, with `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`. */
  accessKeyId: secretField.optional(),
  secretAccessKey: secretField.optional(),
  /** Azure. Default: `AZURE_STORAGE_CONNECTION_STRING`. Without it or `sas`, the runtime signs in as itself. */
  connectionString: secretField.optional(),
  /** Azure. A shared access signature that may read and list. Default: `AZURE_STORAGE_SAS_TOKEN`. */
  sas: secretField.optional(),
});
export type StoreSettings = z.output<typeof storeSchema>;

/** `key` is the path inside the lakehouse, item, container or bucket, with no slash at its end. */
export type StorePath = { key: string } & (
  | { store: "lakehouse"; lakehouse: string }
  | { store: "oneLake"; workspace: string; item: string }
  | { store: "azure"; account: { name: string; url: string } | undefined; container: string; sas: string | undefined }
  | { store: "s3"; bucket: string }
);

const FORMS =
  "Write lakehouse://NAME/Files/PATH, https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH, " +
  "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, az://CONTAINER/PATH or s3://BUCKET/PATH.";
/** The runtime's token is sent to no other host, unless `endpoint` names it. */
const AZURE_HOST = /^([a-z0-9]+)\.(?:blob|dfs)\.(core\.(?:windows\.net|usgovcloudapi\.net|chinacloudapi\.cn))$/i;
const ONELAKE_HOST = /(^|[.-])onelake\.((dfs|blob)\.)?fabric\.microsoft\.com$/i;

/** A web address ends in its query, which holds a signature. In any other path, `?` is part of a name. */
export function splitQuery(path: string): [path: string, query: string] {
  const at = /^https?:\/\//i.test(path) ? path.indexOf("?") : -1;
  return at < 0 ? [path, ""] : [path.slice(0, at), path.slice(at)];
}

/** A path as messages show it. */
export function shownPath(path: string): string {
  return withoutSecrets(splitQuery(path)[0].replace(/(:\/\/[^:/]*:).+@/s, "$1***@"));
}

/** Undefined for a path on the runtime's own machine. */
export function parseStorePath(path: string): StorePath | undefined {
  const [address, query] = splitQuery(path);
  const [, given, authority = "", rest = ""] = /^([a-z][a-z0-9+]+):\/\/([^/]*)\/?(.*)$/is.exec(address) ?? [];
  if (given === undefined) return undefined;
  const refuse = (why: string): never => {
    throw new FabdestError("SETTINGS_INVALID", `${shownPath(path)} ${why}.`, FORMS);
  };
  const scheme = given.toLowerCase();
  const names = rest === "" ? [] : rest.replace(/\/$/, "").split("/");
  const keyOf = (parts: string[]): string =>
    parts.some((part) => /^\.{0,2}$/.test(part)) ? refuse("has an empty, `.` or `..` part") : parts.join("/");
  const inAzure = (host: string, container: string | undefined, parts: string[]): StorePath => {
    if (!container || container.includes(":")) return refuse("names no container");
    if (ONELAKE_HOST.test(host))
      return {
        store: "oneLake",
        workspace: container,
        item: parts[0] ?? refuse("names no item"),
        key: keyOf(parts.slice(1)),
      };
    const [, name, cloud] = AZURE_HOST.exec(host.toLowerCase()) ?? refuse("is not in an Azure storage account");
    const account = { name: name as string, url: `https://${name}.blob.${cloud}` };
    return { store: "azure", account, container, key: keyOf(parts), sas: query.slice(1) || undefined };
  };
  const decoded = (name: string): string => {
    try {
      return decodeURIComponent(name);
    } catch {
      return refuse("has a % that starts no escape");
    }
  };
  if (scheme === "https") {
    const [container, ...parts] = names.map(decoded);
    return inAzure(authority, container, parts);
  }
  if (/^(abfs|wasb)s?$/.test(scheme))
    return inAzure(authority.replace(/^.*@/, ""), /^(.*)@/.exec(authority)?.[1], names);
  if (!/^[\w .-]+$/.test(authority)) return refuse("is no path of a file or of a store");
  if (scheme === "az")
    return { store: "azure", account: undefined, container: authority, key: keyOf(names), sas: undefined };
  if (/^s3a?$/.test(scheme)) return { store: "s3", bucket: authority, key: keyOf(names) };
  if (scheme !== "lakehouse") return refuse("is no path of a file or of a store");
  if (names[0] !== "Files") refuse("is not below the lakehouse's Files");
  return { store: "lakehouse", lakehouse: authority, key: keyOf(names) };
}

/** What says where a file or a folder is, in the settings of a source. */
export const locationShape = {
  /**
   * Where the runtime runs, or in a store: `lakehouse://NAME/Files/…`, `abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/…`,
   * `https://ACCOUNT.blob.core.windows.net/CONTAINER/…` or `s3://BUCKET/…`.
   */
  path: checkedBy(parseStorePath).min(1),
  store: storeSchema.optional(),
};
