/** Open mirroring, as a library and as a job of the service. */
import { FabdestError } from "../../../core/errors.js";
import { parseSettings } from "../../../core/manifest/fields.js";
import { pick } from "../../../core/manifest/index.js";
import {
  hasTimestampedName,
  type MirrorInput,
  type MirrorSettings,
  mirrorSchema,
} from "../../../core/manifest/mirror.js";
import type { Job, RuntimeContext } from "../../context.js";
import { Snapshot } from "../../io/snapshot.js";
import { type FileOptions, fileSource } from "../../sources/change-files.js";
import { type ChangeFeed, type FeedOptions, feedSource } from "./changes.js";
import { type JobSource, type MirrorResult, type RunOptions, runChangeSource } from "./run.js";

export type MirrorOptions = RunOptions & Pick<FileOptions, "onProgress">;

/** The settings of a mirror, or the name of one in the manifest. */
export type MirrorTarget = MirrorInput | string;

export function resolve(
  context: RuntimeContext,
  target: MirrorTarget,
  options: RunOptions,
): [MirrorSettings, RunOptions] {
  if (typeof target !== "string") return [parseSettings(mirrorSchema, target, "the mirror's settings"), options];
  return [pick(context.manifest.mirrors, target, "mirror")[1], { name: target, ...options }];
}

const SCHEDULED_SETTLE_SECONDS = 5;
/** How long the service waits before it tries a PostgreSQL table's failed load again. */
const SCHEDULED_REST_SECONDS = 900;

export async function sourceOf(
  context: RuntimeContext,
  settings: MirrorSettings,
  { name, onProgress }: MirrorOptions,
): Promise<JobSource> {
  const { source } = settings;
  switch (source?.kind) {
    case "file": {
      const declared = name === undefined ? undefined : context.manifest.mirrors[name]?.source;
      const found = declared?.kind === "file" && declared.path === source.path ? "declared" : "named";
      return fileSource(source, found, { context, onProgress });
    }
    case "folder":
      return (await import("./folder/source.js")).folderSource(source, { context, onProgress });
    case "kafka":
      return (await import("../../sources/kafka/changes.js")).topicSource(source, context.fabric.retryContext);
    case "odp":
      return (await import("../../sources/odp/source.js")).odpSource(settings, source, context.fabric.retryContext);
    case "postgres":
      throw new FabdestError(
        "SETTINGS_INVALID",
        "A PostgreSQL mirror has many tables.",
        "Use mirrorPostgres() for it.",
      );
    case undefined:
      throw new FabdestError("SETTINGS_INVALID", "The mirror has no source.", "Declare one, or name a file.");
  }
}

/** A file's own time gives the same table on every run, so a repeat publishes nothing. */
async function extractionTime(context: RuntimeContext, settings: MirrorSettings): Promise<Date | undefined> {
  const { source } = settings;
  if (!hasTimestampedName(settings) || source?.kind !== "file" || source.path === "-") return undefined;
  const snapshot = await Snapshot.open(source, { context, settleSeconds: source.settleSeconds });
  await snapshot.close();
  return new Date(snapshot.modifiedMs);
}

/** Nobody is there to start a scheduled run only once its file is complete. */
function scheduled(settings: MirrorSettings): MirrorSettings {
  const { source } = settings;
  if (source?.kind !== "file") return settings;
  return { ...settings, source: { ...source, settleSeconds: source.settleSeconds ?? SCHEDULED_SETTLE_SECONDS } };
}

/**
 * Publishes what a mirror's source has that its table has not: a file, a folder or an SAP ODP service.
 *
 * @example
 * await mirror(runtime, { table: "MARA", key: ["MATNR"], sap: true, source: { kind: "file", path: "mara.csv" } });
 */
export async function mirror(
  context: RuntimeContext,
  target: MirrorTarget,
  given: MirrorOptions = {},
): Promise<MirrorResult> {
  const [settings, options] = resolve(context, target, given);
  const time = options.time ?? (await extractionTime(context, settings));
  return runChangeSource(context, settings, await sourceOf(context, settings, { ...given, ...options }), {
    ...options,
    time,
  });
}

/**
 * Publishes a program's own changes, in order, until they end. Each position is saved together with its change.
 *
 * @example
 * await mirrorChanges(runtime, { table: "orders", key: ["id"] }, (after) => readLog(after));
 */
export async function mirrorChanges<Position>(
  context: RuntimeContext,
  target: MirrorTarget,
  changes: ChangeFeed<Position>,
  given: RunOptions & FeedOptions = {},
): Promise<MirrorResult> {
  const [settings, options] = resolve(context, target, given);
  return runChangeSource(context, settings, feedSource(changes, given), options);
}

/** The mirror of that name in the manifest, for the service. One without a source has nothing to do. */
export function mirrorJob(context: RuntimeContext, name: string): Job {
  const settings = scheduled(pick(context.manifest.mirrors, name, "mirror")[1]);
  let source: JobSource | undefined;
  return {
    kind: "mirror",
    name,
    schedule: settings.schedule,
    async run(signal) {
      if (!settings.source) return;
      if (settings.source.kind === "postgres") {
        const { captureChanges } = await import("./postgres/capture.js");
        await captureChanges(
          context,
          { ...settings, source: settings.source },
          { name, signal, restSeconds: SCHEDULED_REST_SECONDS },
        );
        return;
      }
      source ??= await sourceOf(context, settings, { name });
      await runChangeSource(context, settings, source, { name, signal, time: await extractionTime(context, settings) });
    },
    close: async () => {},
  };
}
