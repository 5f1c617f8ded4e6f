/** What the jobs need where they run. */
import { constants, existsSync } from "node:fs";
import { access, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { FabdestError, messageOf } from "../../core/errors.js";
import { readSecret } from "../../core/manifest/fields.js";
import { pick } from "../../core/manifest/index.js";
import type { RuntimeContext } from "../context.js";
import { refuseStrandedEvents } from "../stranded.js";
import { Checks, checkEach, type Finding } from "./findings.js";
import { checkKafka, tryMirrorSource, trySyncSource } from "./sources.js";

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

function checkSettings(checks: Checks, work: () => unknown): Promise<boolean> {
  return checks.run("settings", () => {
    work();
    return "The items and variables that it names are there.";
  });
}

function checkJobs(context: RuntimeContext): Promise<Finding[]> {
  const { events, syncs, mirrors, warehouses, lakehouses, mirroredDatabases } = context.manifest;
  const all = [
    checkEach("events", events, async (checks, [, { warehouse, sources, kafka }]) => {
      await checkSettings(checks, () => {
        for (const { writeKey } of Object.values(sources)) readSecret(writeKey, process.env);
        if (pick(warehouses, warehouse, "warehouse")[1].staging) return;
        const remedy = "Give the warehouse a staging lakehouse in the Destination.";
        throw new FabdestError("SETTINGS_INVALID", "Events need a lakehouse for their Parquet files.", remedy);
      });
      if (kafka) await checkKafka(checks, context, kafka);
    }),
    checkEach("sync", syncs, async (checks, [name, { on, item }]) => {
      await checkSettings(checks, () => pick<unknown>(on === "lakehouse" ? lakehouses : warehouses, item, on));
      await trySyncSource(checks, context, name);
    }),
    checkEach("mirror", mirrors, async (checks, [name, mirror]) => {
      await checkSettings(checks, () => pick(mirroredDatabases, mirror.mirroredDatabase, "mirrored database"));
      await tryMirrorSource(checks, context, [name, mirror]);
    }),
  ];
  return Promise.all(all).then((findings) => findings.flat());
}

export async function checkMachine(context: RuntimeContext): Promise<Finding[]> {
  const machine = new Checks("this machine");
  if (await machine.run("state folder", () => checkStateDir(context.stateDir))) {
    await machine.run("spool", () =>
      refuseStrandedEvents(context).then(() => "No events wait for a stream that is gone."),
    );
  }
  return [...machine.findings, ...(await checkJobs(context))];
}
