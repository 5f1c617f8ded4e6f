/** PostgreSQL change capture, as a library. Its code is loaded only when it is used. */
import { FabdestError } from "../../../../core/errors.js";
import type { RuntimeContext } from "../../../context.js";
import { type MirrorTarget, resolve } from "../index.js";
import type { CaptureSettings } from "./capture.js";
import type { CaptureOptions, CaptureResult } from "./run.js";

export type { CaptureOptions, CaptureResult };

function resolveCapture(
  context: RuntimeContext,
  target: MirrorTarget,
  given: CaptureOptions,
): [CaptureSettings, CaptureOptions] {
  const [settings, { name }] = resolve(context, target, given);
  const { source } = settings;
  if (source?.kind === "postgres")
    return [
      { ...settings, source },
      { ...given, name },
    ];
  throw new FabdestError("SETTINGS_INVALID", "The mirror's source is not PostgreSQL.", "Use mirror() for it.");
}

/**
 * Brings PostgreSQL tables up to now: loads those that need it, and publishes the others' changes.
 *
 * @example
 * await mirrorPostgres(runtime, { source: { kind: "postgres", url, tables: ["sales.*"] } });
 */
export async function mirrorPostgres(
  context: RuntimeContext,
  target: MirrorTarget,
  options: CaptureOptions = {},
): Promise<CaptureResult> {
  return (await import("./capture.js")).captureChanges(context, ...resolveCapture(context, target, options));
}

/** Removes a mirror's slot and publication from PostgreSQL, and gives their name. The mirrored tables stay. */
export async function dropPostgresSlot(
  context: RuntimeContext,
  target: MirrorTarget,
  options: Pick<CaptureOptions, "name" | "signal"> = {},
): Promise<string> {
  return (await import("./capture.js")).dropCapture(context, ...resolveCapture(context, target, options));
}
