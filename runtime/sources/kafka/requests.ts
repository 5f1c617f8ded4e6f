/** The requests that kafkajs does not make as we need them: a topic's id, and the log's own batches. */
import {
  Decoder,
  Encoder,
  errorFromCode,
  type FullBroker,
  fetchRequests,
  produceRequests,
  type Requests,
  type WireDecoder,
} from "./kafkajs.js";

const [PRODUCE, FETCH, METADATA] = [0, 1, 3];
const ALL_REPLICAS = -1;
const FIRST_METADATA_WITH_IDS = 10;
const READ_COMMITTED = 1;
const NO_ID = Buffer.alloc(16);
const asItIs = <T>(answer: T): T => answer;

function sharedVersion(broker: FullBroker, kind: number, { versions }: Requests<never>): number {
  return Math.min(broker.versions[kind]?.maxVersion ?? 0, Math.max(...versions.map(Number)));
}

function throwIfError(decoder: WireDecoder): void {
  const code = decoder.readInt16();
  if (code !== 0) throw errorFromCode(code);
}

function skipCompactString(decoder: WireDecoder): void {
  decoder.forward(Math.max(0, decoder.readUVarInt() - 1));
}

function skipTags(decoder: WireDecoder): void {
  for (let left = decoder.readUVarInt(); left > 0; left--) {
    decoder.readUVarInt();
    decoder.forward(decoder.readUVarInt());
  }
}

function decodeTopicId(payload: Buffer): { id: string } {
  const decoder = new Decoder(payload);
  skipTags(decoder);
  decoder.forward(4); // throttle time
  for (let brokers = decoder.readUVarInt() - 1; brokers > 0; brokers--) {
    decoder.forward(4); // node
    skipCompactString(decoder); // host
    decoder.forward(4); // port
    skipCompactString(decoder); // rack
    skipTags(decoder);
  }
  skipCompactString(decoder); // cluster
  decoder.forward(4); // controller
  decoder.readUVarInt(); // one topic
  throwIfError(decoder);
  skipCompactString(decoder); // name
  const id = decoder.readBytes(NO_ID.length) as Buffer;
  return { id: id.equals(NO_ID) ? "" : id.toString("base64url") };
}

/** A topic that is deleted and created again has a new id. It is empty where brokers have none, as before 2.8. */
export async function topicId(broker: FullBroker, topic: string): Promise<string> {
  if ((broker.versions[METADATA]?.maxVersion ?? 0) < FIRST_METADATA_WITH_IDS) return "";
  const encode = async (): Promise<unknown> =>
    new Encoder()
      .writeInt8(0) // the header's tags
      .writeInt8(2) // one topic
      .writeBuffer(NO_ID)
      .writeUVarIntString(topic)
      .writeBuffer(Buffer.alloc(5)); // its tags, three options that are off, the request's tags
  const { id } = await broker.connectionPool.send({
    request: { apiKey: METADATA, apiVersion: FIRST_METADATA_WITH_IDS, apiName: "Metadata", encode },
    response: { decode: decodeTopicId, parse: asItIs },
  });
  return id;
}

export interface Fetched {
  /** Record batches, of which the last may be cut off. */
  bytes: Buffer;
  aborted: { producerId: bigint; firstOffset: number }[];
  /** kafkajs reads this, and holds back the next request. */
  clientSideThrottleTime: number;
}

function decodeFetched(payload: Buffer, version: number): Fetched {
  const decoder = new Decoder(payload);
  const clientSideThrottleTime = decoder.readInt32();
  if (version >= 7) {
    throwIfError(decoder);
    decoder.forward(4); // session
  }
  const nothing = { bytes: Buffer.alloc(0), aborted: [], clientSideThrottleTime };
  if (decoder.readInt32() < 1) return nothing;
  decoder.readString();
  if (decoder.readInt32() < 1) return nothing;
  decoder.forward(4); // partition
  throwIfError(decoder);
  decoder.forward(version >= 5 ? 24 : 16); // the log's bounds
  const aborted = decoder.readArray(() => ({
    producerId: BigInt(decoder.readInt64().toString()),
    firstOffset: Number(decoder.readInt64().toString()),
  }));
  if (version >= 11) decoder.forward(4); // preferred replica
  return { bytes: decoder.readBytes() ?? nothing.bytes, aborted, clientSideThrottleTime };
}

/** The first batch comes whole, whatever `maxBytes` says. */
export function fetchBatches(
  broker: FullBroker,
  from: { topic: string; partition: number; offset: number; maxBytes: number },
): Promise<Fetched> {
  const { topic, partition, offset, maxBytes } = from;
  const version = sharedVersion(broker, FETCH, fetchRequests);
  const { request } = fetchRequests.protocol({ version })({
    isolationLevel: READ_COMMITTED,
    maxWaitTime: 5000,
    minBytes: 1,
    maxBytes,
    topics: [{ topic, partitions: [{ partition, fetchOffset: String(offset), maxBytes }] }],
    rackId: "",
  });
  const decode = (payload: Buffer): Fetched => decodeFetched(payload, version);
  return broker.connectionPool.send({ request, response: { decode, parse: asItIs } });
}

/** Resolves once every in-sync replica has the batch. */
export async function produceBatch(
  broker: FullBroker,
  { topic, partition, batch, timeoutMs }: { topic: string; partition: number; batch: Buffer; timeoutMs: number },
): Promise<void> {
  const version = sharedVersion(broker, PRODUCE, produceRequests);
  const { request, response } = produceRequests.protocol({ version })({ acks: ALL_REPLICAS });
  const encode = async (): Promise<unknown> =>
    new Encoder()
      .writeString(null) // no transaction
      .writeInt16(ALL_REPLICAS)
      .writeInt32(timeoutMs)
      .writeInt32(1) // one topic
      .writeString(topic)
      .writeInt32(1) // one partition
      .writeInt32(partition)
      .writeBytes(batch);
  await broker.connectionPool.send({ request: { ...request, encode }, response });
}
