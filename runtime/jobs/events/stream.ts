/** An event stream as the service runs it: a queue that the collector fills, and the job that empties it. */
import { join } from "node:path";
import type { Backlog, Job, RuntimeContext } from "../../context.js";
import type { EventQueue } from "../../queue/queue.js";
import { openKafkaQueue, type TopicQueue } from "../../sources/kafka/open.js";
import { pickStream, type Stream } from "./settings.js";
import { Spool } from "./spool/spool.js";

export interface EventStream extends Job {
  backlog(maxAgeMs?: number): Promise<Backlog>;
  settings: Stream;
  queue: EventQueue;
  report: RuntimeContext["report"];
}

const EXPIRE_EVERY_MS = 6 * 3600_000;

/** The collector's thread only appends, so it does without the loader's modules. */
async function loadPending(context: RuntimeContext, stream: EventStream, signal: AbortSignal): Promise<void> {
  await (await import("./load-queue.js")).loadPending(context, stream, signal);
}

function openSpool({ stateDir }: RuntimeContext, { name, spoolMegabytes }: Stream): EventQueue {
  // Any name stays one folder of its own, also where the file system ignores case.
  const folder = name.replace(/[^a-z\d_-]/gu, (char) => `%${char.codePointAt(0)?.toString(16)}%`) || "%";
  return new Spool(join(stateDir, "spool", folder), spoolMegabytes * 2 ** 20);
}

/** New requests go to the topic. What was spooled before the stream had one is still loaded, and first. */
function onTopic(context: RuntimeContext, spooled: EventStream, queue: TopicQueue): EventStream {
  const stream: EventStream = {
    ...spooled,
    queue,
    share: queue.share,
    keepTo: queue.keepTo,
    run: (signal) =>
      spooled.run(signal).finally(() => loadPending(context, stream, signal).finally(() => queue.endRun())),
    async backlog(maxAgeMs) {
      const [onDisk, inTopic] = await Promise.all([spooled.backlog(), queue.backlog(maxAgeMs)]);
      return { bytes: onDisk.bytes + inTopic.bytes, oldestMs: onDisk.oldestMs ?? inTopic.oldestMs };
    },
    close: async () => void (await Promise.all([spooled.close(), queue.close()])),
  };
  return stream;
}

/** Old events must go also while loads fail. */
function withRetention(context: RuntimeContext, stream: EventStream): EventStream {
  let expiredMs = Number.NEGATIVE_INFINITY;
  const expire = async (signal: AbortSignal): Promise<void> => {
    if (Date.now() - expiredMs < EXPIRE_EVERY_MS) return;
    await (await import("./retention.js")).expireEvents(context, { stream: stream.name, signal });
    expiredMs = Date.now();
  };
  return { ...stream, run: (signal) => stream.run(signal).finally(() => expire(signal)) };
}

/** The manifest's stream of that name. Nothing is read or sent until it runs or is given to a collector. */
export function openEventStream(context: RuntimeContext, name?: string): EventStream {
  const settings = pickStream(context.manifest.events, name);
  const stream: EventStream = {
    kind: "events",
    name: settings.name,
    schedule: settings.schedule,
    settings,
    queue: openSpool(context, settings),
    report: context.report,
    run: (signal) => loadPending(context, stream, signal),
    backlog: () => stream.queue.backlog(),
    close: () => stream.queue.close(),
  };
  const queued = settings.kafka ? onTopic(context, stream, openKafkaQueue(context, settings, settings.kafka)) : stream;
  return settings.retentionDays === undefined ? queued : withRetention(context, queued);
}
