import type { Manifest } from "../../../core/manifest/index.js";
import type { KafkaQueueSettings } from "../../../core/manifest/kafka.js";
import type { Job, RuntimeContext } from "../../context.js";
import type { EventQueue } from "../../queue/queue.js";
import type { KafkaQueue } from "./queue.js";

export interface TopicQueue extends EventQueue, Required<Pick<Job, "share" | "keepTo">> {
  /** Saves what the run released. Throws MESSAGES_LOST if it found messages deleted before their load. */
  endRun(): Promise<void>;
}

/** The stream whose requests wait in the topic. */
export type QueueOwner = Pick<Manifest["events"][string], "namespace" | "warehouse" | "sources"> & { name: string };

/** Loads the Kafka client only when the queue is first used. */
export function openKafkaQueue(context: RuntimeContext, stream: QueueOwner, settings: KafkaQueueSettings): TopicQueue {
  let opened: Promise<KafkaQueue> | undefined;
  const queue = (): Promise<KafkaQueue> => {
    opened ??= import("./queue.js").then(({ KafkaQueue }) => new KafkaQueue(context, stream, settings));
    return opened;
  };
  // A queue that cannot be opened says so in each run.
  const ignore = (): void => {};
  return {
    append: async (record) => (await queue()).append(record),
    share(onGain) {
      const joined = queue().then((it) => it.share(onGain));
      joined.catch(ignore);
      return { settled: async () => (await joined).settled(), current: async () => (await joined).current() };
    },
    keepTo: (share) => void queue().then((it) => it.keepTo(share), ignore),
    pending: async () => (await queue()).pending(),
    async *read(partition) {
      yield* (await queue()).read(partition);
    },
    release: async (writer, position) => (await queue()).release(writer, position),
    endRun: async () => (await queue()).endRun(),
    backlog: async (maxAgeMs) => (await queue()).backlog(maxAgeMs),
    close: async () => opened?.then((it) => it.close(), ignore),
  };
}
