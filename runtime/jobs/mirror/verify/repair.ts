/** Publishes what makes a table equal to its source. */
import { FabdestError } from "../../../../core/errors.js";
import type { MirrorSettings } from "../../../../core/manifest/mirror.js";
import { evolve, REBUILD } from "../../../../core/mirror/shape.js";
import { commit } from "../../../../fabric/landing-zone/commit.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { isMassDelete, wouldClear } from "../guards.js";
import { type Corrections, isAsSeen } from "../stored/corrections.js";
import type { SourceSide } from "./source-side.js";

export interface Repair {
  store: TableStore;
  settings: MirrorSettings;
  /** As it was before either side was read, and how many rows it had. */
  table: TableState;
  tableRows: number;
  source: SourceSide;
}

/** Those that hold values in the table, and that the source lacks. */
export function uncomparedColumns({ columns }: TableState, { compared }: SourceSide): string[] {
  return columns.filter(({ name, inUse }) => inUse && !compared.has(name)).map(({ name }) => name);
}

function check({ store, settings, table, tableRows, source }: Repair, { deletes, upserts }: Corrections): void {
  if (deletes.count > 0 && source.key.length === 0) {
    const problem = `${store.label} has no key, so Fabric cannot delete its ${deletes.count} extra rows.`;
    throw new FabdestError("CHANGE_REFUSED", problem, `Nothing was changed. To be rid of them, ${REBUILD}.`);
  }
  if (!settings.allowDeletes && isMassDelete(tableRows, tableRows - deletes.count)) {
    const problem = `Repairing ${store.label} would delete ${deletes.count} of its ${tableRows} rows.`;
    const remedy = "Nothing was changed. Check the source; if it is right, pass --allow-deletes (allowDeletes).";
    throw new FabdestError("MASS_DELETE_REFUSED", problem, remedy);
  }
  const cleared = uncomparedColumns(table, source);
  if (upserts.count > 0 && source.key.length > 0 && cleared.length > 0 && !settings.allowMissingColumns) {
    throw wouldClear(source.label, store.label, cleared);
  }
}

/** It moves no position, so every source carries on from where it was. */
export async function publishRepair(repair: Repair, corrections: Corrections): Promise<void> {
  const { store, table, source } = repair;
  check(repair, corrections);
  await commit(store, {
    files: await corrections.stage(store),
    verify: () => source.erased?.verify(),
    decide(current) {
      if (isAsSeen(current, table))
        return { ...current, ...evolve(store.label, current, source), sentRows: current.sentRows + corrections.count };
      const problem = `${store.label} took changes while it was compared, and the repair could undo them.`;
      throw new FabdestError("WRITER_FENCED", problem, "Nothing was changed. Run again while its mirror is idle.");
    },
  });
}
