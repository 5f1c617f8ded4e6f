import type { RuntimeContext } from "./context.js";
import type { RetainedWal } from "./jobs/mirror/postgres/checks.js";

export type { RetainedWal };

/** PostgreSQL's client is loaded only where a mirror needs it. */
export async function readSlots(context: RuntimeContext, signal?: AbortSignal): Promise<RetainedWal[]> {
  if (!Object.values(context.manifest.mirrors).some(({ source }) => source?.kind === "postgres")) return [];
  return (await import("./jobs/mirror/postgres/checks.js")).retainedWal(context, signal);
}
