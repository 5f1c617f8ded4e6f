/** Whether the container can reach a source's files. */
import { posix } from "node:path";
import { excerpt, FabdestError } from "../../core/errors.js";
import type { ManifestInput } from "../../core/manifest/index.js";
import { parseStorePath, type StoreSettings, shownPath } from "../../core/manifest/stores.js";

export interface Reach {
  /** In the container: the share's, and those of an image with files of its own. */
  folders: string[];
  /** The names of the storage accounts that the host's identity may read. */
  storageAccounts: string[];
}

export interface JobSource {
  job: string;
  source: object;
}

export function sourcesIn({ syncs = {}, mirrors = {} }: ManifestInput): JobSource[] {
  return [...Object.entries(syncs), ...Object.entries(mirrors)].flatMap(([job, { source }]) =>
    source ? [{ job, source }] : [],
  );
}

function remedyFor(path: string, store: StoreSettings, { folders, storageAccounts }: Reach): string | undefined {
  const inStore = parseStorePath(path);
  if (!inStore) {
    const isInside = (folder: string): boolean => `${posix.normalize(path)}/`.startsWith(posix.join(folder, "/"));
    if (folders.some(isInside)) return undefined;
    return "Put it in a store, such as lakehouse://NAME/Files/…. If your image holds it, name its folder in `imageFolders`.";
  }
  if (inStore.store === "s3" && !(store.accessKeyId && store.secretAccessKey))
    return "Give the source store.accessKeyId and store.secretAccessKey, as Pulumi secrets.";
  if (inStore.store !== "azure" || store.connectionString || store.sas) return undefined;
  if (!inStore.account) return "Name the account, as in https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH.";
  const { name } = inStore.account;
  if (storageAccounts.includes(name)) return undefined;
  return `Give the host \`storageAccounts: { ${name}: ID }\`, with the account's or the container's Azure id.`;
}

export function checkReachable({ job, source }: JobSource, reach: Reach): void {
  const { path, store = {} } = source as { path?: unknown; store?: StoreSettings };
  const remedy = typeof path === "string" ? remedyFor(path, store, reach) : undefined;
  if (remedy === undefined) return;
  const problem = `The job ${excerpt(job)} reads ${shownPath(path as string)}, which the host's container cannot reach.`;
  throw new FabdestError("SETTINGS_INVALID", problem, remedy);
}
