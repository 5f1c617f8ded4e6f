/** Prints what the schedules of a Destination cost, on each capacity that it uses. */
import type { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import { jobProperty } from "../../core/manifest/deployment.js";
import { scheduleField } from "../../core/manifest/fields.js";
import { type Capacity, chooseCapacity, listCapacities } from "../../fabric/control/capacities.js";
import type { ItemKind } from "../../fabric/control/items.js";
import { findNamed, sameText } from "../../fabric/control/named.js";
import { listWorkspaces } from "../../fabric/control/workspaces.js";
import type { JsonApi } from "../../fabric/json-api.js";
import { tell } from "../engine/definition.js";
import { holdsUnknown } from "../engine/inputs.js";
import { describeCost, type SqlJob } from "../jobs/cost.js";
import type { destinationSchema } from "./arguments.js";
import { itemKindOf } from "./sources.js";

type Inputs = z.output<typeof destinationSchema>;

/** The key of the Destination's own `workspace`, beside those of `workspaces`. */
const MAIN = "";

/** A mirror, and a sync into a lakehouse, write files and send no SQL, unless they read a query of Fabric's. */
function sqlJobs(inputs: Inputs): SqlJob[] {
  const workspaceOf = (kind: ItemKind, key: string | undefined): string => {
    const items: Record<string, { workspace?: string | undefined }> = inputs[kind] ?? {};
    return items[key ?? Object.keys(items)[0] ?? ""]?.workspace ?? MAIN;
  };
  const streams = Object.entries(inputs.events ?? {}).map(([name, { warehouse, schedule = {} }]) => {
    return { job: jobProperty("events", name), workspace: workspaceOf("warehouses", warehouse), schedule };
  });
  const syncs = Object.entries(inputs.syncs ?? {}).flatMap(([name, { on, item, source, schedule }]) => {
    const workspaces = [
      ...(on === "lakehouse" ? [] : [workspaceOf("warehouses", item)]),
      ...(source?.kind === "fabric" ? [workspaceOf(itemKindOf(source.on), source.item)] : []),
    ];
    return schedule ? workspaces.map((workspace) => ({ job: jobProperty("syncs", name), workspace, schedule })) : [];
  });
  return [...streams, ...syncs]
    .filter(({ schedule }) => !holdsUnknown(schedule))
    .map((job) => ({ ...job, schedule: scheduleField.parse(job.schedule) }));
}

/** Undefined where it does not exist yet, or the deployer cannot see it. The workspace's own check reports mistakes. */
async function capacityOf(rest: JsonApi, choice: Inputs["workspace"] | undefined): Promise<Capacity | undefined> {
  if (!choice || holdsUnknown(choice)) return undefined;
  try {
    if ("name" in choice && choice.capacity !== undefined) return await chooseCapacity(rest, choice.capacity);
    const found = findNamed(await listWorkspaces(rest), "name" in choice ? choice.name : choice.existing, "workspace");
    if (!found?.capacityId) return await chooseCapacity(rest, undefined);
    return (await listCapacities(rest)).find(({ id }) => sameText(id, found.capacityId));
  } catch (error) {
    if (error instanceof FabdestError) return undefined;
    throw error;
  }
}

export async function tellCost(inputs: Inputs, rest: JsonApi): Promise<void> {
  const jobs = sqlJobs(inputs);
  const byCapacity = new Map<string | undefined, { sku: string | undefined; jobs: SqlJob[] }>();
  for (const key of new Set(jobs.map(({ workspace }) => workspace))) {
    const capacity = await capacityOf(rest, key === MAIN ? inputs.workspace : inputs.workspaces?.[key]);
    const others = byCapacity.get(capacity?.id)?.jobs ?? [];
    byCapacity.set(capacity?.id, {
      sku: capacity?.sku,
      jobs: [...others, ...jobs.filter((job) => job.workspace === key)],
    });
  }
  for (const each of byCapacity.values()) tell(describeCost(each.jobs, each.sku));
}
