/** Signs in to each job's source, and tries its query or its listing. It reads no rows, and changes nothing there. */
import type { KafkaTopic } from "../../core/manifest/kafka.js";
import type { MirrorSettings } from "../../core/manifest/mirror.js";
import type { RuntimeContext } from "../context.js";
import { type Folder, tryLocation } from "../io/listing.js";
import type { Checks } from "./findings.js";

export function checkKafka(checks: Checks, { log }: RuntimeContext, topic: KafkaTopic): Promise<boolean> {
  return checks.run("Kafka", async () => {
    const { checkTopic } = await import("../sources/kafka/topic.js");
    return `The topic has ${await checkTopic(topic, log)} partitions.`;
  });
}

async function tryFiles(context: RuntimeContext, location: Folder): Promise<string> {
  await tryLocation(location, { context });
  return "It can be read.";
}

export async function checkSyncSource(checks: Checks, context: RuntimeContext, name: string): Promise<void> {
  const source = context.manifest.syncs[name]?.source;
  if (source && "path" in source) await checks.run("source", () => tryFiles(context, source));
}

export async function checkMirrorSource(
  checks: Checks,
  context: RuntimeContext,
  mirror: MirrorSettings,
): Promise<void> {
  const { source } = mirror;
  if (source?.kind === "kafka") await checkKafka(checks, context, source);
  else if (source?.kind === "odp") {
    // A refused password is tried once for each user and system, however many mirrors have it.
    const { checkOdp } = await import("../sources/odp/source.js");
    await checks.run("source", () => checkOdp(mirror, source, context.fabric.retryContext));
  } else if (source && "path" in source) await checks.run("source", () => tryFiles(context, source));
}
