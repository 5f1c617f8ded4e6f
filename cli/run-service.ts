/** The process around the service: its log, its signals and its exit status. */
import { destination, type Level, type Logger, pino, stdTimeFunctions } from "pino";
import { connect } from "../runtime/connect.js";
import { type ServiceOptions, startService } from "../runtime/service/index.js";
import { logFailure, logLoad } from "../runtime/service/logging.js";
import { runOnce } from "../runtime/service/once.js";
import { refuseStrandedEvents } from "../runtime/stranded.js";
import { stopRequested } from "./signals.js";
import { openTarget, type Target } from "./target.js";
import type { TargetOptions } from "./target-options.js";

export interface RunOptions extends TargetOptions, Omit<ServiceOptions, "log" | "stateDir"> {
  log: Level;
  once?: boolean;
  only?: string[];
}

/** Each read of a stack starts Pulumi and asks its backend. */
const STACK_RELOAD_SECONDS = 300;

function jsonLog(level: Level): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  // On a full disk the lines wait in memory. The service must go on, as only its loads make room in the spool.
  const stderr = destination({ fd: 2, sync: true }).on("error", () => {});
  return pino({ level, formatters, timestamp: stdTimeFunctions.isoTime }, stderr);
}

async function serve(target: Target, options: RunOptions, log: Logger, stopped: Promise<void>): Promise<boolean> {
  const { port, host, statusPort, statusHost, trustProxy, drainSeconds, jobThreads, jobMegabytes, stack } = options;
  const { reloadSeconds = stack === undefined ? undefined : STACK_RELOAD_SECONDS } = options;
  const settings = {
    port,
    host,
    statusPort,
    statusHost,
    trustProxy,
    drainSeconds,
    reloadSeconds,
    jobThreads,
    jobMegabytes,
  };
  const starting = startService(() => target.readManifest(), { ...settings, stateDir: target.stateDir, log });
  // Unhandled, this signal would end the process, so it is caught before the service is up.
  process.on("SIGUSR2", () => {
    log.info({}, "Running every scheduled job now.");
    starting.then(
      (service) => service.runNow(),
      () => {},
    );
  });
  const service = await starting;
  await stopped;
  await service.stop();
  return true;
}

async function workOnce(target: Target, options: RunOptions, log: Logger, stopped: Promise<void>): Promise<boolean> {
  const { only, jobThreads, jobMegabytes } = options;
  const interrupt = new AbortController();
  void stopped.then(() => interrupt.abort());
  const runtime = connect(await target.readManifest(), {
    stateDir: target.stateDir,
    log,
    report: (activity) => logLoad(log, activity),
  });
  const outcomes = await runOnce(runtime, { only, jobThreads, jobMegabytes, signal: interrupt.signal });
  const failed = outcomes.flatMap(({ kind, name, failure }) => (failure ? [`${kind} ${name}`] : []));
  if (failed.length > 0) {
    log.error({ jobs: outcomes.length, failed }, `Work is left undone by: ${failed.join(", ")}.`);
    return false;
  }
  if (!only) await refuseStrandedEvents(runtime);
  log.info({ jobs: outcomes.length }, "All pending work is done.");
  return true;
}

export async function run(options: RunOptions): Promise<never> {
  const stopped = stopRequested();
  const log = jsonLog(options.log);
  process.removeAllListeners("warning").on("warning", ({ name, message }) => log.warn({ name }, message));
  // Node would print the whole error, and a client library's can hold a token.
  process.on("uncaughtException", (error) => {
    logFailure(log, "Crashed.", error, { stack: error?.stack });
    process.exit(1);
  });
  // Node ignores this signal, but the atomic-write library makes it fatal. A write past a file-size limit must only fail.
  process.on("SIGXFSZ", () => {});
  let isDone = false;
  try {
    const target = await openTarget(options);
    isDone = await (options.once ? workOnce : serve)(target, options, log, stopped).finally(() => target.close());
  } catch (error) {
    logFailure(log, options.once ? "Work is left undone." : "Cannot run.", error);
  }
  // A statement that hangs past the drain's limit would keep the process alive. Fabric rolls it back.
  process.exit(isDone ? 0 : 1);
}
