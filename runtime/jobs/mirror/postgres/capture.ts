/** Mirrors PostgreSQL tables over one replication slot: each is loaded once, and then follows its changes. */
import { FabdestError } from "../../../../core/errors.js";
import { pick } from "../../../../core/manifest/index.js";
import type { MirrorSettings } from "../../../../core/manifest/mirror.js";
import { type PostgresCapture, slotName } from "../../../../core/manifest/postgres.js";
import { TableStore } from "../../../../fabric/landing-zone/store.js";
import { retry } from "../../../../fabric/retry.js";
import type { RuntimeContext } from "../../../context.js";
import { dropPublication } from "../../../sources/postgres/publication.js";
import { checkServer } from "../../../sources/postgres/readiness.js";
import { withSession } from "../../../sources/postgres/session.js";
import { dropSlot, findSlot, readPresent } from "../../../sources/postgres/slot.js";
import { waitUntilApplied } from "../status.js";
import { follow } from "./follow.js";
import { loadTables } from "./load.js";
import { checkSlot, inspectSlot } from "./ownership.js";
import { SlotRecords } from "./record.js";
import { attempt, type CaptureOptions, type CaptureResult, type CaptureRun, type Tracked } from "./run.js";
import { survey } from "./survey.js";

export type CaptureSettings = MirrorSettings & { source: PostgresCapture };

const FAILURES_SHOWN = 20;

/** One run of a slot at a time. The lock ends with its session. */
function takeTurn({ admin, slot, context, options }: CaptureRun): Promise<void> {
  const { retryContext } = context.fabric;
  return retry({ ...retryContext, signal: options.signal ?? retryContext.signal }, async () => {
    const { rows } = await admin.query("SELECT pg_try_advisory_lock(hashtextextended($1, 0)) AS taken", [
      `fabdest ${slot}`,
    ]);
    if (rows[0].taken) return;
    const remedy = "Let it end. pg_locks shows its session, which holds an advisory lock.";
    throw new FabdestError("SLOT_UNUSABLE", `Another run is using the slot ${slot}.`, remedy, { transient: true });
  });
}

export function withRun<T>(
  context: RuntimeContext,
  settings: CaptureSettings,
  options: CaptureOptions,
  work: (run: CaptureRun) => Promise<T>,
): Promise<T> {
  const { source } = settings;
  const [, zone] = pick(context.manifest.mirroredDatabases, settings.mirroredDatabase, "mirrored database");
  return withSession(source.url, { signal: options.signal }, async (admin) => {
    const server = await checkServer(admin);
    const slot = slotName(source, options.name ?? server.database, zone.item.id);
    const records = new SlotRecords(await context.fabric.oneLake(zone.item), slot);
    return work({ context, settings, source, options, zone, slot, records, server, admin });
  });
}

const isUpToDate = ({ standing }: Tracked): boolean => standing.kind === "following" || standing.kind === "loaded";

async function waitForFabric(run: CaptureRun, tracked: Tracked): Promise<void> {
  await waitUntilApplied(await TableStore.open(run.context.fabric, run.zone, tracked.catalog), run.options);
  tracked.result.applied = true;
}

export function tablesFailed(failures: { name: string; error: FabdestError }[], others: number): FabdestError {
  const [first] = failures;
  if (first && failures.length === 1 && others === 0) return first.error;
  const lines = failures
    .slice(0, FAILURES_SHOWN)
    .map(({ name, error: { message } }) => `\n- ${message.includes(name) ? "" : `${name}: `}${message}`);
  const problem = `${failures.length} of ${failures.length + others} tables failed:${lines.join("")}\n`;
  return new FabdestError("TABLES_FAILED", problem, "Each catches up by itself once its cause is gone.");
}

/** Brings every table up to now. One that fails does not stop the others: it is thrown once they are done. */
export function captureChanges(
  context: RuntimeContext,
  settings: CaptureSettings,
  options: CaptureOptions = {},
): Promise<CaptureResult> {
  return withRun(context, settings, options, async (run) => {
    await takeTurn(run);
    const record = await checkSlot(run);
    // Read before the catalog, so that the catalog knows of every change that this run will see.
    const present = await readPresent(run.admin);
    const { tables, unmatched, mistyped } = await survey(run, record);
    if (record) await follow(run, tables, record, present);
    if (!mistyped) await loadTables(run, tables, record);
    for (const tracked of options.wait ? tables.filter(isUpToDate) : [])
      await attempt(run, tracked, () => waitForFabric(run, tracked));

    for (const { name } of tables.filter((tracked) => !tracked.isNamed && tracked.saved && !isUpToDate(tracked))) {
      context.log.warn({ table: name }, `${name} is not up to date. A run that names it loads it again.`);
    }
    const { retainedBytes = 0 } = (await findSlot(run.admin, run.slot)) ?? {};
    const result = {
      slot: run.slot,
      retainedBytes,
      tables: tables.filter(isUpToDate).map((tracked) => tracked.result),
    };
    options.onResult?.(result);
    const failed = tables.flatMap(({ name, standing, isNamed }) =>
      isNamed && "error" in standing ? [{ name, error: standing.error }] : [],
    );
    if (mistyped) throw mistyped;
    if (failed.length + unmatched.length > 0) throw tablesFailed([...unmatched, ...failed], result.tables.length);
    return result;
  });
}

/** Removes the slot and the publication from PostgreSQL. The mirrored tables stay. Gives the slot's name. */
export function dropCapture(
  context: RuntimeContext,
  settings: CaptureSettings,
  options: CaptureOptions = {},
): Promise<string> {
  return withRun(context, settings, options, async (run) => {
    await takeTurn(run);
    const { record } = await inspectSlot(run);
    if (!record) {
      const remedy = "Name the slot with --slot, or its mirror with --name. pg_replication_slots lists them.";
      throw new FabdestError("NOT_FOUND", `There is no slot ${run.slot}.`, remedy);
    }
    await dropSlot(run.admin, run.slot);
    await run.records.remove();
    await dropPublication(run.admin, run.slot);
    return run.slot;
  });
}
