import { X509Certificate } from "node:crypto";
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import * as api from "../../fabric/control/applications.js";
import { type Directory, listNamed } from "../../fabric/control/directory.js";
import { findNamed } from "../../fabric/control/named.js";
import type { JsonApi } from "../../fabric/json-api.js";
import { type Definition, failuresOf, idField, type ResourceIdentity } from "../engine/definition.js";
import { digest } from "../engine/digest.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";

function isPublicCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem)) && !pem.includes("PRIVATE KEY");
  } catch {
    return false;
  }
}

export const certificateField = z
  .string()
  .refine(isPublicCertificate, "Give a PEM certificate without its private key");

export const applicationSchema = z.strictObject({
  /** The display name. A change renames the application. */
  name: z.string().trim().min(1).max(120),
  /**
   * Let a person sign in through it from a desktop or by device code, with the delegated permissions that mirroring as
   * a user needs: Azure Storage `user_impersonation`, Graph `User.Read` and Fabric `Item.Read.All`. Default false.
   */
  desktopSignIn: z.boolean().default(false),
  /** The PEM certificates by which it signs in, without their keys. List two while you rotate. Default: left alone. */
  certificates: z.array(certificateField).optional(),
  /** Manage an existing application: `true` finds it by `name`, or give its client id. It is kept on destroy. */
  adopt: z.union([z.boolean(), idField]).default(false),
});
type Inputs = z.output<typeof applicationSchema>;
export type ApplicationArgs = ArgsOf<typeof applicationSchema>;

const REDIRECT_URIS = ["http://localhost", "https://login.microsoftonline.com/common/oauth2/nativeclient"];
/** Permission ids by the API that defines them: Azure Storage, Graph, then Fabric. */
const DELEGATED = new Map([
  ["e406a681-f3d4-42a8-90b6-c2b029497af1", "03e0da56-190b-40ad-a80c-ea378c433f7f"],
  ["00000003-0000-0000-c000-000000000000", "e1fe6dd8-ba31-4d61-89e7-88639da4683d"],
  ["00000009-0000-0000-c000-000000000000", "d2bc95fc-440e-4b0e-bafd-97182de7aef5"],
]);

/** A unique name never changes, so its start tells the stack even after the application has been renamed. */
const uniqueNamePrefix = ({ owner }: ResourceIdentity): string => `fabdest-${digest(owner)}-`;

export function isMadeBy(origin: ResourceIdentity, application: api.ApplicationInfo): boolean {
  return application.uniqueName?.startsWith(uniqueNamePrefix(origin)) ?? false;
}

/** Adds or removes what the desktop sign-in needs, and keeps every other address and permission. */
function desktopSettings(current: api.ApplicationInfo, on: boolean): Partial<api.ApplicationSettings> {
  const otherUris = (current.publicClient?.redirectUris ?? []).filter((uri) => !REDIRECT_URIS.includes(uri));
  const access = new Map((current.requiredResourceAccess ?? []).map((api) => [api.resourceAppId, api.resourceAccess]));
  for (const [resourceAppId, id] of DELEGATED) {
    const others = (access.get(resourceAppId) ?? []).filter((permission) => permission.id !== id);
    access.set(resourceAppId, on ? [...others, { id, type: "Scope" }] : others);
  }
  return {
    isFallbackPublicClient: on,
    publicClient: { redirectUris: on ? [...otherUris, ...REDIRECT_URIS] : otherUris },
    requiredResourceAccess: [...access]
      .filter(([, resourceAccess]) => resourceAccess.length > 0)
      .map(([resourceAppId, resourceAccess]) => ({ resourceAppId, resourceAccess })),
  };
}

function hasDesktopSignIn({
  isFallbackPublicClient,
  publicClient,
  requiredResourceAccess,
}: api.ApplicationInfo): boolean {
  const held = (requiredResourceAccess ?? []).flatMap(({ resourceAccess }) => resourceAccess.map(({ id }) => id));
  const complete = [...DELEGATED.values()].every((id) => held.includes(id));
  return (
    complete && isFallbackPublicClient === true && REDIRECT_URIS.every((u) => publicClient?.redirectUris.includes(u))
  );
}

/** Graph does not give a certificate back, so it is recognised by its fingerprint, which serves as its name. */
function keyCredential(pem: string): api.Certificate {
  const { raw, fingerprint } = new X509Certificate(pem);
  return { displayName: fingerprint, type: "AsymmetricX509Cert", usage: "Verify", key: raw.toString("base64") };
}

/** Graph takes the certificates only as a whole list, which on someone else's application would lock them out. */
function requireNoOtherCertificate(current: api.ApplicationInfo, news: Inputs & ResourceIdentity, olds?: Inputs): void {
  if (!(news.certificates ?? olds?.certificates) || isMadeBy(news, current)) return;
  const ours = [...(news.certificates ?? []), ...(olds?.certificates ?? [])].map((pem) => new X509Certificate(pem));
  // One that was uploaded by hand has another name, so its expiry must do.
  const isOurs = ({ displayName, endDateTime = "" }: api.Certificate): boolean =>
    ours.some(
      ({ fingerprint, validTo }) => fingerprint === displayName || Date.parse(validTo) === Date.parse(endDateTime),
    );
  const other = current.keyCredentials?.find((held) => !isOurs(held));
  if (!other) return;
  const problem = `The application also trusts a certificate that expires ${other.endDateTime}, which would be removed.`;
  throw new FabdestError("CHANGE_REFUSED", problem, "List that one in `certificates` too, or remove it in Entra.");
}

function settle(
  graph: JsonApi,
  current: api.ApplicationInfo,
  news: Inputs & ResourceIdentity,
  olds?: Inputs,
): Promise<void> {
  requireNoOtherCertificate(current, news, olds);
  const certificates = news.certificates ?? (olds?.certificates && []);
  return api.changeApplication(graph, current.id, {
    displayName: news.name,
    ...((news.desktopSignIn || olds?.desktopSignIn) && desktopSettings(current, news.desktopSignIn)),
    ...(certificates && { keyCredentials: certificates.map(keyCredential) }),
  });
}

/** The one to adopt, or one of this name that the stack made. */
async function find(graph: JsonApi, inputs: Inputs & ResourceIdentity): Promise<api.ApplicationInfo | undefined> {
  const { adopt, name } = inputs;
  if (typeof adopt === "string") return api.requireApplication(graph, adopt);
  const candidates = (await listNamed<api.ApplicationInfo>(graph, "applications", name))
    .filter((application) => adopt || isMadeBy(inputs, application))
    .map((application) => ({ ...application, id: application.appId, application }));
  return findNamed(candidates, name, "application")?.application;
}

async function createOrFind(directory: Directory, inputs: Inputs & ResourceIdentity): Promise<api.ApplicationInfo> {
  const { name } = inputs;
  const found = await find(directory.graph, inputs);
  if (found) return found;
  for (let generation = 1; generation <= 20; generation++) {
    const made = await api.ensureApplication(directory, uniqueNamePrefix(inputs) + digest(name, generation), name);
    if (made) return made;
  }
  const problem = `Deleted or renamed applications hold every unique name that ${name} could have.`;
  throw new FabdestError("LIMIT_EXCEEDED", problem, "Delete them permanently in Entra, or choose another name.");
}

export const application: Definition<Inputs, { objectId: string }> = {
  type: "Application",
  schema: applicationSchema,
  outputs: ["objectId"],
  identity: ({ name }) => [name],
  resolved: ({ id }) => [id],
  lags: true,
  fixed: [],

  review: (news, olds, { fabric }) =>
    failuresOf("adopt", async () => {
      const adopted = news.adopt && !olds && (await find(fabric.graph, news));
      if (adopted) requireNoOtherCertificate(adopted, news);
    }),

  async create(inputs, { fabric }) {
    const current = await createOrFind(fabric, inputs);
    await settle(fabric.graph, current, inputs);
    return { id: current.appId, objectId: current.id };
  },

  async read({ id, certificates, desktopSignIn }, { fabric: { graph } }) {
    const found = await api.getApplication(graph, id);
    if (!found) return undefined;
    const held = (found.keyCredentials ?? []).map(({ displayName }) => displayName);
    return {
      name: found.displayName,
      desktopSignIn: desktopSignIn && hasDesktopSignIn(found),
      certificates: certificates?.filter((pem) => held.includes(keyCredential(pem).displayName)),
    };
  },

  async update(stored, inputs, { fabric: { graph } }) {
    if (typeof inputs.adopt === "string" && inputs.adopt !== stored.id) {
      const problem = `This resource manages the application ${stored.id}, not ${inputs.adopt}.`;
      throw new FabdestError("CHANGE_REFUSED", problem, "Declare the other one under a new Pulumi name.");
    }
    await settle(graph, await api.requireApplication(graph, stored.id), inputs, stored);
    return { objectId: stored.objectId };
  },

  async delete(stored, { fabric: { graph } }) {
    const found = stored.adopt ? undefined : await api.getApplication(graph, stored.id);
    if (found && isMadeBy(stored, found)) await api.purgeApplication(graph, found.id);
  },
};

/** An Entra application. Its `id` is the client id. */
export class Application extends FabricResource {
  declare readonly objectId: pulumi.Output<string>;

  constructor(name: string, args: ApplicationArgs, options?: pulumi.CustomResourceOptions) {
    super(application, name, args, options);
  }
}
