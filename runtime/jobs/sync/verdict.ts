/** The last check before a table changes. */
import { excerpt } from "../../../core/errors.js";
import { displayTableName } from "../../../core/names.js";
import type { Replaced } from "../../../core/values/cell.js";
import { type Comparison, countsOf, massDeleteRefusal, type SyncCounts } from "./modes.js";
import type { SyncPlan, TableColumn } from "./plan.js";
import { checkInsertable, unnamedAudienceRefusal } from "./refusals.js";

export interface RunOptions {
  /** Counts what would change, and changes nothing. */
  dryRun?: boolean | undefined;
  /** Lets a mirror delete any number of rows. */
  allowDeletes?: boolean | undefined;
  /** Stops the sync while it reads its source, with nothing changed. */
  signal?: AbortSignal | undefined;
}

/** What the sync to either kind of table is given. */
export interface SyncRun extends RunOptions {
  /** Collects the values that the settings had stored as something else. */
  replaced: Replaced[];
  cursor?: CursorMove | undefined;
}

/** What a sync with a cursor commits with its rows. The table keeps the text without looking into it. */
export interface CursorMove {
  /** Tells this sync's cursor from others of the same table. */
  name: string;
  next: string;
}

export interface Verdict extends SyncCounts {
  /** In a dry run: why the mass-delete guard would refuse the real one. */
  refusal?: string;
}

/** Gives the counts of a sync that may go ahead, and throws for one that may not. */
export function judge(plan: SyncPlan, current: TableColumn[], comparison: Comparison, options: RunOptions): Verdict {
  const { target } = plan;
  const counts = countsOf(target.mode, comparison);
  if (counts.inserted > 0) checkInsertable(plan, current);
  const table = displayTableName(plan.table);
  const scope = target.audience === undefined ? table : `the audience ${excerpt(target.audience)} in ${table}`;
  if (options.allowDeletes || !plan.effects.deletesOthers || counts.deleted === 0) return counts;
  const refusal =
    massDeleteRefusal(target, scope, comparison) ?? (plan.audience ? undefined : unnamedAudienceRefusal(plan, current));
  if (!refusal) return counts;
  if (options.dryRun) return { ...counts, refusal: refusal.problem };
  throw refusal;
}
