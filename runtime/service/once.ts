import type { z } from "zod";
import { excerpt, FabdestError, type Failure } from "../../core/errors.js";
import { parseSettings } from "../../core/manifest/fields.js";
import type { RuntimeContext } from "../context.js";
import { declaredJobs, type JobId } from "./jobs.js";
import { threadSettingsSchema } from "./options.js";
import { ScheduledJob } from "./scheduled-job.js";
import { ThreadPool } from "./threads/pool.js";

export interface OnceOptions extends z.input<typeof threadSettingsSchema> {
  /** The names of the jobs to run. Default: every stream, and every sync and mirror that has a source. */
  only?: string[] | undefined;
  signal?: AbortSignal | undefined;
}

export interface JobOutcome extends JobId {
  /** Set where work was left undone. */
  failure: Failure | undefined;
}

/** Does all pending work now, whatever the schedules say. It opens no port, and is safe beside a running service. */
export async function runOnce(context: RuntimeContext, options: OnceOptions = {}): Promise<JobOutcome[]> {
  const { only, signal } = options;
  const jobs = declaredJobs(context.manifest);
  const names = jobs.map(({ name }) => name);
  const unknown = only?.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const problem = `The manifest has no stream, nor a sync or mirror with a source, named ${excerpt(unknown)}.`;
    const remedy = names.length > 0 ? `Name one of: ${names.join(", ")}.` : "Declare one in the Destination.";
    throw new FabdestError("SETTINGS_INVALID", problem, remedy);
  }
  const chosen = jobs.filter(({ name }) => only?.includes(name) ?? true);
  const { jobThreads, jobMegabytes: megabytes } = parseSettings(threadSettingsSchema, options, "the run's options");
  const { manifest, stateDir, log, report, fabric } = context;
  const threads = new ThreadPool(jobThreads, { megabytes, tokens: fabric.tokens, log });
  const host = { stateDir, log, report, threads };
  const scheduled = await Promise.all(chosen.map((job) => ScheduledJob.restore(job, manifest, host)));
  signal?.throwIfAborted();
  const interrupt = (): void => threads.interrupt();
  signal?.addEventListener("abort", interrupt);
  const outcomes = scheduled.map(async (job) => {
    const { failure } = await job.run();
    await job.close();
    return { kind: job.declared.kind, name: job.declared.name, failure };
  });
  try {
    return await Promise.all(outcomes);
  } finally {
    signal?.removeEventListener("abort", interrupt);
    await threads.close();
  }
}
