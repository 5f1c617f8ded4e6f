/** Entra applications and their credentials. Each is addressed by its client id. */
import { ApiError } from "../failures.js";
import type { ApiRequest, JsonApi } from "../json-api.js";
import { unlessAbsent } from "./absent.js";
import { CREATE_IF_MISSING, type Directory, listDirectory, literal, ownedByCaller } from "./directory.js";
import { throughLag, unlessAlready } from "./lag.js";

export interface Password {
  keyId: string;
  displayName?: string | null;
  endDateTime: string;
}

export interface Certificate {
  displayName?: string | null;
  type: string;
  usage: string;
  key?: string | null;
  endDateTime?: string;
}

export interface ApplicationSettings {
  displayName: string;
  isFallbackPublicClient?: boolean | null;
  publicClient?: { redirectUris: string[] };
  requiredResourceAccess?: { resourceAppId: string; resourceAccess: { id: string; type: string }[] }[];
  keyCredentials?: Certificate[];
}

export interface ApplicationInfo extends ApplicationSettings {
  /** The object id. */
  id: string;
  /** The client id. */
  appId: string;
  uniqueName?: string | null;
  passwordCredentials: Password[];
}

export interface FederatedCredentialInfo {
  id: string;
  name: string;
  issuer: string;
  subject: string;
  audiences: string[];
}

const byClientId = (clientId: string): string => `/applications(appId=${literal(clientId)})`;

export function getApplication(graph: JsonApi, clientId: string): Promise<ApplicationInfo | undefined> {
  return unlessAbsent(graph.get<ApplicationInfo>(byClientId(clientId)));
}

/** Waits for one that is expected to exist. */
export function requireApplication(graph: JsonApi, clientId: string): Promise<ApplicationInfo> {
  return throughLag(graph, () => graph.get(byClientId(clientId)));
}

/**
 * The application with this unique name, made if it is missing. Display names are not unique, so only this makes a
 * repeat safe. Undefined where the name belongs to an application that has since been renamed or deleted.
 */
export async function ensureApplication(
  directory: Directory,
  uniqueName: string,
  displayName: string,
): Promise<ApplicationInfo | undefined> {
  const { graph } = directory;
  const path = `/applications(uniqueName=${literal(uniqueName)})`;
  const body = { displayName, signInAudience: "AzureADMyOrg", ...(await ownedByCaller(directory)) };
  const request = { method: "PATCH", path, headers: CREATE_IF_MISSING, body } as const;
  try {
    const application = await throughLag(
      graph,
      async () =>
        (await unlessAbsent(graph.get<ApplicationInfo>(path))) ??
        (await graph.sendOnce<ApplicationInfo | undefined>(request)).body ??
        graph.get<ApplicationInfo>(path),
    );
    return application.displayName === displayName ? application : undefined;
  } catch (error) {
    const { cause } = error as Error;
    if (cause instanceof ApiError && cause.apiMessage.includes("same value for property uniqueName")) return undefined;
    throw error;
  }
}

function sendThroughLag(graph: JsonApi, request: ApiRequest): Promise<unknown> {
  return throughLag(graph, () => graph.sendOnce(request));
}

export async function changeApplication(graph: JsonApi, objectId: string, body: ApplicationSettings): Promise<void> {
  await sendThroughLag(graph, { method: "PATCH", path: `/applications/${objectId}`, body });
}

/** A deleted application would hold its unique name, and count toward its maker's quota, for 30 days. */
export async function purgeApplication(graph: JsonApi, objectId: string): Promise<void> {
  await unlessAbsent(graph.send({ method: "DELETE", path: `/applications/${objectId}` }));
  await unlessAbsent(graph.send({ method: "DELETE", path: `/directory/deletedItems/${objectId}` }));
}

/** Sent once. Graph never shows the secret again, so a lost reply leaves a password that must be removed. */
export async function addPassword(
  graph: JsonApi,
  objectId: string,
  passwordCredential: Omit<Password, "keyId">,
): Promise<Password & { secretText: string }> {
  const path = `/applications/${objectId}/addPassword`;
  return (
    await graph.sendOnce<Password & { secretText: string }>({ method: "POST", path, body: { passwordCredential } })
  ).body;
}

export async function removePassword(graph: JsonApi, objectId: string, keyId: string): Promise<void> {
  const request = { method: "POST", path: `/applications/${objectId}/removePassword`, body: { keyId } } as const;
  await throughLag(graph, () => unlessAlready(/No password credential found/, graph.sendOnce(request)));
}

const federatedPath = (objectId: string): string => `/applications/${objectId}/federatedIdentityCredentials`;

export async function findFederatedCredential(
  graph: JsonApi,
  objectId: string,
  name: string,
): Promise<FederatedCredentialInfo | undefined> {
  const all = await listDirectory<FederatedCredentialInfo>(graph, federatedPath(objectId));
  return all.find((credential) => credential.name === name);
}

/** Makes the credential, or changes the one with that id. A name is fixed once made. */
export async function writeFederatedCredential(
  graph: JsonApi,
  objectId: string,
  { name, issuer, subject }: Pick<FederatedCredentialInfo, "name" | "issuer" | "subject">,
  id: string | undefined,
): Promise<void> {
  const body = { issuer, subject, audiences: ["api://AzureADTokenExchange"] };
  if (id) await graph.sendOnce({ method: "PATCH", path: `${federatedPath(objectId)}/${id}`, body });
  else await graph.sendOnce({ method: "POST", path: federatedPath(objectId), body: { name, ...body } });
}

export async function deleteFederatedCredential(graph: JsonApi, objectId: string, id: string): Promise<void> {
  await unlessAbsent(graph.send({ method: "DELETE", path: `${federatedPath(objectId)}/${id}` }));
}
