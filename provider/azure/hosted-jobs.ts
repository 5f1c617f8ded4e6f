/** Refuses at preview a job that would otherwise fail only in the running container. */

import { posix } from "node:path";
import { excerpt, FabdestError } from "../../core/errors.js";
import type { JobSection } from "../../core/manifest/deployment.js";
import { isSecretProperty } from "../../core/manifest/secrets.js";
import { parseStorePath, type StoreSettings, shownPath } from "../../core/manifest/stores.js";

export interface HostFacts {
  variables: string[];
  maxReplicas: number;
  /** In the container: the share's, and those of an image with files of its own. */
  folders: string[];
  /** The names of the storage accounts that the host's identity may read. */
  storageAccounts: string[];
}

export function refuse(problem: string, remedy: string): never {
  throw new FabdestError("SETTINGS_INVALID", problem, remedy);
}

function variablesIn(holder: object): string[] {
  return Object.entries(holder).flatMap(([key, value]: [string, unknown]) => {
    if (typeof value !== "object" || value === null) return [];
    return isSecretProperty(key, holder) && "env" in value && typeof value.env === "string"
      ? [value.env]
      : variablesIn(value);
  });
}

export function checkVariables(settings: object, { variables }: HostFacts): void {
  const unset = variablesIn(settings).find((name) => !variables.includes(name));
  if (unset === undefined) return;
  const problem = `The Destination reads a secret from the variable ${unset}, which the host does not set.`;
  refuse(problem, "Give it the value as a Pulumi secret; the host keeps that in Key Vault.");
}

function remedyFor(path: string, store: StoreSettings, { folders, storageAccounts }: HostFacts): string | undefined {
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

export function checkJob(section: JobSection, name: string, settings: object, host: HostFacts): void {
  checkVariables(settings, host);
  const { kafka, source = {} } = settings as { kafka?: object; source?: { path?: unknown; store?: StoreSettings } };
  if (section === "events" && !kafka && host.maxReplicas > 1) {
    const problem = `The stream ${name} uses the disk spool, which is for one replica.`;
    refuse(problem, "Give it an EventHubsQueue's `kafka`, or leave out `maxReplicas`.");
  }
  const { path, store = {} } = source;
  if (typeof path !== "string") return;
  const remedy = remedyFor(path, store, host);
  if (remedy)
    refuse(`The job ${excerpt(name)} reads ${shownPath(path)}, which the host's container cannot reach.`, remedy);
}
