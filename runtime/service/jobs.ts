/** The jobs that a manifest declares. */
import type { Manifest } from "../../core/manifest/index.js";
import type { Job, JobKind, RuntimeContext } from "../context.js";

export interface JobId {
  kind: JobKind;
  /** Its name in the manifest. */
  name: string;
}

export interface DeclaredJob extends JobId {
  schedule: Job["schedule"];
  /** Whether a run wakes a warehouse, which is paid for by the minute. */
  sendsSql: boolean;
  /** Whether it must run each day even with no input, as a stream that deletes old events must. */
  hasDailyUpkeep: boolean;
  /** Differs between two manifests if the job must be made anew. The identity is changed in place, so is no part. */
  fingerprint: string;
}

export const jobKey = ({ kind, name }: JobId): string => `${kind} ${name}`;

/** A sync or mirror without a source gets its rows from a command or from code, so there is nothing to run. */
export function declaredJobs({ events, syncs, mirrors, identity: _, ...shared }: Manifest): DeclaredJob[] {
  const declare = (
    kind: JobKind,
    name: string,
    settings: { schedule?: Job["schedule"]; on?: string; retentionDays?: number; source?: { kind: string } },
  ): DeclaredJob => ({
    kind,
    name,
    schedule: settings.schedule,
    sendsSql: kind === "events" || settings.on === "warehouse" || settings.source?.kind === "fabric",
    hasDailyUpkeep: settings.retentionDays !== undefined,
    fingerprint: JSON.stringify([settings, shared]),
  });
  return [
    ...Object.entries(events).map(([name, stream]) => declare("events", name, stream)),
    ...Object.entries(syncs).flatMap(([name, sync]) => (sync.source ? [declare("sync", name, sync)] : [])),
    ...Object.entries(mirrors).flatMap(([name, mirror]) => (mirror.source ? [declare("mirror", name, mirror)] : [])),
  ];
}

export async function openJob(context: RuntimeContext, { kind, name }: JobId): Promise<Job> {
  switch (kind) {
    case "events":
      return (await import("../jobs/events/stream.js")).openEventStream(context, name);
    case "sync":
      return (await import("../jobs/sync/sync.js")).syncJob(context, name);
    case "mirror":
      return (await import("../jobs/mirror/index.js")).mirrorJob(context, name);
  }
}
