/** Azure Blob Storage, and Data Lake Storage through the Blob API that it also has. */
import { BlobServiceClient, type ContainerListBlobHierarchySegmentResponse, RestError } from "@azure/storage-blob";
import { FabdestError } from "../../../core/errors.js";
import { readSecret } from "../../../core/manifest/fields.js";
import type { StorePath, StoreSettings } from "../../../core/manifest/stores.js";
import { FabricClient } from "../../../fabric/client.js";
import { unreachable } from "../../../fabric/failures.js";
import { sdkRoute } from "../../../fabric/http.js";
import type { Tokens } from "../../../fabric/tokens.js";
import type { Access, FileState } from "../origin.js";
import { prefixOf, REQUEST_TIMEOUT_MS, readPart, retrying, type Store, storeRefusal, versionOf } from "./store.js";

type AzurePath = Extract<StorePath, { store: "azure" }>;

const ACCESS_REMEDY =
  "Give the runtime's identity the role Storage Blob Data Reader on the container, or check the key or signature.";
/** The SDK's own retries would multiply ours. */
const NO_RETRIES = { retryOptions: { maxTries: 1 } };

function byConnectionString(text: string): BlobServiceClient {
  try {
    return BlobServiceClient.fromConnectionString(text, NO_RETRIES);
  } catch {
    // The SDK's message may quote it.
    const remedy = "Copy it whole from the storage account's access keys.";
    throw new FabdestError("SETTINGS_INVALID", "The storage account's connection string cannot be read.", remedy);
  }
}

const hostTokens = new WeakMap<FabricClient, Tokens>();

/** `RuntimeHost` gives its own managed identity the role, which need not be the one that signs in to Fabric. */
function storageTokens({ fabric, manifest }: NonNullable<Access["context"]>): Tokens {
  const clientId = process.env.FABDEST_STORAGE_IDENTITY;
  if (!clientId) return fabric.tokens;
  const tokens =
    hostTokens.get(fabric) ?? new FabricClient({ ...manifest, identity: { method: "managed", clientId } }).tokens;
  hostTokens.set(fabric, tokens);
  return tokens;
}

function serviceOf(
  { account, sas: sasInPath }: AzurePath,
  settings: StoreSettings,
  { context }: Access,
): BlobServiceClient {
  const { env } = process;
  const url = settings.endpoint ?? account?.url;
  const declaredSas = sasInPath ?? (settings.sas && readSecret(settings.sas, env));
  const declared = settings.connectionString && readSecret(settings.connectionString, env);
  const connectionString =
    declared ?? (declaredSas || settings.endpoint ? undefined : env.AZURE_STORAGE_CONNECTION_STRING);
  if (connectionString) {
    const service = byConnectionString(connectionString);
    if (!account || service.accountName === account.name) return service;
    // A variable that was left over from another account must not lead to that account's container of the same name.
    if (declared) {
      const problem = `The connection string is that of the account ${service.accountName}, and the path is in ${account.name}.`;
      throw new FabdestError("SETTINGS_INVALID", problem, "Correct one of them.");
    }
  }
  if (url === undefined) {
    const remedy =
      "Set AZURE_STORAGE_CONNECTION_STRING, or write https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH.";
    throw new FabdestError("SETTINGS_INVALID", "An az:// path does not say which storage account it is in.", remedy);
  }
  const ca = settings.endpoint ? context?.manifest.endpoints.caCertificate : undefined;
  const options = { ...NO_RETRIES, ...sdkRoute(url, ca) };
  const sas = declaredSas ?? env.AZURE_STORAGE_SAS_TOKEN;
  if (sas) return new BlobServiceClient(`${url}?${sas.replace(/^\?/, "")}`, undefined, options);
  const tokens = context && storageTokens(context);
  // OneLake's tokens are those of Azure Storage.
  return new BlobServiceClient(url, tokens && { getToken: () => tokens.get("oneLake") }, options);
}

const stateOf = (blob: { etag?: string; contentLength?: number; lastModified?: Date }): FileState => ({
  version: versionOf(blob.etag),
  size: blob.contentLength ?? 0,
  modifiedMs: blob.lastModified?.getTime() ?? 0,
});

/** With a hierarchical namespace, a folder is also an empty blob. */
const isFolder = ({ metadata }: { metadata?: Record<string, string> }): boolean => metadata?.hdi_isfolder === "true";

export function azureStore(path: AzurePath, settings: StoreSettings, access: Access): Store {
  const container = serviceOf(path, settings, access).getContainerClient(path.container);
  const { host } = new URL(container.url);
  /** Gives undefined for the codes that mean that there is no such file, or no such version. */
  const call = <T>(request: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T | undefined> =>
    retrying(access, () =>
      request({ abortSignal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }).catch((error: unknown) => {
        if (error instanceof FabdestError) throw error;
        const reply = error instanceof RestError ? error.response : undefined;
        if (!reply || reply.status < 300) throw unreachable(host, error);
        const code = reply.headers.get("x-ms-error-code") ?? "";
        if (code === "BlobNotFound" || reply.status === 412 || reply.status === 416) return undefined;
        throw storeRefusal(`The container ${path.container} of ${host}`, reply.status, code, ACCESS_REMEDY);
      }),
    );
  return {
    async stat(key) {
      const blob = await call((options) => container.getBlobClient(key).getProperties(options));
      return blob && !isFolder(blob) ? stateOf(blob) : undefined;
    },
    async *list(key) {
      const prefix = prefixOf(key);
      let continuationToken: string | undefined;
      do {
        const page = await call(async (options) => {
          const blobs = container.listBlobsByHierarchy("/", { ...options, prefix, includeMetadata: true });
          return (await blobs.byPage({ continuationToken }).next()).value as ContainerListBlobHierarchySegmentResponse;
        });
        for (const { name } of page?.segment.blobPrefixes ?? [])
          yield { name: name.slice(prefix.length, -1), file: undefined };
        for (const blob of page?.segment.blobItems ?? [])
          yield { name: blob.name.slice(prefix.length), file: isFolder(blob) ? undefined : stateOf(blob.properties) };
        continuationToken = page?.continuationToken;
      } while (continuationToken);
    },
    async read(key, version, target, position) {
      const isRead = await call(async (options) => {
        const asked = { ...options, conditions: { ifMatch: `"${version}"` }, maxRetryRequests: 0 };
        const reply = await container.getBlobClient(key).download(position, target.length, asked);
        const body = reply.readableStreamBody as AsyncIterable<Buffer>;
        await readPart({ status: reply._response.status, contentRange: reply.contentRange, body }, target, position);
        return versionOf(reply.etag) === version;
      });
      return isRead === true;
    },
  };
}
