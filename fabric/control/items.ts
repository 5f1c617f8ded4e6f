/** Warehouses, lakehouses and mirrored databases. */
import { FabdestError } from "../../core/errors.js";
import type { ItemAddress } from "../../core/manifest/items.js";
import { hasApiCode } from "../failures.js";
import type { JsonApi } from "../json-api.js";
import { listAll, outcomeOf, waitFor } from "../rest.js";
import { unlessAbsent } from "./absent.js";
import { requireActiveCapacity } from "./capacities.js";
import { type Named, sameText } from "./named.js";
import { getWorkspace, workspacePath } from "./workspaces.js";

export const ITEM_NOUNS = { warehouses: "warehouse", lakehouses: "lakehouse", mirroredDatabases: "mirrored database" };
export type ItemKind = keyof typeof ITEM_NOUNS;

export interface ItemInfo extends Named {
  type: string;
  properties?: {
    connectionString?: string | null;
    collationType?: string;
    /** A lakehouse has one only if its schemas are enabled. */
    defaultSchema?: string | null;
    sqlEndpointProperties?: { connectionString?: string | null; provisioningStatus?: string } | null;
  };
}

export function itemPath(kind: ItemKind, { workspaceId, id }: ItemAddress): string {
  return `${workspacePath(workspaceId)}/${kind}/${encodeURIComponent(id)}`;
}

/** `items` lists every kind, also those that this package does not manage. */
export function listItems(rest: JsonApi, workspaceId: string, kind: ItemKind | "items"): Promise<ItemInfo[]> {
  return listAll(rest, `${workspacePath(workspaceId)}/${kind}`);
}

/** Whether the workspace lists its items without this one, and another of them answers, as none does in a pause. */
async function othersAnswerWithout(rest: JsonApi, { workspaceId, id }: ItemAddress): Promise<boolean> {
  const listed = (await unlessAbsent(listItems(rest, workspaceId, "items"))) ?? [];
  if (listed.some((item) => sameText(item.id, id))) return false;
  for (const kind of Object.keys(ITEM_NOUNS) as ItemKind[]) {
    const other = listed.find(({ type }) => sameText(`${type}s`, kind));
    if (other) return (await unlessAbsent(rest.get(itemPath(kind, { workspaceId, id: other.id })))) !== undefined;
  }
  return false;
}

/** Undefined only where the item is certain to be gone. Live items also answer 404 while their capacity is paused. */
export async function getItem(rest: JsonApi, kind: ItemKind, address: ItemAddress): Promise<ItemInfo | undefined> {
  const answer = unlessAbsent(rest.get<ItemInfo>(itemPath(kind, address)));
  const item = await answer.catch(() => undefined);
  if (item) return item;
  // Whatever Fabric said, a paused capacity is the better explanation, and this one names it.
  const workspace = await getWorkspace(rest, address.workspaceId);
  const isKnownToRun = workspace && (await requireActiveCapacity(rest, workspace.capacityId));
  await answer;
  if (!workspace || isKnownToRun || (await othersAnswerWithout(rest, address))) return undefined;
  throw new FabdestError(
    "CAPACITY_PAUSED",
    `The ${ITEM_NOUNS[kind]} ${address.id} does not answer, and this identity cannot see whether its capacity is paused.`,
    "Resume the capacity. If the item was deleted, make this identity a contributor of the capacity, which lets it tell.",
  );
}

export function sqlHostOf({ properties }: ItemInfo): string | undefined {
  return properties?.connectionString ?? properties?.sqlEndpointProperties?.connectionString ?? undefined;
}

/** Gives the item once its SQL endpoint is there. */
export function provisionedItem(
  rest: JsonApi,
  kind: ItemKind,
  address: ItemAddress,
): Promise<ItemInfo & { sqlHost: string }> {
  return waitFor(`the SQL endpoint of the ${ITEM_NOUNS[kind]} ${address.id}`, async () => {
    const item = await rest.get<ItemInfo>(itemPath(kind, address));
    const status = item.properties?.sqlEndpointProperties?.provisioningStatus;
    if (status === "Failed") {
      const problem = `Fabric failed to make the SQL endpoint of the ${ITEM_NOUNS[kind]} ${item.displayName}.`;
      throw new FabdestError("REQUEST_FAILED", problem, "Retry it in the Fabric portal, then run this again.");
    }
    const sqlHost = sqlHostOf(item);
    return sqlHost && status !== "InProgress" ? { ...item, sqlHost } : undefined;
  });
}

/** Not repeated after a lost reply: the caller looks for the name first. A deleted item may hold it for minutes. */
export function createItem(
  rest: JsonApi,
  kind: ItemKind,
  workspaceId: string,
  body: Omit<Named, "id">,
): Promise<ItemInfo> {
  return waitFor(`Fabric to release the name ${body.displayName}`, async () => {
    try {
      const path = `${workspacePath(workspaceId)}/${kind}`;
      const item = await outcomeOf(rest, await rest.sendOnce<ItemInfo>({ method: "POST", path, body }));
      if (item) return item;
    } catch (error) {
      if (hasApiCode(error, "ItemDisplayNameNotAvailableYet")) return undefined;
      if (!hasApiCode(error, "ItemDisplayNameAlreadyInUse")) throw error;
    }
    // An operation that an earlier attempt began holds the name before the item is listed.
    const problem = `The name ${body.displayName} is taken by an item that is not listed as a ${ITEM_NOUNS[kind]}.`;
    throw new FabdestError("REQUEST_FAILED", problem, "Choose another name.", { transient: true });
  });
}

export async function describeItem(rest: JsonApi, kind: ItemKind, address: ItemAddress, body: object): Promise<void> {
  await rest.send({ method: "PATCH", path: itemPath(kind, address), body });
}

export async function deleteItem(rest: JsonApi, kind: ItemKind, address: ItemAddress): Promise<void> {
  await unlessAbsent(rest.send({ method: "DELETE", path: itemPath(kind, address) }));
}
