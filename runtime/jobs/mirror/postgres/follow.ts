/** Publishes the changes that the slot has, up to the present. */
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { formatLsn, type Lsn, laterLsn, parseLsn } from "../../../sources/postgres/lsn.js";
import { changedRows, changeRows } from "../../../sources/postgres/rows.js";
import { withSession } from "../../../sources/postgres/session.js";
import { findSlot, type Present } from "../../../sources/postgres/slot.js";
import { ChangeStream } from "../../../sources/postgres/stream.js";
import type { LiveRecord } from "./ownership.js";
import { Router } from "./router.js";
import { attempt, type CaptureRun, type Position, publishSet, type Tracked } from "./run.js";

const ROUND_BYTES = 2 ** 28;
/** A round below this size needs little memory, so its tables are published side by side. */
const SMALL_ROUND_BYTES = 2 ** 23;
const WAL_SEGMENT_BYTES = 2 ** 24;

async function publishChanges(run: CaptureRun, tracked: Tracked, { held, reached }: Router): Promise<void> {
  const { standing, catalog } = tracked;
  if (standing.kind !== "following") return;
  const { table, version, newPartitions } = standing;
  if (!held.has(catalog.oid) && isDeepStrictEqual(version, standing.position.table)) return;
  const through = laterLsn(standing.through, reached);
  const position: Position = { ...standing.position, through: formatLsn(through), table: version };
  const database = { url: run.source.url, signal: run.options.signal };
  await attempt(run, tracked, async () => {
    const set = {
      label: table.label,
      isExtract: false,
      open: () => changeRows(table, changedRows(database, table, held.read(catalog.oid), newPartitions)),
      positions: () => ({ postgres: position }),
    };
    await publishSet(run, tracked, standing, set, { after: standing.position });
    tracked.standing = { ...standing, position, through, newPartitions: [] };
  });
  // The table may be past the value that failed, or hold it in another type.
  if (tracked.standing.kind === "failed") {
    tracked.standing = {
      kind: "toLoad",
      reason: `its changes failed (${tracked.standing.error.problem.replace(/\.$/, "")})`,
    };
  }
}

/** It returns or throws only once nothing reads the held messages any more. */
async function publishRound(run: CaptureRun, tables: Tracked[], router: Router): Promise<void> {
  const failures: unknown[] = [];
  await pLimit(router.held.size < SMALL_ROUND_BYTES ? 4 : 1).map(tables, async (tracked) => {
    if (failures.length === 0)
      await publishChanges(run, tracked, router).catch((error: unknown) => failures.push(error));
  });
  if (failures.length > 0) throw failures[0];
}

/** Ending the connection at once could drop the acknowledgement. One that is lost is sent again by the next run. */
async function untilConfirmed({ admin, slot }: CaptureRun, lsn: Lsn): Promise<void> {
  for (let pauseMs = 2; pauseMs < 5000; pauseMs *= 2) {
    if (((await findSlot(admin, slot))?.confirmed ?? lsn) >= lsn) return;
    await sleep(pauseMs);
  }
}

/** The server lets go of WAL only as it reads past it again, which would otherwise wait for the next run. */
async function releaseWal(run: CaptureRun, lsn: Lsn): Promise<void> {
  if (((await findSlot(run.admin, run.slot))?.retainedBytes ?? 0) < WAL_SEGMENT_BYTES) return;
  await withSession(run.source.url, { signal: run.options.signal, replication: true }, async (replication) => {
    const stream = await ChangeStream.open(replication, run.slot, lsn);
    await stream.read({ onMessage: () => true, onProgress: (reached) => reached >= lsn });
  });
}

/**
 * Each round publishes each table's changes with its position, then saves the slot's record, then acknowledges.
 * - After a crash between tables, the slot sends the round again, and each table skips what it has.
 * - After a crash before the acknowledgement, the stream starts from the record.
 * - So the slot is never ahead of its record, and one that is has been read by something else.
 */
export async function follow(run: CaptureRun, tables: Tracked[], start: LiveRecord, present: Present): Promise<void> {
  const { source, options, slot, records } = run;
  let saved = parseLsn(start.through);
  const router = new Router(tables, saved, present, options.roundBytes ?? ROUND_BYTES);
  await withSession(source.url, { signal: options.signal, replication: true }, async (replication) => {
    const stream = await ChangeStream.open(replication, slot, saved);
    do {
      if (!router.isAtPresent) await stream.read(router);
      await publishRound(run, tables, router);
      router.dropHeld();
      if (router.reached > saved && !tables.some(({ standing }) => standing.kind === "held")) {
        const followed = tables.flatMap(({ name, standing }) =>
          standing.kind === "following" ? [[name, standing.position.loadedAt]] : [],
        );
        await records.save({ ...start, through: formatLsn(router.reached), tables: Object.fromEntries(followed) });
        saved = router.reached;
      }
      stream.acknowledge(saved);
    } while (!router.isAtPresent);
    await untilConfirmed(run, saved);
  }).finally(() => router.held.close());
  if (saved > parseLsn(start.through)) await releaseWal(run, saved);
}
