/** Tells the runtimes of a Destination that its jobs have changed. */
import { hasCode } from "../../core/errors.js";
import { type JobChange, type RecordPlace, recordJobChanges } from "../../fabric/deployment/job-changes.js";
import { tell } from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { inTurn } from "../engine/in-turn.js";

export interface Deployed {
  deployedAt: string;
}

/** Later than `earlier` even where this machine's clock is behind the last deployer's. */
export function timeAfter(earlier = new Date(0).toISOString()): string {
  return new Date(Math.max(Date.now(), Date.parse(earlier) + 1)).toISOString();
}

/** Jobs are updated side by side, and share one record. */
export function announceToRuntimes(
  { fabric }: Deployer,
  deployment: string,
  places: RecordPlace[],
  changes: JobChange[],
): Promise<void> {
  const write = async (): Promise<void> => {
    for (const place of new Map(places.map((each) => [JSON.stringify(each), each])).values()) {
      await recordJobChanges(fabric, place, deployment, changes).catch((error: unknown) => {
        // No runtime writes to an item that has been deleted.
        if (hasCode(error, "NOT_FOUND")) return;
        if (!hasCode(error, "CAPACITY_PAUSED") || changes.some(({ effect }) => effect === "binding")) throw error;
        tell(`warning: A runtime on the earlier outputs will not learn of this change. ${error.message}`);
      });
    }
  };
  return inTurn(write);
}
