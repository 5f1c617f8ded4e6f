/** Loads tables from a snapshot that meets the slot's changes with no gap and no overlap. */
import type pg from "pg";
import { excerpt, FabdestError, failureOf } from "../../../../core/errors.js";
import { displayTableName } from "../../../../core/names.js";
import { keeper } from "../../../shared-state.js";
import { formatLsn } from "../../../sources/postgres/lsn.js";
import { allRows, changeRows, lockInSnapshot } from "../../../sources/postgres/rows.js";
import { withSession } from "../../../sources/postgres/session.js";
import { createSlot, type ExportedSnapshot } from "../../../sources/postgres/slot.js";
import { unboundedColumns } from "../../../sources/postgres/table.js";
import { type LiveRecord, startSlot } from "./ownership.js";
import { chosenTypes, planTable, refuseLostRule, type TablePlan } from "./plan.js";
import { attempt, type CaptureRun, POSITION_VERSION, type Position, publishSet, type Tracked } from "./run.js";
import { problemWith } from "./survey.js";

const SNAPSHOTS_TRIED = 3;

function announce({ context: { log } }: CaptureRun, { name, standing }: Tracked, { table, version }: TablePlan): void {
  const warn = (message: string): void => log.warn({ table: name }, message);
  if (standing.kind === "toLoad" && standing.reason) warn(`Loading ${name} again, because ${standing.reason}.`);
  else log.info({ table: name }, `Loading ${name}.`);
  for (const column of version.columns.filter(({ isFound }) => isFound)) {
    warn(
      `${name}, column ${excerpt(column.name)} is stored as text: it is a numeric with a value beyond decimal(38,18).`,
    );
  }
  for (const column of table.catalog.columns.filter(({ isGenerated }) => isGenerated)) {
    warn(`${name}, column ${excerpt(column.name)} is left out: it is generated, so its changes are not in the log.`);
  }
}

/** A table that was altered since the snapshot is left for the next one. */
async function loadTable(
  run: CaptureRun,
  tracked: Tracked,
  client: pg.Client,
  record: LiveRecord,
  snapshot: ExportedSnapshot,
): Promise<void> {
  const { settings, options, slot } = run;
  const { name, saved } = tracked;
  const catalog = await lockInSnapshot(client, run.admin, snapshot.name, tracked.catalog.oid, slot);
  if (!catalog?.publishedAs || displayTableName(catalog) !== name) return;
  const problem = problemWith(run, catalog);
  if (problem) throw problem;
  const before = options.rebuild ? undefined : saved?.table;
  const types = chosenTypes(run, catalog, before);
  const plan = planTable(run, catalog, types, await unboundedColumns(client, catalog, types));
  if (before) refuseLostRule(before, plan);
  announce(run, tracked, plan);
  const { table, version } = plan;
  const loadedAt = formatLsn(snapshot.lsn);
  const position: Position = {
    version: POSITION_VERSION,
    slot,
    capture: record.id,
    loadedAt,
    through: loadedAt,
    table: version,
  };
  // A history outlasts a new load, unless it is given up in so many words.
  const rebuild = options.rebuild === true && (!settings.history || settings.allowDeletes);
  const set = {
    label: name,
    isExtract: true,
    rebuild: tracked.exists && !rebuild,
    open: () => changeRows(table, allRows(client, table, options.signal)),
    positions: () => ({ postgres: position }),
  };
  // Over the same slot it is the same source, so a table that has shrunk there shrinks here.
  await publishSet(run, tracked, plan, set, {
    rebuild,
    allowDeletes: settings.allowDeletes || saved?.capture === record.id,
  });
  tracked.standing = { kind: "loaded" };
}

const restKey = ({ slot }: CaptureRun, { name }: Tracked): string => `postgres load ${slot} ${name}`;

/** A schedule must not read a table again and again, only to fail on the same value. */
async function keepResting(run: CaptureRun, tracked: Tracked): Promise<void> {
  const { until = 0, code, problem, remedy } = JSON.parse((await keeper.recall(restKey(run, tracked))) ?? "{}");
  if (run.options.restSeconds && Date.now() < until)
    tracked.standing = { kind: "failed", error: new FabdestError(code, problem, remedy) };
}

async function rest(run: CaptureRun, tracked: Tracked): Promise<void> {
  const { standing } = tracked;
  if (standing.kind !== "failed" || !run.options.restSeconds) return;
  const until = Date.now() + run.options.restSeconds * 1000;
  await keeper.remember(restKey(run, tracked), JSON.stringify({ until, ...failureOf(standing.error) }));
}

/** Without a record, this makes the slot. Else a second slot, which lasts only for the load, gives the snapshot. */
export async function loadTables(run: CaptureRun, tables: Tracked[], existing: LiveRecord | undefined): Promise<void> {
  const { source, options, context } = run;
  const { signal } = options;
  const waiting = (): Tracked[] => tables.filter(({ standing, isNamed }) => isNamed && standing.kind === "toLoad");
  for (const tracked of waiting()) await keepResting(run, tracked);
  let known = existing;
  for (let tried = 0; tried < SNAPSHOTS_TRIED && waiting().length > 0; tried++) {
    await withSession(source.url, { signal, replication: true }, async (replication) => {
      const { record, snapshot } = known
        ? { record: known, snapshot: await createSlot(replication, undefined, context.log) }
        : await startSlot(run, replication);
      known = record;
      for (const tracked of waiting()) {
        await attempt(run, tracked, () =>
          withSession(source.url, { signal }, (client) => loadTable(run, tracked, client, record, snapshot)),
        );
        await rest(run, tracked);
      }
    });
  }
  for (const tracked of waiting()) {
    const error = new FabdestError(
      "SOURCE_CHANGED",
      `${tracked.name} was altered each time that its load began.`,
      "Run again.",
    );
    tracked.standing = { kind: "failed", error };
  }
}
