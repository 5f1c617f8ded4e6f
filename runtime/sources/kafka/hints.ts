/**
 * The consumer group's offsets. They spare an idle loader its SQL, and let Kafka's own tools show the lag. They never
 * decide where a load starts, and one that we did not write, such as by a reset, is ignored.
 */
import type { Membership } from "../../context.js";
import type { Link } from "./link.js";

export interface Hint {
  partition: number;
  position: number;
  /** Says what was loaded into where. */
  stamp: string;
}

export function readHints(link: Link, groupId: string): Promise<Hint[]> {
  const { topic } = link.settings;
  return link.use(async (cluster) => {
    const coordinator = await cluster.findGroupCoordinator({ groupId });
    const partitions = cluster
      .findTopicPartitionMetadata(topic)
      .map(({ partitionId }) => ({ partition: partitionId, offset: "" }));
    const { responses } = await coordinator.offsetFetch({ groupId, topics: [{ topic, partitions }] });
    return (responses[0]?.partitions ?? []).map((found) => ({
      partition: found.partition,
      position: Number(found.offset),
      stamp: (found as { metadata?: string | null }).metadata ?? "",
    }));
  });
}

/** The group refuses them during a rebalance, and from a process that is no member while it has members. */
export async function writeHints(link: Link, by: Membership, hints: Hint[]): Promise<void> {
  const { groupId, memberId, generationId: groupGenerationId } = by;
  const partitions = hints.map(({ partition, position, stamp }) => ({
    partition,
    offset: String(position),
    metadata: stamp,
  }));
  const topics = [{ topic: link.settings.topic, partitions }];
  await link.use(async (cluster) =>
    (await cluster.findGroupCoordinator({ groupId })).offsetCommit({ groupId, memberId, groupGenerationId, topics }),
  );
}
