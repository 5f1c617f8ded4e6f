/** Who the runtime is, and what it may do. */
import * as pulumi from "@pulumi/pulumi";
import type { Identity } from "../../core/manifest/connection.js";
import type { DeepInput } from "../engine/resource.js";
import { Application } from "../resources/application.js";
import { ClientSecret } from "../resources/client-secret.js";
import { FederatedCredential } from "../resources/federated-credential.js";
import { GroupMembership } from "../resources/group-membership.js";
import { RoleAssignment } from "../resources/role-assignment.js";
import { ServicePrincipal } from "../resources/service-principal.js";
import { TenantSetting } from "../resources/tenant-setting.js";
import type { DestinationArgs, RuntimeArgs } from "./arguments.js";
import type { ItemHome } from "./items.js";
import { mistake, type Scope } from "./scope.js";

export interface RuntimeIdentity {
  identity: DeepInput<Identity>;
  /** Who gets the roles. */
  principalId: pulumi.Input<string>;
  principalType: "ServicePrincipal" | "User";
  /** Must exist before the identity can sign in. */
  prerequisites: pulumi.Resource[];
}

export function declareIdentity(
  { name, options }: Scope,
  { runtime = {}, workspace }: DestinationArgs,
): RuntimeIdentity {
  const { identity: choice = { method: "secret" } } = runtime;
  const asService = { principalType: "ServicePrincipal", prerequisites: [] as pulumi.Resource[] } as const;
  if (choice.method === "managed") {
    return {
      ...asService,
      identity: { method: "managed", clientId: choice.clientId },
      principalId: choice.principalId,
    };
  }
  // Not derived from the Pulumi name, so that a change of that keeps the application.
  const workspaceName = pulumi.output("existing" in workspace ? workspace.existing : workspace.name);
  const settings = {
    name: runtime.name ?? workspaceName.apply((text) => `fabdest ${text}`.slice(0, 120)),
    adopt: runtime.adopt,
    desktopSignIn: choice.method === "deviceCode",
    certificates: choice.method === "certificate" ? choice.certificates : undefined,
  };
  const { id: clientId } = new Application(`${name}-runtime`, settings, options);
  const { id: principalId, tenantId } = new ServicePrincipal(`${name}-runtime`, { clientId }, options);
  const application = { tenantId, clientId };
  switch (choice.method) {
    case "certificate": {
      const { method, certificateFile } = choice;
      return { ...asService, principalId, identity: { method, ...application, certificateFile } };
    }
    case "federated": {
      const { method, tokenFile, ...trust } = choice;
      const credential = new FederatedCredential(`${name}-runtime`, { clientId, name: "runtime", ...trust }, options);
      return {
        ...asService,
        principalId,
        identity: { method, ...application, tokenFile },
        prerequisites: [credential],
      };
    }
    case "deviceCode": {
      const identity = { method: choice.method, ...application };
      return { ...asService, identity, principalId: choice.userId, principalType: "User" };
    }
    default: {
      const { method, ...rotation } = choice;
      const { value, issuedAt, expiresAt } = new ClientSecret(`${name}-runtime`, { clientId, ...rotation }, options);
      const identity = { method, ...application, clientSecret: value, issuedAt, expiresAt };
      return { ...asService, principalId, identity };
    }
  }
}

/** One role on each of these workspaces, and the way past the tenant setting if that is asked for. */
export function declareAccess(
  { name, options }: Scope,
  { role = "Contributor", adoptRole: adopt, group, admitGroup, identity, adopt: adoptApplication }: RuntimeArgs,
  { principalId, principalType }: RuntimeIdentity,
  places: Set<ItemHome>,
): pulumi.Resource[] {
  if (admitGroup && group === undefined) throw mistake("runtime.admitGroup", "Name the group in runtime.group.");
  if (group !== undefined && principalType === "User") throw mistake("runtime.group", "A person needs no group.");
  const grant = { principalId, principalType, role, adopt };
  // Another stack may run as an identity that this one did not make, and nothing would tell that it does.
  const mayBeShared = Boolean(adoptApplication) || ["managed", "deviceCode"].includes(identity?.method ?? "");
  const kept = mayBeShared ? { removeOnDestroy: false } : {};
  return [
    ...[...places].map(
      ({ label, id, isBorrowed }) =>
        new RoleAssignment(`${name}-${label}`, { workspaceId: id, ...grant, ...(isBorrowed && kept) }, options),
    ),
    ...(group === undefined ? [] : [new GroupMembership(`${name}-runtime`, { group, principalId, ...kept }, options)]),
    ...(group !== undefined && admitGroup ? [new TenantSetting(`${name}-runtime`, { group }, options)] : []),
  ];
}
