import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { Refusal } from "../http/refusal.js";
import { type Call, createRouter, type Route } from "../http/router.js";
import { createServer, type Dialect, type Host } from "../http/server.js";
import type { Application, DirectoryObject, ServicePrincipal } from "../tenant/state.js";
import { byId, iso, type Tenant } from "../tenant/tenant.js";
import { type Caller, identify } from "../tenant/tokens.js";
import { applicationRoutes, applicationView } from "./applications.js";
import { federatedCredentialRoutes, passwordRoutes } from "./credentials.js";
import { groupRoutes, userView } from "./groups.js";
import { found, keyAsSegment, LIST_PARAMETERS, list, NO_CONTENT, select, type View } from "./odata.js";
import { requireOwner } from "./owners.js";
import { principalRoutes, principalView } from "./principals.js";

const dialect: Dialect = {
  service: "graph",
  codes: {
    400: "Request_BadRequest",
    401: "InvalidAuthenticationToken",
    403: "Authorization_RequestDenied",
    409: "Directory_ConcurrencyViolation",
  },
  render: ({ code, message }) => ({
    body: { error: { code, message, innerError: { date: iso(Date.now()), "request-id": randomUUID() } } },
  }),
  rewriteUrl: keyAsSegment,
};

const TOKEN_PROBLEMS = {
  expired: "Lifetime validation failed, the token is expired.",
  audience: "Access token validation failure. Invalid audience.",
  invalid: "Access token validation failure.",
};

export function createGraphServer(host: Host): FastifyInstance {
  const { tenant } = host;
  const app = createServer(host, dialect);
  const route = createRouter(app, tenant, {
    prefix: "/v1.0",
    origin: () => tenant.origin("graph"),
    admit: (token, signature) => admit(tenant, token, signature),
  });
  for (const add of [
    applicationRoutes,
    passwordRoutes,
    federatedCredentialRoutes,
    principalRoutes,
    groupRoutes,
    userRoutes,
    deletedItemRoutes,
  ]) {
    add(route, tenant);
  }
  return app;
}

/** Only the deployer holds directory permissions; the user may read their own profile. */
async function admit(tenant: Tenant, token: string, signature: string): Promise<Caller> {
  const caller = await identify(tenant, token, "graph");
  if (typeof caller === "string") throw new Refusal(401, "InvalidAuthenticationToken", TOKEN_PROBLEMS[caller]);
  if (caller.id !== (signature === "GET /me" ? tenant.state.user.id : tenant.state.deployer.principalId)) {
    throw new Refusal(403, "Authorization_RequestDenied", "Insufficient privileges to complete the operation.");
  }
  return caller;
}

function userRoutes(route: Route, tenant: Tenant): void {
  route("GET /me?$select", (call) => ({ body: select(userView(tenant), call) }));

  route(`GET /users?${LIST_PARAMETERS}`, (call) => list(tenant, call, [userView(tenant)], ["id", "userPrincipalName"]));

  route("POST /users/:id/revokeSignInSessions", ({ params }) => {
    found(byId([tenant.state.user], params.id), params.id).revocations++;
    return { body: { value: true } };
  });
}

function deletedItemRoutes(route: Route, tenant: Tenant): void {
  const { state } = tenant;
  const path = "/directory/deletedItems";
  const isDeleted = (object: DirectoryObject): boolean => object.deletedAtMs !== undefined;
  const deletedOf = ({ params }: Call): Application | ServicePrincipal =>
    found(byId([...state.applications, ...state.servicePrincipals].filter(isDeleted), params.id), params.id);
  const view = (object: Application | ServicePrincipal): View =>
    "passwords" in object ? applicationView(tenant, object) : principalView(tenant, object);

  route(`GET ${path}/microsoft.graph.application?${LIST_PARAMETERS}`, (call) =>
    list(tenant, call, state.applications.filter(isDeleted).map(view), ["id", "displayName", "appId", "uniqueName"]),
  );

  route(`GET ${path}/:id?$select`, (call) => ({ body: select(view(deletedOf(call)), call) }));

  route(`POST ${path}/:id/restore`, (call) => {
    const object = requireOwner(tenant, call, deletedOf(call));
    object.deletedAtMs = undefined;
    return { body: view(object) };
  });

  route(`DELETE ${path}/:id`, (call) => {
    const object = requireOwner(tenant, call, deletedOf(call));
    state.applications = state.applications.filter((other) => other !== object);
    state.servicePrincipals = state.servicePrincipals.filter((other) => other !== object);
    return NO_CONTENT;
  });
}
