/** Makes sure that a slot is ours, and that it still has every change that the tables lack. */
import { randomUUID } from "node:crypto";
import type pg from "pg";
import { FabdestError } from "../../../../core/errors.js";
import { dropSlotSql } from "../../../../core/manifest/postgres.js";
import { formatLsn, parseLsn } from "../../../sources/postgres/lsn.js";
import { findPublication } from "../../../sources/postgres/publication.js";
import { withSession } from "../../../sources/postgres/session.js";
import {
  createSlot,
  dropSlot,
  type ExportedSnapshot,
  findSlot,
  identifyDatabase,
  readPresent,
  type Slot,
} from "../../../sources/postgres/slot.js";
import { RECORD_VERSION, type SlotRecord } from "./record.js";
import type { CaptureRun } from "./run.js";

export type LiveRecord = SlotRecord & { through: string };

async function faultOf(
  { admin, slot: name }: CaptureRun,
  record: LiveRecord,
  slot: Slot | undefined,
  database: string,
): Promise<string | undefined> {
  const through = parseLsn(record.through);
  if (record.database !== database) return `was made in ${record.database}, and this is ${database}`;
  if (!slot) return "is gone";
  if (slot.isLost) return "is lost: the server has removed WAL that it needed";
  if (slot.confirmed > through) return "was read by something else, or was made anew";
  if ((await readPresent(admin)).lsn < through) return "is on a server that has gone back in time";
  return (await findPublication(admin, name))?.oid === record.publication ? undefined : "has lost its publication";
}

/** The slot's record, and whether the slot, if it is there, is one that this mirrored database made. */
export async function inspectSlot(run: CaptureRun): Promise<{ record?: SlotRecord; slot?: Slot; database: string }> {
  const { source, options, admin, records, slot: name } = run;
  const database = await withSession(source.url, { signal: options.signal, replication: true }, identifyDatabase);
  const [record, slot] = [await records.read(), await findSlot(admin, name)];
  const system = (text: string): string => text.replace(/ on timeline \d+$/, "");
  if (slot && system(record?.database ?? "") !== system(database)) {
    const problem = `PostgreSQL has a slot ${name} that was not made for this database and this mirrored database.`;
    const remedy = `Name another with --slot (slot). If nothing needs it, have an administrator run: ${dropSlotSql(name)}`;
    throw new FabdestError("SLOT_UNUSABLE", problem, remedy);
  }
  return { record, slot, database };
}

/** Undefined where a slot is yet to be made. */
export async function checkSlot(run: CaptureRun): Promise<LiveRecord | undefined> {
  const { record, slot, database } = await inspectSlot(run);
  if (record?.through === undefined) return undefined;
  const live = { ...record, through: record.through };
  const fault = await faultOf(run, live, slot, database);
  if (!fault || run.options.rebuild) return fault ? undefined : live;
  const remedy =
    "The tables keep their rows. If this is the right server, load them again with `fabdest mirror --rebuild`.";
  throw new FabdestError("SLOT_UNUSABLE", `The slot ${run.slot} ${fault}, so changes may be missing.`, remedy);
}

/**
 * The record is saved first. A crash then leaves no slot that is not known to be ours, and one without a position is
 * replaced by the next run, as no table has been loaded over it.
 */
export async function startSlot(
  run: CaptureRun,
  replication: pg.Client,
): Promise<{ record: LiveRecord; snapshot: ExportedSnapshot }> {
  const { admin, records, slot, context } = run;
  const record = await records.save({
    version: RECORD_VERSION,
    id: randomUUID(),
    database: await identifyDatabase(replication),
    publication: (await findPublication(admin, slot))?.oid ?? 0,
    tables: {},
  });
  await dropSlot(admin, slot);
  const snapshot = await createSlot(replication, slot, context.log);
  const live = { ...record, through: formatLsn(snapshot.lsn) };
  await records.save(live);
  context.log.info(
    { slot },
    `Created the slot ${slot}. PostgreSQL keeps WAL for it until it is read or dropped (--drop-slot).`,
  );
  return { record: live, snapshot };
}
