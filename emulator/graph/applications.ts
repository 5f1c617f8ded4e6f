import { randomUUID, X509Certificate } from "node:crypto";
import { z } from "zod";
import { BadInput, parse } from "../http/refusal.js";
import type { Answer, Call, Route } from "../http/router.js";
import { newApplication } from "../tenant/records.js";
import type { Application, Credential } from "../tenant/state.js";
import { iso, same, type Tenant } from "../tenant/tenant.js";
import {
  alreadyTaken,
  found,
  LIST_PARAMETERS,
  list,
  NO_CONTENT,
  notFound,
  parseKey,
  select,
  type View,
  wantsUpsert,
} from "./odata.js";
import { listOwners, ownersIn, requireOwner } from "./owners.js";

export const instant = z.iso.datetime({ offset: true }).transform((text) => Date.parse(text));

export const annotations = {
  description: z.string().max(1024).nullish(),
  notes: z.string().max(1024).nullish(),
  tags: z.array(z.string().min(1).max(256)).optional(),
};

const certificateSchema = z.strictObject({
  type: z.literal("AsymmetricX509Cert"),
  usage: z.literal("Verify"),
  key: z.base64(),
  keyId: z.guid().optional(),
  displayName: z.string().nullish(),
  startDateTime: instant.optional(),
  endDateTime: instant.optional(),
});

const applicationSchema = z.strictObject({
  ...annotations,
  displayName: z.string().min(1).max(256),
  uniqueName: z.string().min(1).nullish(),
  signInAudience: z.enum(["AzureADMyOrg", "AzureADMultipleOrgs"]).optional(),
  isFallbackPublicClient: z.boolean().nullish(),
  publicClient: z.strictObject({ redirectUris: z.array(z.url()) }).optional(),
  requiredResourceAccess: z
    .array(
      z.strictObject({
        resourceAppId: z.guid().toLowerCase(),
        resourceAccess: z.array(z.strictObject({ id: z.guid().toLowerCase(), type: z.enum(["Scope", "Role"]) })),
      }),
    )
    .optional(),
  keyCredentials: z.array(certificateSchema).optional(),
});

function credentialView({ keyId, displayName, startMs, endMs }: Credential): View {
  return { keyId, displayName, startDateTime: iso(startMs), endDateTime: iso(endMs) };
}

export function passwordView(password: Application["passwords"][number]): View {
  return { ...credentialView(password), hint: password.secretText.slice(0, 3), secretText: null };
}

export function applicationView(tenant: Tenant, application: Application): View {
  return {
    id: application.id,
    appId: application.appId,
    createdDateTime: iso(application.createdAtMs),
    deletedDateTime: application.deletedAtMs === undefined ? null : iso(application.deletedAtMs),
    uniqueName: null,
    description: null,
    notes: null,
    tags: [],
    signInAudience: "AzureADMyOrg",
    isFallbackPublicClient: null,
    publicClient: { redirectUris: [] },
    requiredResourceAccess: [],
    ...application.properties,
    passwordCredentials: tenant.visible(application.passwords).map(passwordView),
    keyCredentials: tenant.visible(application.certificates).map((certificate) => ({
      ...credentialView(certificate),
      type: "AsymmetricX509Cert",
      usage: "Verify",
      key: null,
    })),
  };
}

function findApplication(tenant: Tenant, key: string | undefined): Application | undefined {
  const { name, value } = parseKey(key, ["appId", "uniqueName"]);
  return tenant
    .visible(tenant.state.applications)
    .find((application) => same(name === "uniqueName" ? application.properties.uniqueName : application[name], value));
}

export function applicationOf(tenant: Tenant, { params }: Call): Application {
  return found(findApplication(tenant, params.key), params.key);
}

export function ownApplicationOf(tenant: Tenant, call: Call): Application {
  return requireOwner(tenant, call, applicationOf(tenant, call));
}

function readCertificate(
  tenant: Tenant,
  input: z.output<typeof certificateSchema>,
): Application["certificates"][number] {
  let certificate: X509Certificate;
  try {
    certificate = new X509Certificate(Buffer.from(input.key, "base64"));
  } catch {
    throw new BadInput("keyCredentials: the key is not an X.509 certificate.");
  }
  return {
    keyId: input.keyId ?? randomUUID(),
    displayName: input.displayName ?? null,
    key: certificate.raw.toString("base64"),
    startMs: input.startDateTime ?? Date.parse(certificate.validFrom),
    endMs: input.endDateTime ?? Date.parse(certificate.validTo),
    visibleAtMs: tenant.afterLag(),
  };
}

export function applicationRoutes(route: Route, tenant: Tenant): void {
  const { state } = tenant;

  // A deleted application keeps its unique name until it is purged, and a new one holds it before it shows.
  const checkUniqueName = (uniqueName: string | null | undefined): void => {
    if (state.applications.some(({ properties }) => same(properties.uniqueName, uniqueName)))
      throw alreadyTaken("uniqueName");
  };

  const create = (call: Call, uniqueName?: string): Answer => {
    const { ownerIds, body } = ownersIn(tenant, call, uniqueName === undefined ? "post" : "upsert");
    const { keyCredentials = [], ...given } = parse(applicationSchema, body);
    const properties = uniqueName === undefined ? given : { ...given, uniqueName };
    checkUniqueName(properties.uniqueName);
    const application: Application = { ...newApplication(properties, tenant.now(), tenant.afterLag()), ownerIds };
    application.certificates = keyCredentials.map((input) => readCertificate(tenant, input));
    state.applications.push(application);
    return { status: 201, body: applicationView(tenant, application) };
  };

  const update = (application: Application, body: unknown): Answer => {
    const { keyCredentials, ...changes } = parse(applicationSchema.partial(), body);
    const { uniqueName } = application.properties;
    if (changes.uniqueName !== undefined && changes.uniqueName !== uniqueName) {
      if (uniqueName) throw new BadInput("The property uniqueName cannot be changed once it is set.");
      checkUniqueName(changes.uniqueName);
    }
    if (keyCredentials) application.certificates = keyCredentials.map((input) => readCertificate(tenant, input));
    Object.assign(application.properties, changes);
    return NO_CONTENT;
  };

  route(`GET /applications?${LIST_PARAMETERS}`, (call) => {
    const views = tenant.visible(state.applications).map((application) => applicationView(tenant, application));
    return list(tenant, call, views, ["id", "displayName", "appId", "uniqueName"]);
  });

  route("POST /applications", (call) => create(call));

  route("GET /applications/:key/owners?$select", (call) => listOwners(tenant, call, applicationOf(tenant, call)));

  route("GET /applications/:key?$select", (call) => ({
    body: select(applicationView(tenant, applicationOf(tenant, call)), call),
  }));

  route("PATCH /applications/:key", (call) => {
    const application = findApplication(tenant, call.params.key);
    if (application) return update(requireOwner(tenant, call, application), ownersIn(tenant, call, "upsert").body);
    const key = parseKey(call.params.key, ["appId", "uniqueName"]);
    if (key.name !== "uniqueName" || !wantsUpsert(call)) throw notFound(key.value);
    return create(call, key.value);
  });

  route("DELETE /applications/:key", (call) => {
    const application = ownApplicationOf(tenant, call);
    const principals = state.servicePrincipals.filter(({ appId }) => appId === application.appId);
    for (const object of [application, ...principals]) object.deletedAtMs ??= tenant.now();
    return NO_CONTENT;
  });
}
