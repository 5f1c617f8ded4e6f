/** Finds a run's tables, keeps the publication to those that are safe in it, and decides what each one needs. */
import pLimit from "p-limit";
import { excerpt, FabdestError, messageOf } from "../../../../core/errors.js";
import { checkMirroredTableName } from "../../../../core/mirror/naming.js";
import { REBUILD } from "../../../../core/mirror/shape.js";
import { displayTableName } from "../../../../core/names.js";
import { TableStore } from "../../../../fabric/landing-zone/store.js";
import { settle } from "../../../../fabric/landing-zone/view.js";
import { newerFormat } from "../../../queue/record.js";
import { type CatalogTable, describeTables, listTables } from "../../../sources/postgres/catalog.js";
import { laterLsn, parseLsn } from "../../../sources/postgres/lsn.js";
import {
  createPublication,
  findPublication,
  publishTable,
  unpublishTable,
} from "../../../sources/postgres/publication.js";
import { harmOfPublishing, obstacleTo } from "../../../sources/postgres/readiness.js";
import { type Selected, selectTables } from "../../../sources/postgres/selection.js";
import { unusedDeclarations } from "../../../sources/postgres/table.js";
import { emptyResult } from "../run.js";
import { driftBetween, newPartitions } from "./drift.js";
import type { LiveRecord } from "./ownership.js";
import { chosenTypes, mistypedRule, planTable, refuseLostRule } from "./plan.js";
import { attempt, type CaptureRun, POSITION_VERSION, type Position, type Standing, type Tracked } from "./run.js";

export function problemWith({ server, settings }: CaptureRun, catalog: CatalogTable): FabdestError | undefined {
  try {
    checkMirroredTableName(catalog);
  } catch (error) {
    if (!(error instanceof FabdestError)) throw error;
    return new FabdestError(error.code, error.problem, `Leave it out with !${displayTableName(catalog)}.`);
  }
  return obstacleTo(catalog, server, settings.history) ?? harmOfPublishing(catalog, server);
}

function tracking(catalog: CatalogTable, isNamed: boolean): Tracked {
  const name = displayTableName(catalog);
  const result = emptyResult(name);
  return {
    name,
    catalog,
    isNamed,
    exists: false,
    saved: undefined,
    standing: { kind: "toLoad", reason: undefined },
    result,
  };
}

const isFit = ({ standing }: Tracked): boolean => standing.kind === "toLoad";

/** Reads the table's position. A table that holds other rows is not replaced unasked. */
async function readMirrored(run: CaptureRun, tracked: Tracked): Promise<void> {
  const rebuilds = tracked.isNamed && run.options.rebuild === true;
  const store = await TableStore.open(run.context.fabric, run.zone, tracked.catalog);
  const { table } = await settle(store, { dropping: rebuilds });
  const saved = table?.awaitsExtract ? undefined : (table?.positions.postgres as Position | undefined);
  if (saved && saved.version > POSITION_VERSION) throw newerFormat(`The position of ${tracked.name}`, saved.version);
  [tracked.saved, tracked.exists] = [saved, table !== undefined];
  if (rebuilds || saved?.slot === run.slot || !(saved || table?.sentRows || table?.rowsBefore)) return;
  const problem = `The mirrored table ${tracked.name} holds rows from ${saved ? `the slot ${saved.slot}` : "another source"}.`;
  throw new FabdestError("CHANGE_REFUSED", problem, `Leave it out with !${tracked.name}, or ${REBUILD}.`);
}

async function updatePublication(run: CaptureRun, tables: Tracked[], leaving: CatalogTable[]): Promise<void> {
  const { admin, slot, server, context } = run;
  // A table that has lost its identity must leave at once, as its updates fail until it does.
  const harmed = tables.filter(({ catalog }) => catalog.publishedAs && harmOfPublishing(catalog, server));
  for (const tracked of harmed) await attempt(run, tracked, () => unpublishTable(admin, slot, tracked.catalog));
  for (const catalog of leaving) {
    const note = await unpublishTable(admin, slot, catalog).then(
      () => "",
      (error: unknown) => ` ${messageOf(error)}`,
    );
    const table = displayTableName(catalog);
    context.log.warn({ table }, `${table} is no longer mirrored, and keeps the rows that it has.${note}`);
  }
  const joining = tables.filter((tracked) => isFit(tracked) && !tracked.catalog.publishedAs);
  if (joining.length === 0) return;
  if (!(await findPublication(admin, slot)))
    await createPublication(
      admin,
      slot,
      joining.map(({ catalog }) => catalog),
    );
  for (const tracked of joining) await attempt(run, tracked, () => publishTable(admin, slot, tracked.catalog));
}

function standingOf(
  run: CaptureRun,
  { name, catalog, saved, isNamed }: Tracked,
  record: LiveRecord | undefined,
): Standing {
  const toLoad = (reason?: string): Standing => ({ kind: "toLoad", reason });
  if (!saved || (isNamed && run.options.rebuild)) return toLoad();
  if (saved.capture !== record?.id) return toLoad("its slot is new");
  const [own, slots] = [parseLsn(saved.through), parseLsn(record.through)];
  if (own < slots && record.tables[name] !== saved.loadedAt) return toLoad("the slot went on without it");
  const unbounded = saved.table.columns.flatMap((column) => (column.isFound ? column.name : []));
  const plan = planTable(run, catalog, chosenTypes(run, catalog, saved.table), unbounded);
  refuseLostRule(saved.table, plan);
  const drift = driftBetween(saved.table, plan.version, plan.table);
  if (drift) return toLoad(drift);
  const added = newPartitions(saved.table, plan.table);
  return { kind: "following", ...plan, position: saved, through: laterLsn(own, slots), newPartitions: added };
}

export interface Survey extends Pick<Selected, "unmatched"> {
  tables: Tracked[];
  /** A rule names a column that no table has. */
  mistyped: FabdestError | undefined;
}

export async function survey(run: CaptureRun, record: LiveRecord | undefined): Promise<Survey> {
  const { admin, slot, source, options } = run;
  const { tables: named, leftOut, unmatched } = selectTables(await listTables(admin), source.tables);
  const namedOids = new Set(named.map(({ oid }) => oid));
  const published = (await findPublication(admin, slot))?.tables ?? [];
  const all = await describeTables(admin, [...namedOids, ...published], slot);
  for (const column of unusedDeclarations(all, source.columns)) {
    run.context.log.warn({ column }, `A type is declared for ${excerpt(column)}, which is no column of these tables.`);
  }
  const present = new Set(all.map(displayTableName));
  for (const table of Object.keys(record?.tables ?? {}).filter((name) => !present.has(name))) {
    run.context.log.warn(
      { table },
      `${table} was dropped, renamed or unpublished. Its mirror keeps the rows that it has.`,
    );
  }
  const stays = ({ oid }: CatalogTable): boolean =>
    namedOids.has(oid) || (options.keepsOthers === true && !leftOut.has(oid));
  const tables = all.filter(stays).map((catalog) => tracking(catalog, namedOids.has(catalog.oid)));
  const mistyped = mistypedRule(run.settings, all.filter(stays));
  if (mistyped && !record) throw mistyped;
  await pLimit(8).map(tables, (tracked) =>
    attempt(run, tracked, async () => {
      const problem = problemWith(run, tracked.catalog);
      if (problem) throw problem;
      await readMirrored(run, tracked);
    }),
  );
  await updatePublication(
    run,
    tables,
    all.filter((catalog) => !stays(catalog)),
  );
  // A table that was published just now has no position under that `publishedAs`, so it is loaded.
  for (const tracked of tables.filter(isFit)) {
    await attempt(run, tracked, async () => {
      tracked.standing = standingOf(run, tracked, record);
    });
  }
  return { tables, unmatched, mistyped };
}
