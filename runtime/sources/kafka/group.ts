/**
 * Membership of a consumer group. It only divides the work: the warehouse's ledger keeps a member that is wrong about
 * its partitions from loading anything twice. It has its own connections, so no load delays a heartbeat.
 */
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import type { KafkaQueueSettings } from "../../../core/manifest/kafka.js";
import type { Membership, Share } from "../../context.js";
import { answerIn } from "./errors.js";
import { assignedPartitions, type FullCluster, roundRobin } from "./kafkajs.js";
import { Link } from "./link.js";

const MAX_HEARTBEAT_MS = 3000;
const LEAVE_TIMEOUT_MS = 2000;
/** Answers that ask for no more than joining again. */
const REJOIN = ["REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID"];

export class Group implements Share {
  /** As of the last rebalance. */
  private partitions: number[] = [];
  /** Undefined while it joins. */
  private membership: Membership | undefined;
  private readonly link: Link;
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly left = new AbortController();
  private readonly running: Promise<void>;
  private memberId = "";

  constructor(
    private readonly settings: KafkaQueueSettings,
    private readonly groupId: string,
    private readonly log: Log,
    private readonly onGain: () => void,
  ) {
    this.link = new Link(settings);
    this.running = this.run();
  }

  /** Waits for a rebalance to end. Throws if the attempt to join fails. */
  async settled(): Promise<void> {
    if (!this.membership) await once(this.changes, "joined", { signal: this.left.signal });
  }

  async current(): ReturnType<Share["current"]> {
    return { partitions: this.partitions, membership: this.membership };
  }

  /** Leaving hands the partitions over at once, and not after the session's timeout. */
  async close(): Promise<void> {
    this.left.abort();
    const { groupId, memberId } = this;
    // A join that is under way holds up its connection.
    const farewell = new Link(this.settings);
    this.link.close();
    await this.running;
    const timer = setTimeout(() => farewell.close(), LEAVE_TIMEOUT_MS);
    try {
      if (memberId) {
        await farewell.use(async (cluster) =>
          (await cluster.findGroupCoordinator({ groupId })).leaveGroup({ groupId, memberId }),
        );
      }
    } catch (error) {
      this.log.debug({ group: groupId }, `The group will notice that this loader has left: ${messageOf(error)}`);
    } finally {
      clearTimeout(timer);
      farewell.close();
    }
  }

  private get heartbeatMs(): number {
    return Math.min(MAX_HEARTBEAT_MS, (this.settings.sessionTimeoutSeconds * 1000) / 6);
  }

  private async run(): Promise<void> {
    const { signal } = this.left;
    let lastProblem = "";
    while (!signal.aborted) {
      try {
        await this.link.use((cluster) => this.takePart(cluster));
      } catch (error) {
        if (this.membership) lastProblem = "";
        this.membership = undefined;
        const answer = answerIn(error) ?? "";
        if (answer === "UNKNOWN_MEMBER_ID") [this.memberId, this.partitions] = ["", []];
        if (REJOIN.includes(answer) || signal.aborted) continue;
        if (this.changes.listenerCount("error") > 0) this.changes.emit("error", error);
        if (messageOf(error) !== lastProblem)
          this.log.warn({ group: this.groupId }, `Joining again: ${messageOf(error)}`);
        lastProblem = messageOf(error);
        await sleep(this.heartbeatMs, undefined, { signal }).catch(() => {});
      }
    }
  }

  /** Joins, and sends heartbeats until the topic gains partitions or the group changes, which throws. */
  private async takePart(cluster: FullCluster): Promise<void> {
    const { groupId } = this;
    const { topic, sessionTimeoutSeconds } = this.settings;
    const assigner = roundRobin(cluster, groupId);
    const coordinator = await cluster.findGroupCoordinator({ groupId });
    const { memberId, generationId, leaderId, members } = await coordinator.joinGroup({
      groupId,
      memberId: this.memberId,
      sessionTimeout: sessionTimeoutSeconds * 1000,
      rebalanceTimeout: sessionTimeoutSeconds * 1000,
      groupProtocols: [assigner.protocol({ topics: [topic] })],
    });
    this.memberId = memberId;
    await cluster.refreshMetadata();
    const partitionCount = (): number => cluster.findTopicPartitionMetadata(topic).length;
    const divided = partitionCount();
    const groupAssignment = leaderId === memberId ? await assigner.assign({ members, topics: [topic] }) : [];
    const { memberAssignment } = await coordinator.syncGroup({ groupId, memberId, generationId, groupAssignment });
    this.assign(assignedPartitions(memberAssignment, topic));
    this.membership = { groupId, memberId, generationId };
    this.changes.emit("joined");

    while (partitionCount() === divided) {
      await sleep(this.heartbeatMs, undefined, { signal: this.left.signal });
      await coordinator.heartbeat({ groupId, memberId, groupGenerationId: generationId });
      await cluster.refreshMetadataIfNecessary();
    }
    this.membership = undefined;
  }

  private assign(partitions: number[]): void {
    const hasGained = partitions.some((partition) => !this.partitions.includes(partition));
    this.partitions = partitions.toSorted((a, b) => a - b);
    const fields = { group: this.groupId, partitions: this.partitions };
    this.log.info(fields, `This loader has ${partitions.length} of the partitions of ${this.settings.topic}.`);
    if (hasGained) this.onGain();
  }
}
