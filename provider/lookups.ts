/** Finds what exists already, to use it without managing it. These run in the program, so a preview knows the result. */
import * as pulumi from "@pulumi/pulumi";
import { FabdestError, hasCode, messageOf } from "../core/errors.js";
import { type Capacity, chooseCapacity } from "../fabric/control/capacities.js";
import { ITEM_NOUNS, type ItemKind, listItems, provisionedItem } from "../fabric/control/items.js";
import { requireNamed } from "../fabric/control/named.js";
import { listWorkspaces, getWorkspace as readWorkspace } from "../fabric/control/workspaces.js";
import type { JsonApi } from "../fabric/json-api.js";
import { programDeployer } from "./engine/resource.js";

export interface ExistingWorkspace {
  id: string;
  name: string;
  /** Its capacity's. Absent where it has none. */
  region?: string;
}

export interface ExistingItem {
  workspaceId: string;
  id: string;
  name: string;
  sqlHost: string;
  /** Of a mirrored database, or of a lakehouse with schemas. */
  defaultSchema?: string;
}

async function lookUp<T>(work: (rest: JsonApi) => Promise<T>): Promise<T> {
  // An inline program ends with its last call to the engine, and the engine removes what it has not declared by then.
  const letRunEnd = pulumi.runtime.rpcKeepAlive();
  try {
    return await work(programDeployer().fabric.rest);
  } catch (error) {
    // A pause must not block every plan.
    if (hasCode(error, "CAPACITY_PAUSED") && pulumi.runtime.isDryRun()) {
      await pulumi.log.warn(`An item was not looked up, so what uses it may show as updated. ${messageOf(error)}`);
      return pulumi.unknown as T;
    }
    // The engine prints a RunError without a stack.
    throw error instanceof FabdestError ? new pulumi.RunError(`${error.code}: ${error.message}`) : error;
  } finally {
    // After the promises that wait for the result have run, and a failure has been reported.
    setImmediate(letRunEnd);
  }
}

/** By name or id. Without one, the only capacity that the deployer can use. */
export function getCapacity(nameOrId?: pulumi.Input<string | undefined>): pulumi.Output<Capacity> {
  return pulumi.output(nameOrId).apply((wanted) => lookUp((rest) => chooseCapacity(rest, wanted)));
}

export function getWorkspace(nameOrId: pulumi.Input<string>): pulumi.Output<ExistingWorkspace> {
  return pulumi.output(nameOrId).apply((wanted) =>
    lookUp(async (rest) => {
      const { id, displayName } = requireNamed(await listWorkspaces(rest), wanted, "workspace");
      return { id: id.toLowerCase(), name: displayName, region: (await readWorkspace(rest, id))?.capacityRegion };
    }),
  );
}

/** A warehouse, lakehouse or mirrored database, by name or id. */
export function getItem(
  kind: ItemKind,
  workspace: pulumi.Input<string>,
  nameOrId: pulumi.Input<string>,
): pulumi.Output<ExistingItem> {
  return pulumi.all([workspace, nameOrId]).apply(([workspaceId, wanted]) =>
    lookUp(async (rest) => {
      const { id } = requireNamed(await listItems(rest, workspaceId, kind), wanted, ITEM_NOUNS[kind]);
      const { displayName: name, sqlHost, properties } = await provisionedItem(rest, kind, { workspaceId, id });
      return {
        workspaceId,
        id: id.toLowerCase(),
        name,
        sqlHost,
        defaultSchema: properties?.defaultSchema ?? undefined,
      };
    }),
  );
}
