/**
 * When deployments changed each job. The record is kept where the job writes, so that its runtime can read it, and in
 * OneLake wherever there is a choice, as SQL is billed by the minute.
 */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import { warehouseSchema } from "../../core/manifest/items.js";
import type { FabricClient } from "../client.js";
import { OWN_FOLDER } from "../landing-zone/layout.js";
import { OwnTable } from "./own-table.js";

const item = warehouseSchema.shape.item.unwrap();

export const recordPlaceSchema = z.union([
  z.strictObject({ lakehouse: item }),
  z.strictObject({ mirroredDatabase: item }),
  z.strictObject({ warehouse: warehouseSchema.shape.sql }),
]);
export type RecordPlace = z.output<typeof recordPlaceSchema>;

const changeSchema = z.object({
  /** Such as `syncs.people`. */
  job: z.string(),
  at: z.iso.datetime(),
  /** `binding` where a run on the settings from before could undo the change, or write what is no longer wanted. */
  effect: z.enum(["binding", "harmless"]),
  /** Of the hash key, in the entry that stands for that. */
  fingerprint: z.string().default(""),
});
export type JobChange = z.input<typeof changeSchema>;

const fileSchema = z.object({ version: z.literal(1), changes: z.array(changeSchema) });
const IN_WAREHOUSE = new OwnTable("job_changes_v1", ["deployment", "job", "at", "effect", "fingerprint"]);

function fileOf(place: Exclude<RecordPlace, { warehouse: unknown }>, id: string): [z.output<typeof item>, string] {
  return "lakehouse" in place
    ? [place.lakehouse, `Files/fabdest/deployments/${id}.json`]
    : [place.mirroredDatabase, `${OWN_FOLDER}/deployment.${id}.json`];
}

function parseChanges(content: Buffer | undefined, path: string): JobChange[] {
  try {
    return content ? fileSchema.parse(JSON.parse(content.toString())).changes : [];
  } catch (cause) {
    const remedy =
      "Upgrade fabric-destination to the version that the stack uses or, if the file is damaged, delete it.";
    throw new FabdestError("STATE_UNREADABLE", `${path} in OneLake cannot be read.`, remedy, { cause });
  }
}

export async function readJobChanges(fabric: FabricClient, place: RecordPlace, id: string): Promise<JobChange[]> {
  if ("warehouse" in place) {
    const rows = await IN_WAREHOUSE.select(await fabric.sql(place.warehouse), { deployment: id });
    return rows.map((row) => changeSchema.parse(row));
  }
  const [address, path] = fileOf(place, id);
  return parseChanges((await (await fabric.oneLake(address)).read(path))?.content, path);
}

/** One call at a time for a deployment. A job keeps only its last change of each effect. */
export async function recordJobChanges(
  fabric: FabricClient,
  place: RecordPlace,
  id: string,
  added: JobChange[],
): Promise<void> {
  const isPassed = (old: JobChange): boolean =>
    added.some(({ job, effect }) => job === old.job && effect === old.effect);
  if ("warehouse" in place) {
    const database = await fabric.sql(place.warehouse);
    const passed = (await readJobChanges(fabric, place, id)).filter(
      (old) => isPassed(old) && !added.some(({ at }) => at === old.at),
    );
    for (const change of added) await IN_WAREHOUSE.insert(database, { deployment: id, ...changeSchema.parse(change) });
    for (const change of passed) await IN_WAREHOUSE.remove(database, { deployment: id, ...change });
    return;
  }
  const [address, path] = fileOf(place, id);
  const files = await fabric.oneLake(address);
  const before = await files.read(path);
  const changes = [...parseChanges(before?.content, path).filter((old) => !isPassed(old)), ...added];
  const content = Buffer.from(JSON.stringify({ version: 1, changes }));
  const draft = `${path}.${randomUUID()}`;
  await files.upload(draft, [content]);
  // A rename whose reply was lost reports a failure, so the file itself tells.
  if ((await files.rename(draft, path, before?.etag)) === "renamed") return;
  await files.remove(draft);
  if ((await files.read(path))?.content.equals(content)) return;
  throw new FabdestError("WRITE_CONFLICT", `Another update has changed ${path} in OneLake.`, "Run `pulumi up` again.");
}
