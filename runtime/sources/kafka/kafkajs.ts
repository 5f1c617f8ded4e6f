/**
 * The only file that imports kafkajs. It reaches parts that the types leave out, so the version is pinned.
 *
 * We use it below its consumer and producer. The consumer cannot read a range on request, and jumps ahead in silence
 * when an offset is gone. The producer reuses a sequence number after a failure, so the broker drops the next batch.
 */
import { createRequire } from "node:module";
import kafkajs, {
  type ApiVersions,
  type Assigner,
  type Broker,
  type Cluster,
  type GroupMember,
  type GroupMemberAssignment,
  type GroupState,
  type KafkaConfig,
} from "kafkajs";
import type { Membership } from "../../context.js";

export type { ISocketFactory, SASLOptions, TopicOffsets } from "kafkajs";

const load = createRequire(import.meta.url);

export interface WireRequest<Answer> {
  request: { apiKey: number; apiVersion: number; apiName: string; encode(): Promise<unknown> };
  response: { decode(payload: Buffer): Answer; parse(decoded: Answer): Answer };
}

/** One kind of request, in each version that kafkajs knows. */
export interface Requests<Fields> {
  versions: string[];
  protocol(choice: { version: number }): (fields: Fields) => WireRequest<unknown>;
}

export interface FullBroker extends Broker {
  versions: ApiVersions;
  connectionPool: { send<Answer>(request: WireRequest<Answer>): Promise<Answer> };
  initProducerId(request: { transactionTimeout: number }): Promise<{ producerId: string; producerEpoch: number }>;
  joinGroup(request: {
    groupId: string;
    memberId: string;
    sessionTimeout: number;
    rebalanceTimeout: number;
    groupProtocols: GroupState[];
  }): Promise<{ memberId: string; generationId: number; leaderId: string; members: GroupMember[] }>;
  syncGroup(request: Membership & { groupAssignment: GroupMemberAssignment[] }): Promise<{ memberAssignment: Buffer }>;
  heartbeat(request: { groupId: string; memberId: string; groupGenerationId: number }): Promise<unknown>;
  leaveGroup(request: { groupId: string; memberId: string }): Promise<unknown>;
}

export interface FullCluster extends Cluster {
  findBroker(node: { nodeId: string }): Promise<FullBroker>;
  findGroupCoordinator(group: { groupId: string }): Promise<FullBroker>;
}

interface WireEncoder {
  writeInt8(value: number): WireEncoder;
  writeInt16(value: number): WireEncoder;
  writeInt32(value: number): WireEncoder;
  writeString(value: string | null): WireEncoder;
  writeBytes(value: Buffer): WireEncoder;
  writeBuffer(value: Buffer): WireEncoder;
  writeUVarIntString(value: string): WireEncoder;
}

export interface WireDecoder {
  readInt16(): number;
  readInt32(): number;
  readInt64(): { toString(): string };
  readUVarInt(): number;
  readString(): string;
  readBytes(length?: number): Buffer | null;
  readArray<T>(readItem: () => T): T[];
  forward(bytes: number): void;
}

export const Encoder: new () => WireEncoder = load("kafkajs/src/protocol/encoder");
export const Decoder: new (bytes: Buffer) => WireDecoder = load("kafkajs/src/protocol/decoder");
export const errorFromCode: (code: number) => Error = load("kafkajs/src/protocol/error").createErrorFromCode;
export const fetchRequests: Requests<Parameters<Broker["fetch"]>[0]> = load("kafkajs/src/protocol/requests/fetch");
export const produceRequests: Requests<{ acks: number }> = load("kafkajs/src/protocol/requests/produce");

/** It is not yet connected. An assigner is the one thing to which kafkajs hands its cluster; this consumer is never run. */
export function newCluster(config: KafkaConfig, metadataMaxAgeMs: number): Promise<FullCluster> {
  return new Promise((resolve) =>
    new kafkajs.Kafka({ ...config, logLevel: kafkajs.logLevel.NOTHING }).consumer({
      groupId: "unused",
      allowAutoTopicCreation: false,
      metadataMaxAge: metadataMaxAgeMs,
      partitionAssigners: [
        (parts) => {
          resolve(parts.cluster as FullCluster);
          return kafkajs.PartitionAssigners.roundRobin(parts);
        },
      ],
    }),
  );
}

export function roundRobin(cluster: Cluster, groupId: string): Assigner {
  return kafkajs.PartitionAssigners.roundRobin({ cluster, groupId, logger: undefined as never });
}

export function assignedPartitions(memberAssignment: Buffer, topic: string): number[] {
  return kafkajs.AssignerProtocol.MemberAssignment.decode(memberAssignment)?.assignment[topic] ?? [];
}

// In 2.2.4 this sets a timer even when no request waits, so an idle connection wakes the process each millisecond.
const requestQueue = load("kafkajs/src/network/requestQueue").prototype;
const scheduleCheck: () => void = requestQueue.scheduleCheckPendingRequests;
requestQueue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): void {
  if (this.pending.length > 0) scheduleCheck.call(this);
};
