/** What kafkajs throws, as errors with a remedy. */
import { FabdestError, messageOf } from "../../../core/errors.js";
import type { KafkaTopic } from "../../../core/manifest/kafka.js";

function rootCause(error: unknown): Error & { type?: string; retriable?: boolean } {
  if (!(error instanceof Error)) return new Error(String(error));
  return error.cause instanceof Error ? rootCause(error.cause) : error;
}

/** The protocol's name for what a broker answered, such as `REBALANCE_IN_PROGRESS`. Undefined without an answer. */
export const answerIn = (error: unknown): string | undefined => rootCause(error).type;

const ACCESS = "Let the user describe, read and write the topic, and read the group.";
const REMEDIES = new Map([
  ["UNKNOWN_TOPIC_OR_PARTITION", "Create the topic, or correct its name."],
  ["TOPIC_AUTHORIZATION_FAILED", ACCESS],
  ["GROUP_AUTHORIZATION_FAILED", ACCESS],
  ["CLUSTER_AUTHORIZATION_FAILED", "Grant the user IdempotentWrite, which brokers before 2.8 ask for."],
  ["MESSAGE_TOO_LARGE", "Set maxMessageBytes to the topic's max.message.bytes, or raise that."],
  ["INVALID_RECORD", "The topic's cleanup.policy must be delete, and it must not demand a schema."],
  ["INVALID_SESSION_TIMEOUT", "Set sessionTimeoutSeconds within the brokers' group.*.session.timeout.ms."],
  ["INCONSISTENT_GROUP_PROTOCOL", "Another program uses this consumer group: set group to a name of its own."],
  ["UNSUPPORTED_SASL_MECHANISM", "Set sasl.mechanism to one that the brokers offer."],
  ["ILLEGAL_SASL_STATE", "This port takes no sign-in: remove sasl, or use the port that does."],
]);

export function kafkaError(error: unknown, { brokers, topic }: KafkaTopic): FabdestError {
  if (error instanceof FabdestError) return error;
  const root = rootCause(error);
  const said = messageOf(root)
    .split("\n", 1)[0]
    ?.replace(/[.\s]+$/, "");
  const failure = (remedy: string, transient: boolean): FabdestError => {
    const problem = `The Kafka topic ${topic} at ${brokers.join(", ")} cannot be used: ${said}.`;
    return new FabdestError("QUEUE_UNAVAILABLE", problem, remedy, { cause: error, transient });
  };
  const known = REMEDIES.get(root.type ?? "");
  if (known) return failure(known, false);
  if (root.name === "KafkaJSSASLAuthenticationError" && !/connection|timed out/i.test(root.message)) {
    return failure("Check sasl.mechanism, sasl.username and sasl.password.", false);
  }
  if (/certificate/i.test(root.message)) {
    return failure("Give the brokers' authority as tls.caCertificate, and use a host name that they certify.", false);
  }
  const remedy = "Check that the brokers are up and reachable, and that tls and sasl match their port.";
  return failure(remedy, root.type === undefined || root.retriable === true);
}
