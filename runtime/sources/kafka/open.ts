import type { KafkaQueueSettings } from "../../../core/manifest/kafka.js";
import type { RuntimeContext } from "../../context.js";
import type { EventQueue } from "../../jobs/events/queue.js";
import type { Stream } from "../../jobs/events/settings.js";
import type { KafkaQueue } from "./queue.js";

export interface TopicQueue extends Required<EventQueue> {
  /** Saves what the run released. Throws MESSAGES_LOST if it found messages deleted before their load. */
  endRun(): Promise<void>;
}

/** Loads the Kafka client only when the queue is first used. */
export function openKafkaQueue(context: RuntimeContext, stream: Stream, settings: KafkaQueueSettings): TopicQueue {
  let opened: Promise<KafkaQueue> | undefined;
  const queue = (): Promise<KafkaQueue> => {
    opened ??= import("./queue.js").then(({ KafkaQueue }) => new KafkaQueue(context, stream, settings));
    return opened;
  };
  // A queue that cannot be opened says so in each run.
  const ignore = (): void => {};
  return {
    append: async (record) => (await queue()).append(record),
    share: (onGain) => void queue().then((it) => it.share(onGain), ignore),
    pending: async () => (await queue()).pending(),
    async *read(partition) {
      yield* (await queue()).read(partition);
    },
    release: async (writer, position) => (await queue()).release(writer, position),
    endRun: async () => (await queue()).endRun(),
    backlog: async () => (await queue()).backlog(),
    close: async () => opened?.then((it) => it.close(), ignore),
  };
}
