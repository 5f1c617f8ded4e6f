/** Takes users out of a declared sync's table, in every audience. */
import { pick } from "../../../core/manifest/index.js";
import type { RuntimeContext } from "../../context.js";
import type { ErasedRows, Erasure } from "../../privacy/erasure.js";

/** Gives nothing for a sync that declares no `userColumn`. */
export async function eraseFromSync(context: RuntimeContext, name: string, erasure: Erasure): Promise<ErasedRows[]> {
  const [, target] = pick(context.manifest.syncs, name, "sync");
  if (target.userColumn === undefined) return [];
  const erase =
    target.on === "lakehouse"
      ? (await import("./lakehouse/erase.js")).eraseFromLakehouse
      : (await import("./warehouse/erase.js")).eraseFromWarehouse;
  return erase(context, target, target.userColumn, erasure);
}
