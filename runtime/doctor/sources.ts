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

export async function trySyncSource(checks: Checks, context: RuntimeContext, name: string): Promise<void> {
  const source = context.manifest.syncs[name]?.source;
  if (!source) return;
  await checks.run("source", async () => {
    if ("path" in source) return tryFiles(context, source);
    return (await (await import("../jobs/sync/sync.js")).checkSyncSource(context, name)) as string;
  });
}

export async function tryMirrorSource(
  checks: Checks,
  context: RuntimeContext,
  [name, mirror]: [string, MirrorSettings],
): Promise<void> {
  const { source } = mirror;
  if (source?.kind === "kafka") await checkKafka(checks, context, source);
  else if (source) {
    await checks.run("source", async () => {
      switch (source.kind) {
        case "odp":
          // A refused password is tried once for each user and system, however many mirrors have it.
          return (await import("../sources/odp/source.js")).checkOdp(mirror, source, context.fabric.retryContext);
        case "postgres":
          return (await import("../jobs/mirror/postgres/checks.js")).checkCapture(context, { ...mirror, source }, name);
        default:
          return tryFiles(context, source);
      }
    });
  }
}
