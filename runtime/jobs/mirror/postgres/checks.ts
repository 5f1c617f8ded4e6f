/** Looks at a capture without changing anything, for the doctor, the status and the metrics. */
import { displayCountOf } from "../../../../core/display.js";
import { FabdestError } from "../../../../core/errors.js";
import { pick } from "../../../../core/manifest/index.js";
import { slotName } from "../../../../core/manifest/postgres.js";
import { displayTableName } from "../../../../core/names.js";
import type { RuntimeContext } from "../../../context.js";
import { describeTables, listTables } from "../../../sources/postgres/catalog.js";
import { selectTables } from "../../../sources/postgres/selection.js";
import { withSession } from "../../../sources/postgres/session.js";
import { findSlot } from "../../../sources/postgres/slot.js";
import { type CaptureSettings, tablesFailed, withRun } from "./capture.js";
import { mistypedRule } from "./plan.js";
import { problemWith } from "./survey.js";

/** Signs in, and checks the server and each table. Says what it found. */
export function checkCapture(context: RuntimeContext, settings: CaptureSettings, name: string): Promise<string> {
  return withRun(context, settings, { name }, async (run) => {
    const { tables, unmatched } = selectTables(await listTables(run.admin), run.source.tables);
    const oids = tables.map(({ oid }) => oid);
    const described = await describeTables(run.admin, oids);
    const mistyped = mistypedRule(settings, described);
    if (mistyped) throw mistyped;
    const unfit = described.flatMap((table) => {
      const error = problemWith(run, table);
      return error ? [{ name: displayTableName(table), error }] : [];
    });
    if (unmatched.length + unfit.length > 0) throw tablesFailed([...unmatched, ...unfit], tables.length - unfit.length);
    return `${run.server.user} can capture ${displayCountOf(tables.length, "table")} over the slot ${run.slot}.`;
  });
}

export interface RetainedWal {
  job: string;
  slot: string;
  bytes: number;
  limitBytes: number | undefined;
  isLost: boolean;
}

/** Of each declared capture whose slot has been made, and whose server answers. */
export async function retainedWal({ manifest, log }: RuntimeContext, signal?: AbortSignal): Promise<RetainedWal[]> {
  const found = Object.entries(manifest.mirrors).map(async ([job, { source, mirroredDatabase }]) => {
    if (source?.kind !== "postgres") return [];
    const slot = slotName(
      source,
      job,
      pick(manifest.mirroredDatabases, mirroredDatabase, "mirrored database")[1].item.id,
    );
    try {
      const state = await withSession(source.url, { signal }, (client) => findSlot(client, slot));
      return state
        ? [{ job, slot, bytes: state.retainedBytes, limitBytes: state.limitBytes, isLost: state.isLost }]
        : [];
    } catch (error) {
      if (!(error instanceof FabdestError)) throw error;
      log.warn({ job, code: error.code }, `The WAL that the slot ${slot} retains is not known: ${error.message}`);
      return [];
    }
  });
  return (await Promise.all(found)).flat();
}
