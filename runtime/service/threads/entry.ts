/** The program of a thread that runs jobs. Each job has a client and connections of its own, kept for its next run. */
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { Log } from "../../../core/log.js";
import { connect, type Runtime } from "../../connect.js";
import type { Job } from "../../context.js";
import { checkOutputs } from "../../deployment.js";
import { useKeeper } from "../../shared-state.js";
import { openJob } from "../jobs.js";
import { logFailure, logWith } from "../logging.js";
import { Channel } from "./channel.js";
import { MEMORY_CHECK_MS, type MemoryGauge, reportMemory } from "./memory.js";
import type { MainCalls, RunRequest, ThreadCalls } from "./protocol.js";

interface Opened {
  runtime: Runtime;
  job: Job;
  /** Of all that it was made from. */
  fingerprint: string;
}

const interrupted = new AbortController();
const opened = new Map<number, Opened>();

async function closeJob(handle: number): Promise<void> {
  const { job, runtime } = opened.get(handle) ?? {};
  opened.delete(handle);
  await job
    ?.close()
    .finally(() => runtime?.close())
    .catch((error: unknown) => logFailure(runtime?.log ?? log, "The job did not close.", error));
}

async function open({ handle, job: declared, manifest, stateDir, hasShare }: RunRequest): Promise<Opened> {
  // The whole manifest, as a job also heeds others: a stream keeps events for as long as any that shares its schema.
  const fingerprint = JSON.stringify([manifest, hasShare]);
  const kept = opened.get(handle);
  if (kept?.fingerprint === fingerprint) return kept;
  await closeJob(handle);
  const runtime = connect(manifest, {
    stateDir,
    log: logWith(log, { kind: declared.kind, job: declared.name }),
    signal: interrupted.signal,
    report: (activity) => main.tell("report", handle, activity),
    onRetry: ({ code }) => main.tell("retried", handle, code),
  });
  runtime.fabric.tokens.takeFrom({
    get: (audience) => main.call("token", audience),
    forget: () => main.tell("forgetTokens"),
  });
  const job = await openJob(runtime, declared);
  if (hasShare) {
    job.keepTo?.({
      settled: () => main.call("shareSettled", handle),
      current: () => main.call("currentShare", handle),
    });
  }
  opened.set(handle, { runtime, job, fingerprint });
  return { runtime, job, fingerprint };
}

const calls: ThreadCalls = {
  async run(request) {
    const { job, runtime } = await open(request);
    await checkOutputs(runtime, request.job);
    await job.run(interrupted.signal);
  },
  closeJob,
  interrupt: () => interrupted.abort(),
};
const main = new Channel<MainCalls>(parentPort as MessagePort, calls);

const logAt =
  (level: keyof Log): Log["info"] =>
  (fields, message) =>
    main.tell("log", level, fields, message);
const log: Log = { debug: logAt("debug"), info: logAt("info"), warn: logAt("warn"), error: logAt("error") };
process.removeAllListeners("warning").on("warning", ({ name, message }) => log.warn({ name }, message));

useKeeper({
  takePlace: (name, limit) => main.call("takePlace", name, limit),
  leavePlace: (ticket) => main.call("leavePlace", ticket),
  recall: (key) => main.call("recall", key),
  remember: (key, value) => main.call("remember", key, value),
});
setInterval(reportMemory, MEMORY_CHECK_MS, workerData as MemoryGauge);
