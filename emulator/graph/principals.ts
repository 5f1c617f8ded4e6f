import { randomUUID } from "node:crypto";
import { z } from "zod";
import { BadInput, parse, Refusal } from "../http/refusal.js";
import type { Answer, Call, Route } from "../http/router.js";
import type { ServicePrincipal } from "../tenant/state.js";
import { same, type Tenant } from "../tenant/tenant.js";
import { annotations } from "./applications.js";
import { groupView } from "./groups.js";
import {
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

const propertiesSchema = z.strictObject({ ...annotations, accountEnabled: z.boolean().optional() });

export function principalView(tenant: Tenant, principal: ServicePrincipal): View {
  return {
    id: principal.id,
    appId: principal.appId,
    displayName: tenant.nameOf(principal),
    appOwnerOrganizationId: tenant.state.tenantId,
    servicePrincipalType: "Application",
    accountEnabled: true,
    description: null,
    notes: null,
    tags: [],
    ...principal.properties,
  };
}

export function principalRoutes(route: Route, tenant: Tenant): void {
  const { state } = tenant;
  const find = ({ params }: Call): ServicePrincipal | undefined => {
    const { name, value } = parseKey(params.key, ["appId"]);
    return tenant.visible(state.servicePrincipals).find((principal) => same(principal[name], value));
  };
  const principalOf = (call: Call): ServicePrincipal => found(find(call), call.params.key);

  // Entra words its refusal of an application that has not replicated in two ways, so the emulator alternates.
  let lagRefusals = 0;
  const unknownApplication = (appId: string): Error => {
    const isLagging = state.applications.some((other) => same(other.appId, appId) && other.deletedAtMs === undefined);
    if (isLagging && ++lagRefusals % 2 === 0) {
      const message =
        "With this permission, the backing application of the service principal being created must be local.";
      return new Refusal(403, "Authorization_RequestDenied", message);
    }
    return new BadInput(`The appId '${appId}' of the service principal does not reference a valid application object.`);
  };

  const create = (
    call: Call,
    appId: string,
    properties: ServicePrincipal["properties"],
    ownerIds: string[],
  ): Answer => {
    const application = tenant.application(appId);
    if (!application) throw unknownApplication(appId);
    requireOwner(tenant, call, application);
    if (state.servicePrincipals.some((other) => other.appId === application.appId && other.deletedAtMs === undefined)) {
      const message = `The service principal cannot be created because the name ${appId} is already in use.`;
      throw new Refusal(409, "Request_MultipleObjectsWithSameKeyValue", message);
    }
    const principal = {
      id: randomUUID(),
      appId: application.appId,
      visibleAtMs: tenant.afterLag(),
      properties,
      ownerIds,
    };
    state.servicePrincipals.push(principal);
    return { status: 201, body: principalView(tenant, principal) };
  };

  route(`GET /servicePrincipals?${LIST_PARAMETERS}`, (call) => {
    const views = tenant.visible(state.servicePrincipals).map((principal) => principalView(tenant, principal));
    return list(tenant, call, views, ["id", "appId", "displayName"]);
  });

  route("POST /servicePrincipals", (call) => {
    const { ownerIds, body } = ownersIn(tenant, call, "post");
    const { appId, ...properties } = parse(propertiesSchema.extend({ appId: z.guid() }), body);
    return create(call, appId, properties, ownerIds);
  });

  route("GET /servicePrincipals/:key/owners?$select", (call) => listOwners(tenant, call, principalOf(call)));

  route("GET /servicePrincipals/:key?$select", (call) => ({
    body: select(principalView(tenant, principalOf(call)), call),
  }));

  route("PATCH /servicePrincipals/:key", (call) => {
    const { ownerIds, body } = ownersIn(tenant, call, "upsert");
    const properties = parse(propertiesSchema, body);
    const principal = find(call);
    if (principal) {
      Object.assign(requireOwner(tenant, call, principal).properties, properties);
      return NO_CONTENT;
    }
    const key = parseKey(call.params.key, ["appId"]);
    if (key.name !== "appId" || !wantsUpsert(call)) throw notFound(key.value);
    return create(call, key.value, properties, ownerIds);
  });

  route("DELETE /servicePrincipals/:key", (call) => {
    requireOwner(tenant, call, principalOf(call)).deletedAtMs = tenant.now();
    return NO_CONTENT;
  });

  route("GET /servicePrincipals/:key/memberOf?$select&$top&$skiptoken", (call) =>
    list(tenant, call, tenant.groupsOf(principalOf(call).id).map(groupView), []),
  );
}
