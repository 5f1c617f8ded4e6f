import { excerpt, FabdestError } from "../../core/errors.js";
import { REMEDIES } from "../failures.js";
import type { JsonApi } from "../json-api.js";
import { listAll } from "../rest.js";
import { choices, type Named, requireNamed, sameText } from "./named.js";

export interface Capacity extends Named {
  sku: string;
  region: string;
  state: "Active" | "Inactive";
}

/** Those on which the caller is an administrator or a contributor. */
export function listCapacities(rest: JsonApi): Promise<Capacity[]> {
  return listAll(rest, "/capacities");
}

/** By name or id. Without one, the only one that can hold Fabric items, as PP, A and EM capacities cannot. */
export async function chooseCapacity(rest: JsonApi, nameOrId: string | undefined): Promise<Capacity> {
  const all = await listCapacities(rest);
  if (nameOrId !== undefined) return requireNamed(all, nameOrId, "capacity");
  const [only, another] = all.filter(({ sku }) => !/^(PP|A|EM)/.test(sku));
  if (only && !another) return only;
  const problem = `This identity can use ${only ? "more than one" : "no"} Fabric capacity.${choices(all)}`;
  const remedy = only ? "Name one in `capacity`." : "Make it an administrator or a contributor of one.";
  throw new FabdestError("SETTINGS_INVALID", problem, remedy);
}

/** Passes also where the caller may not see the capacity, and then gives false. */
export async function requireActiveCapacity(rest: JsonApi, capacityId: string | undefined): Promise<boolean> {
  const capacity = (await listCapacities(rest)).find(({ id }) => sameText(id, capacityId));
  if (capacity?.state !== "Inactive") return capacity !== undefined;
  const problem = `The capacity ${excerpt(capacity.displayName)} is paused.`;
  throw new FabdestError("CAPACITY_PAUSED", problem, REMEDIES.CAPACITY_PAUSED);
}
