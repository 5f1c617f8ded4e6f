import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { displayBytes } from "../core/display.js";
import { excerpt, FabdestError } from "../core/errors.js";
import type { RuntimeContext } from "./context.js";
import { ifMissing } from "./jobs/events/spool/segments.js";
import { Spool } from "./jobs/events/spool/spool.js";

/** Throws where events wait for a stream that was renamed or removed: no job would notice them. */
export async function refuseStrandedEvents({ manifest, stateDir }: RuntimeContext): Promise<void> {
  const root = join(stateDir, "spool");
  const found: string[] = [];
  for (const entry of (await readdir(root, { withFileTypes: true }).catch(ifMissing)) ?? []) {
    const name = entry.name.replace(/%([\da-f]{1,5})%/g, (_, code: string) =>
      String.fromCodePoint(Number.parseInt(code, 16)),
    );
    if (!entry.isDirectory() || Object.hasOwn(manifest.events, name)) continue;
    const { bytes } = await new Spool(join(root, entry.name), 0).backlog();
    if (bytes > 0) found.push(`${displayBytes(bytes)} for ${excerpt(name)}`);
  }
  if (found.length === 0) return;
  const problem = `Events wait in ${root} that no stream of the manifest will load: ${found.join(", ")}.`;
  const remedy = "Declare a stream of that name until they have loaded; or delete its folder.";
  throw new FabdestError("EVENTS_STRANDED", problem, remedy);
}
