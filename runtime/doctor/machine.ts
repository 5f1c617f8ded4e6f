/** What the jobs need where they run. It logs in to no SAP system, since SAP locks a user after a few failed logins. */
import { constants, existsSync } from "node:fs";
import { access, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { FabdestError, messageOf } from "../../core/errors.js";
import { readSecret, type SecretSetting } from "../../core/manifest/fields.js";
import { type Manifest, pick } from "../../core/manifest/index.js";
import type { KafkaTopic } from "../../core/manifest/kafka.js";
import type { RuntimeContext } from "../context.js";
import { refuseStrandedEvents } from "../stranded.js";
import { Checks, type Finding } from "./findings.js";

/** The folder may not exist yet, and the doctor makes nothing that would stay. */
async function checkStateDir(stateDir: string): Promise<string> {
  let nearest = resolve(stateDir);
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!(await stat(nearest)).isDirectory()) throw new Error(`${nearest} is a file`);
    await access(nearest, constants.W_OK);
    return `${resolve(stateDir)} can be written.`;
  } catch (error) {
    const problem = `The state folder ${stateDir} cannot be written: ${messageOf(error)}.`;
    throw new FabdestError("QUEUE_UNAVAILABLE", problem, "Give --state-dir a folder that this user can write.");
  }
}

async function checkSource(source: {
  kind: string;
  path?: string;
  url?: SecretSetting;
  password?: SecretSetting;
}): Promise<void> {
  for (const secret of [source.url, source.password]) if (secret) readSecret(secret, process.env);
  if (source.path === undefined || source.path === "-") return;
  await access(source.path, constants.R_OK).catch((error: unknown) => {
    const problem = `The source cannot be read: ${messageOf(error)}.`;
    throw new FabdestError("SOURCE_UNREADABLE", problem, "Check the path, as seen from where the runtime runs.");
  });
}

function jobChecks(manifest: Manifest): [subject: string, work: () => Promise<void>][] {
  const { events, syncs, mirrors, warehouses, lakehouses, mirroredDatabases } = manifest;
  const each = <T>(
    kind: string,
    jobs: Record<string, T>,
    check: (job: T) => Promise<void>,
  ): ReturnType<typeof jobChecks> => Object.entries(jobs).map(([name, job]) => [`${kind} ${name}`, () => check(job)]);
  return [
    ...each("events", events, async ({ warehouse, sources }) => {
      for (const { writeKey } of Object.values(sources)) readSecret(writeKey, process.env);
      if (pick(warehouses, warehouse, "warehouse")[1].staging) return;
      const remedy = "Give the warehouse a staging lakehouse in the Destination.";
      throw new FabdestError("SETTINGS_INVALID", "Events need a lakehouse for their Parquet files.", remedy);
    }),
    ...each("sync", syncs, async ({ on, item, source }) => {
      pick<unknown>(on === "lakehouse" ? lakehouses : warehouses, item, on);
      if (source) await checkSource(source);
    }),
    ...each("mirror", mirrors, async ({ mirroredDatabase, source }) => {
      pick(mirroredDatabases, mirroredDatabase, "mirrored database");
      if (source) await checkSource(source);
    }),
  ];
}

function kafkaTopics({ events, mirrors }: Manifest): (readonly [subject: string, KafkaTopic])[] {
  return [
    ...Object.entries(events).flatMap(([name, { kafka }]) => (kafka ? [[`events ${name}`, kafka] as const] : [])),
    ...Object.entries(mirrors).flatMap(([name, { source }]) =>
      source?.kind === "kafka" ? [[`mirror ${name}`, source] as const] : [],
    ),
  ];
}

export async function checkMachine(context: RuntimeContext): Promise<Finding[]> {
  const { manifest, stateDir, log } = context;
  const machine = new Checks("this machine");
  if (await machine.run("state folder", () => checkStateDir(stateDir))) {
    await machine.run("spool", () =>
      refuseStrandedEvents(context).then(() => "No events wait for a stream that is gone."),
    );
  }
  const jobs = jobChecks(manifest).map(async ([subject, work]) => {
    const checks = new Checks(subject);
    await checks.run("settings", () => work().then(() => "The items, variables and paths that it names are there."));
    return checks.findings;
  });
  const topics = kafkaTopics(manifest).map(async ([subject, settings]) => {
    const checks = new Checks(subject);
    await checks.run("Kafka", async () => {
      const { checkTopic } = await import("../sources/kafka/topic.js");
      return `The topic has ${await checkTopic(settings, log)} partitions.`;
    });
    return checks.findings;
  });
  return [...machine.findings, ...(await Promise.all([...jobs, ...topics])).flat()];
}
