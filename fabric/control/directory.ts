/** Microsoft Graph: how objects are addressed, service principals and groups. */
import type { FabricClient } from "../client.js";
import type { JsonApi } from "../json-api.js";
import { unlessAbsent } from "./absent.js";
import { throughLag, unlessAlready } from "./lag.js";
import { isGuid, type Named, requireNamed, sameText } from "./named.js";

export interface ServicePrincipalInfo {
  id: string;
  appId: string;
  appOwnerOrganizationId?: string;
}

export type Directory = Pick<FabricClient, "graph" | "tokens">;

export const CREATE_IF_MISSING = { prefer: "create-if-missing" };

/**
 * Names the caller as owner of what a request creates. Graph does not promise that for an upsert, and the permission
 * Application.ReadWrite.OwnedBy allows no next step without it. Only its token tells a service principal its own id.
 */
export async function ownedByCaller({ graph, tokens }: Directory): Promise<object> {
  const claims = (await tokens.get("graph")).token.split(".")[1] ?? "";
  const id = /"oid":\s*"([\da-f-]{36})"/i.exec(Buffer.from(claims, "base64url").toString())?.[1];
  return id ? { "owners@odata.bind": [`${graph.baseUrl}/directoryObjects/${id}`] } : {};
}

/** An OData string, ready for a URL. */
export function literal(text: string): string {
  return `'${encodeURIComponent(text.replaceAll("'", "''"))}'`;
}

export async function listDirectory<T>(graph: JsonApi, path: string): Promise<T[]> {
  const entries: T[] = [];
  for (let next: string | undefined = path; next !== undefined; ) {
    const page: { value: T[]; "@odata.nextLink"?: string } = await graph.get(next);
    entries.push(...page.value);
    // Only the link's query is followed, so the token stays with the configured host.
    next = page["@odata.nextLink"] && path.split("?")[0] + new URL(page["@odata.nextLink"]).search;
  }
  return entries;
}

export function listNamed<T>(graph: JsonApi, collection: "applications" | "groups", name: string): Promise<T[]> {
  return listDirectory(graph, `/${collection}?$filter=displayName%20eq%20${literal(name)}`);
}

const principalPath = (clientId: string): string => `/servicePrincipals(appId=${literal(clientId)})`;

export function getServicePrincipal(graph: JsonApi, clientId: string): Promise<ServicePrincipalInfo | undefined> {
  return unlessAbsent(graph.get<ServicePrincipalInfo>(principalPath(clientId)));
}

/** An upsert, so that a repeat makes no twin. */
export function ensureServicePrincipal(directory: Directory, clientId: string): Promise<ServicePrincipalInfo> {
  const { graph } = directory;
  const path = principalPath(clientId);
  return throughLag(graph, async () => {
    const request = {
      method: "PATCH",
      path,
      headers: CREATE_IF_MISSING,
      body: await ownedByCaller(directory),
    } as const;
    return (
      (await getServicePrincipal(graph, clientId)) ??
      (await graph.sendOnce<ServicePrincipalInfo | undefined>(request)).body ??
      graph.get(path)
    );
  });
}

export async function deleteServicePrincipal(graph: JsonApi, id: string): Promise<void> {
  await unlessAbsent(graph.send({ method: "DELETE", path: `/servicePrincipals/${id}` }));
}

export async function requireGroup(graph: JsonApi, nameOrId: string): Promise<Named> {
  const found = isGuid(nameOrId)
    ? [await throughLag(graph, () => graph.get<Named>(`/groups/${nameOrId}`))]
    : await listNamed<Named>(graph, "groups", nameOrId);
  return requireNamed(found, nameOrId, "group");
}

/** Asks the principal, because a group's list of members leaves service principals out. */
export async function isMember(graph: JsonApi, groupId: string, principalId: string): Promise<boolean> {
  const groups = await unlessAbsent(listDirectory<Named>(graph, `/servicePrincipals/${principalId}/memberOf`));
  return groups?.some(({ id }) => sameText(id, groupId)) ?? false;
}

/** False where it was a member already. */
export function addMember(graph: JsonApi, groupId: string, principalId: string): Promise<boolean> {
  const body = { "@odata.id": `${graph.baseUrl}/directoryObjects/${principalId}` };
  const request = { method: "POST", path: `/groups/${groupId}/members/$ref`, body } as const;
  return throughLag(graph, () => unlessAlready(/added object references already exist/, graph.sendOnce(request)));
}

export async function removeMember(graph: JsonApi, groupId: string, principalId: string): Promise<void> {
  // Without `/$ref`, Graph would delete the member itself.
  const request = graph.send({ method: "DELETE", path: `/groups/${groupId}/members/${principalId}/$ref` });
  await unlessAbsent(unlessAlready(/removed object references do not exist/, request));
}
