/** What the three kinds of object store have in common. */
import { FabdestError, printable } from "../../../core/errors.js";
import { silentLog } from "../../../core/log.js";
import { retrySchema } from "../../../core/manifest/connection.js";
import { isTransientStatus, retry } from "../../../fabric/retry.js";
import type { Access, Entry, FileState } from "../origin.js";

/** Keys are paths inside one container or bucket. Versions are ETags without their quotes. */
export interface Store {
  /** Undefined where no file has that key. */
  stat(key: string): Promise<FileState | undefined>;
  /** A folder's direct children. */
  list(key: string): AsyncIterable<Entry>;
  /** Fills the target. Gives false where the file no longer has that version. */
  read(key: string, version: string, target: Uint8Array, position: number): Promise<boolean>;
}

export const REQUEST_TIMEOUT_MS = 300_000;

export const versionOf = (etag: unknown): string => String(etag).replaceAll('"', "");
export const prefixOf = (key: string): string => (key === "" ? "" : `${key}/`);

export function retrying<T>({ context, signal }: Access, request: () => Promise<T>): Promise<T> {
  const base = context?.fabric.retryContext ?? { policy: retrySchema.parse({}), log: silentLog };
  return retry({ ...base, signal: signal ?? base.signal }, request);
}

export function storeRefusal(store: string, status: number, code: string, accessRemedy: string): FabdestError {
  const remedy = status === 401 || status === 403 ? accessRemedy : "Check the path and the store's settings.";
  const problem = `${store} answered ${`${status} ${printable(code)}`.trim()}.`;
  return new FabdestError("SOURCE_UNREADABLE", problem, remedy, { transient: isTransientStatus(status) });
}

/** A host that ignores the range answers with the whole file, whose start would be taken for the part. */
export async function readPart(
  reply: { status: number; contentRange: unknown; body: AsyncIterable<Uint8Array> },
  target: Uint8Array,
  position: number,
): Promise<void> {
  const isPart = reply.status === 206 && String(reply.contentRange).startsWith(`bytes ${position}-`);
  let filled = 0;
  for await (const chunk of reply.body) {
    if (!isPart || filled + chunk.length > target.length) {
      const problem = `The store was asked for a part of a file, and answered ${reply.status} with something else.`;
      throw new FabdestError("SOURCE_UNREADABLE", problem, "Let any proxy on the way pass ranges on.");
    }
    target.set(chunk, filled);
    filled += chunk.length;
  }
  if (filled < target.length) throw new Error("the reply broke off");
}
