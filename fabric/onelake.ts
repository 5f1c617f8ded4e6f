/** The files of one Fabric item, through OneLake's DFS API. Paths start below the item: `Files/a.parquet`. */
import { Readable } from "node:stream";
import {
  type DataLakeFileClient,
  type DataLakeFileSystemClient,
  DataLakeServiceClient,
  type FileReadResponse,
  RestError,
} from "@azure/storage-file-datalake";
import { FabdestError } from "../core/errors.js";
import type { Endpoints } from "../core/manifest/connection.js";
import type { ItemAddress } from "../core/manifest/items.js";
import { ApiError, codeForStatus, hasApiCode, unreachable } from "./failures.js";
import { sdkRoute } from "./http.js";
import type { AnyIterable } from "./parquet/writer.js";
import { isTransientStatus, type RetryContext, retry, retryAfterMs } from "./retry.js";
import { Slabs } from "./slabs.js";
import type { Tokens } from "./tokens.js";

export interface FileInfo {
  bytes: number;
  /** Quoted, as conditions need it. */
  etag: string;
  isDirectory: boolean;
  modified: Date;
}

/**
 * `sourceMissing` is also what a repeat gets after a rename whose reply was lost, and `conflict` can be. A caller that
 * must know looks at the destination, or at whether its own uniquely named source is gone.
 */
export type RenameOutcome = "renamed" | "conflict" | "sourceMissing";

/** Writes are billed for each 4 MB. */
const BLOCK_BYTES = 8 * 2 ** 20;
const REQUEST_TIMEOUT_MS = 300_000;

export class OneLakeItem {
  private connected: DataLakeFileSystemClient | undefined;
  /** Those of the last upload, for the next. An idle process does not keep them. */
  private spareBlocks: WeakRef<[Slabs, Slabs]> | undefined;

  constructor(
    readonly address: ItemAddress,
    private readonly endpoints: Endpoints,
    private readonly tokens: Tokens,
    private readonly retryContext: RetryContext,
  ) {}

  /** The form that COPY INTO takes: by ids, as it refuses names. */
  url(path: string): string {
    return `${this.endpoints.oneLake}/${this.address.workspaceId}/${encodePath(this.inItem(path))}`;
  }

  /** Not atomic: a crash leaves an empty or short file. Write under a private name, then rename. Gives the size. */
  async upload(path: string, content: AnyIterable<Uint8Array>): Promise<number> {
    await this.call("Creating", path, (file, options) => file.create(options));
    let position = 0;
    const blocks = this.spareBlocks?.deref() ?? [new Slabs(), new Slabs()];
    this.spareBlocks = undefined;
    let [filling, travelling] = blocks;
    filling.empty();
    let sending: Promise<void> = Promise.resolve();
    const send = async (isLast: boolean): Promise<void> => {
      await sending;
      [filling, travelling] = [travelling, filling];
      filling.empty();
      // One block travels while the next is made. Its failure is seen at the next wait.
      sending = this.append(path, travelling, position, isLast);
      sending.catch(() => {});
      position += travelling.bytes;
    };
    try {
      for await (const piece of content) {
        if (filling.bytes >= BLOCK_BYTES && piece.length > 0) await send(false);
        filling.append(piece);
      }
      if (filling.bytes > 0) await send(true);
    } finally {
      await Promise.allSettled([sending]);
    }
    await sending;
    this.spareBlocks = new WeakRef(blocks);
    return position;
  }

  private append(path: string, block: Slabs, position: number, flush: boolean): Promise<void> {
    const [pieces, { bytes }] = [block.piecesFrom(), block];
    // Piece by piece, TLS does not keep an encrypted copy of the whole block.
    const body = pieces.length === 1 ? (pieces[0] as Buffer) : (): Readable => Readable.from(pieces);
    return this.call("Writing", path, async (file, options, attempt) => {
      const flushed = flush && attempt > 1 && (await file.getProperties(options)).contentLength === position + bytes;
      if (!flushed) await file.append(body, position, bytes, { ...options, flush });
    });
  }

  /** The whole file or a part of it, with the ETag of the version that was read. */
  read(
    path: string,
    range?: { offset: number; bytes: number },
  ): Promise<{ content: Buffer; etag: string } | undefined> {
    return unlessAbsent(
      this.call("Reading", path, async (file, options) => {
        const reply = await file.read(range?.offset, range?.bytes, options);
        if (range) checkPart(path, range.offset, reply);
        return {
          content: Buffer.concat(await (reply.readableStreamBody as Readable).toArray()),
          etag: reply.etag as string,
        };
      }),
    );
  }

  /** Fills the target, or as much of it as the file has bytes for, and gives their number. */
  readInto(path: string, target: Uint8Array, offset: number): Promise<number | undefined> {
    return unlessAbsent(
      this.call("Reading", path, async (file, options) => {
        const reply = await file.read(offset, target.length, options);
        checkPart(path, offset, reply);
        let length = 0;
        for await (const piece of reply.readableStreamBody as Readable)
          length += (piece as Buffer).copy(target, length);
        return length;
      }),
    );
  }

  stat(path: string): Promise<FileInfo | undefined> {
    return unlessAbsent(
      this.call("Looking for", path, async (file, options) => {
        const reply = await file.getProperties(options);
        const isDirectory = reply._response.headers.get("x-ms-resource-type") === "directory";
        return {
          bytes: reply.contentLength ?? 0,
          etag: reply.etag as string,
          isDirectory,
          modified: reply.lastModified as Date,
        };
      }),
    );
  }

  /** A folder's direct children, or undefined where the folder is absent. */
  list(folder: string): Promise<(FileInfo & { name: string })[] | undefined> {
    const path = this.inItem(folder);
    return unlessAbsent(
      this.call("Listing", folder, async (_, options) => {
        const entries: (FileInfo & { name: string })[] = [];
        for await (const entry of this.fileSystem.listPaths({ ...options, path, recursive: false })) {
          entries.push({
            name: (entry.name as string).slice(path.length + 1),
            bytes: entry.contentLength ?? 0,
            etag: `"${entry.etag?.replaceAll('"', "")}"`,
            isDirectory: entry.isDirectory === true,
            modified: entry.lastModified as Date,
          });
        }
        return entries;
      }),
    );
  }

  /** Leaves an existing folder, and its ETag, as it is. */
  async createFolder(path: string): Promise<void> {
    await this.call("Creating", path, (_, options) =>
      this.fileSystem.getDirectoryClient(this.inItem(path)).createIfNotExists(options),
    );
  }

  /** Atomic. It replaces only the version with the ETag `replacing`; without one the destination must be absent. */
  async rename(from: string, to: string, replacing?: string): Promise<RenameOutcome> {
    const destinationConditions = replacing === undefined ? { ifNoneMatch: "*" } : { ifMatch: replacing };
    // The SDK escapes no destination, and only this form of the call is right on every host.
    const destination = encodePath(this.inItem(to));
    try {
      await this.call("Renaming", from, (file, options) =>
        file.move(this.address.workspaceId, destination, { ...options, destinationConditions }),
      );
      return "renamed";
    } catch (error) {
      if (hasApiCode(error, "PathAlreadyExists", "ConditionNotMet")) return "conflict";
      if (hasApiCode(error, "SourcePathNotFound")) return "sourceMissing";
      throw error;
    }
  }

  /**
   * Removes a file, or with `recursive` a folder. What is already gone is no failure. With `etag` it removes only that
   * version, and gives false for any other. Tidying up after a failure turns `retries` off, so as not to wait twice.
   */
  async remove(
    path: string,
    { recursive = false, etag, retries = true }: { recursive?: boolean; etag?: string; retries?: boolean } = {},
  ): Promise<boolean> {
    const context = retries ? this.retryContext : { ...this.retryContext, policy: { retries: 0, firstDelayMs: 0 } };
    const conditions = { ifMatch: etag };
    try {
      await this.call("Deleting", path, (file, options) => file.delete(recursive, { ...options, conditions }), context);
      return true;
    } catch (error) {
      if (hasApiCode(error, "PathNotFound", "ConditionNotMet")) return error.apiCode === "PathNotFound";
      throw error;
    }
  }

  private inItem(path: string): string {
    if (path.split("/").some((part) => part === "" || part === "." || part === ".." || part.includes("\\"))) {
      throw new FabdestError(
        "SETTINGS_INVALID",
        `${JSON.stringify(path)} is not a OneLake path.`,
        "Rename the table or folder.",
      );
    }
    return `${this.address.id}/${path}`;
  }

  private get fileSystem(): DataLakeFileSystemClient {
    if (this.connected) return this.connected;
    const { oneLake, caCertificate } = this.endpoints;
    // The SDK's own retries miss 429 and 504, and would multiply ours.
    const options = { retryOptions: { maxTries: 1 }, ...sdkRoute(oneLake, caCertificate) };
    const credential = { getToken: () => this.tokens.get("oneLake") };
    this.connected = new DataLakeServiceClient(oneLake, credential, options).getFileSystemClient(
      this.address.workspaceId,
    );
    return this.connected;
  }

  private call<T>(
    action: string,
    path: string,
    work: (file: DataLakeFileClient, options: { abortSignal: AbortSignal }, attempt: number) => Promise<T>,
    context: RetryContext = this.retryContext,
  ): Promise<T> {
    const inItem = this.inItem(path);
    return retry(context, async (attempt) => {
      const ended = new AbortController();
      const timer = setTimeout(() => ended.abort(), REQUEST_TIMEOUT_MS).unref();
      try {
        return await work(this.fileSystem.getFileClient(inItem), { abortSignal: ended.signal }, attempt);
      } catch (error) {
        // A body that was refused before its end would hold its connection open.
        ended.abort();
        throw this.failure(`${action} ${path} in OneLake`, error);
      } finally {
        clearTimeout(timer);
      }
    });
  }

  private failure(request: string, cause: unknown): FabdestError {
    if (cause instanceof FabdestError) return cause;
    const response = cause instanceof RestError ? cause.response : undefined;
    if (!response || response.status < 300) return unreachable(new URL(this.endpoints.oneLake).host, cause);
    const { status, headers } = response;
    // The SDK reads files by calls of the Blob API, and a host that serves both APIs answers those in its terms.
    const apiCode = (headers.get("x-ms-error-code") ?? "").replace(/^BlobNotFound$/, "PathNotFound");
    if (status === 401) {
      this.tokens.forget();
      // The SDK's client keeps a token of its own.
      this.connected = undefined;
    }
    const code = status === 401 ? "TOKEN_EXPIRED" : codeForStatus(status, apiCode);
    // The SDK's error holds the request, token included, so it is not kept as the cause.
    return new ApiError(code, request, status, apiCode, (cause as Error).message.split("\n")[0] ?? "", {
      transient: status === 401 || isTransientStatus(status) || (status === 403 && this.tokens.identityIsNew),
      retryAfterMs: retryAfterMs(headers.get("retry-after")),
      requestId: headers.get("x-ms-request-id"),
    });
  }
}

function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

/** A host that ignores the range answers with the whole file, whose start would be taken for the part. */
function checkPart(path: string, offset: number, reply: FileReadResponse): void {
  const { status } = reply._response;
  if (status === 206 && reply.contentRange?.startsWith(`bytes ${offset}-`)) return;
  // Ending the request fails its body, which nobody reads.
  reply.readableStreamBody?.on("error", () => {});
  const problem = `OneLake was asked for a part of ${path}, and answered ${status} with something else.`;
  throw new FabdestError("REQUEST_FAILED", problem, "Let any proxy on the way pass the header x-ms-range on.");
}

/** Any other 404 means a wrong workspace or item, or a paused capacity, and proves nothing about the path. */
async function unlessAbsent<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasApiCode(error, "PathNotFound")) return undefined;
    throw error;
  }
}
