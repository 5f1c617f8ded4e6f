import { randomUUID } from "node:crypto";
import { z } from "zod";
import { BadInput, parse, Refusal } from "../http/refusal.js";
import type { Call, Route } from "../http/router.js";
import { DAY_MS, newPassword } from "../tenant/records.js";
import type { Application, FederatedCredential } from "../tenant/state.js";
import { same, type Tenant } from "../tenant/tenant.js";
import { applicationOf, instant, ownApplicationOf, passwordView } from "./applications.js";
import { found, LIST_PARAMETERS, list, NO_CONTENT, select, type View } from "./odata.js";

const addPasswordSchema = z.strictObject({
  passwordCredential: z
    .strictObject({
      displayName: z.string().nullish(),
      startDateTime: instant.optional(),
      endDateTime: instant.optional(),
    })
    .default({}),
});

const federatedSchema = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w-]{2,119}$/),
  issuer: z.url().max(600),
  subject: z.string().min(1).max(600),
  audiences: z.array(z.string().min(1).max(600)).length(1),
  description: z.string().max(600).nullish(),
});

export function passwordRoutes(route: Route, tenant: Tenant): void {
  route("POST /applications/:key/addPassword", (call) => {
    const application = ownApplicationOf(tenant, call);
    const input = parse(addPasswordSchema, call.body ?? {}).passwordCredential;
    const startMs = input.startDateTime ?? tenant.now();
    const endMs = input.endDateTime ?? startMs + 730 * DAY_MS;
    if (endMs <= startMs) throw new BadInput("endDateTime must be later than startDateTime.");
    const password = newPassword({
      displayName: input.displayName ?? null,
      startMs,
      endMs,
      visibleAtMs: tenant.afterLag(),
    });
    application.passwords.push(password);
    return { body: { ...passwordView(password), secretText: password.secretText } };
  });

  route("POST /applications/:key/removePassword", (call) => {
    const application = ownApplicationOf(tenant, call);
    const { keyId } = parse(z.strictObject({ keyId: z.guid() }), call.body);
    const password = tenant.visible(application.passwords).find((candidate) => same(candidate.keyId, keyId));
    if (!password) throw new BadInput(`No password credential found with keyId as ${keyId}.`);
    application.passwords = application.passwords.filter((other) => other !== password);
    return NO_CONTENT;
  });
}

function federatedView({ id, name, issuer, subject, audiences, description = null }: FederatedCredential): View {
  return { id, name, issuer, subject, audiences, description };
}

function checkDistinct(application: Application, credential: FederatedCredential): void {
  const others = application.federatedCredentials.filter(({ id }) => id !== credential.id);
  if (others.some(({ name }) => name === credential.name)) {
    const message = `FederatedIdentityCredential with name ${credential.name} already exists.`;
    throw new Refusal(409, "Request_MultipleObjectsWithSameKeyValue", message);
  }
  if (others.some(({ issuer, subject }) => issuer === credential.issuer && subject === credential.subject)) {
    throw new BadInput("The combination of issuer and subject must be unique for the application.");
  }
}

export function federatedCredentialRoutes(route: Route, tenant: Tenant): void {
  const path = "/applications/:key/federatedIdentityCredentials";
  const credentialOf = (call: Call): FederatedCredential => {
    const key = call.params.credential;
    const credentials = tenant.visible(applicationOf(tenant, call).federatedCredentials);
    return found(
      credentials.find(({ id, name }) => same(id, key) || name === key),
      key,
    );
  };

  route(`GET ${path}?${LIST_PARAMETERS}`, (call) => {
    const views = tenant.visible(applicationOf(tenant, call).federatedCredentials).map(federatedView);
    return list(tenant, call, views, ["name", "subject"]);
  });

  route(`POST ${path}`, (call) => {
    const application = ownApplicationOf(tenant, call);
    const credential = { ...parse(federatedSchema, call.body), id: randomUUID(), visibleAtMs: tenant.afterLag() };
    checkDistinct(application, credential);
    application.federatedCredentials.push(credential);
    return { status: 201, body: federatedView(credential) };
  });

  route(`GET ${path}/:credential?$select`, (call) => ({ body: select(federatedView(credentialOf(call)), call) }));

  route(`PATCH ${path}/:credential`, (call) => {
    const credential = credentialOf(call);
    const changed = { ...credential, ...parse(federatedSchema.partial(), call.body) };
    if (changed.name !== credential.name) throw new BadInput("The name of a federated credential cannot be changed.");
    checkDistinct(ownApplicationOf(tenant, call), changed);
    Object.assign(credential, changed);
    return NO_CONTENT;
  });

  route(`DELETE ${path}/:credential`, (call) => {
    const application = ownApplicationOf(tenant, call);
    const credential = credentialOf(call);
    application.federatedCredentials = application.federatedCredentials.filter((other) => other !== credential);
    return NO_CONTENT;
  });
}
