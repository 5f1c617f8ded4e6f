import { randomBytes, randomUUID } from "node:crypto";
import type { Principal } from "../api.js";
import {
  DAY_MS,
  DEFAULT_COLLATION,
  newApplication,
  newCapacity,
  newGroup,
  newPassword,
  newWorkspace,
} from "./records.js";
import {
  type Application,
  type ApplicationProperties,
  type Group,
  type Named,
  STATE_VERSION,
  type TenantSetting,
  type TenantState,
} from "./state.js";
import { RESOURCES } from "./tokens.js";

const OPEN_MIRRORING = {
  properties: {
    source: { type: "GenericMirror", typeProperties: {} },
    target: { type: "MountedRelationalDatabase", typeProperties: { format: "Delta", defaultSchema: "dbo" } },
  },
};

const DESKTOP_SIGN_IN: Partial<ApplicationProperties> = {
  isFallbackPublicClient: true,
  requiredResourceAccess: [RESOURCES.onelake, RESOURCES.graph, RESOURCES.fabric].map(({ appId, permissionId }) => ({
    resourceAppId: appId,
    resourceAccess: [{ id: permissionId, type: "Scope" }],
  })),
};

/** A new tenant with its ready destination. */
export function seedTenant(nowMs: number): TenantState {
  const deployer = newIdentity({ displayName: "local-deployer" }, nowMs);
  const runtime = newIdentity({ displayName: "local-runtime", ...DESKTOP_SIGN_IN }, nowMs);
  const deployerId = deployer.principal.principalId;
  const deployers = { ...newGroup("local-deployers"), memberIds: [deployerId] };
  const user = { ...named("Local User"), userPrincipalName: "user@localhost", revocations: 0 };
  const capacity = newCapacity("local", "West Europe");
  const workspace = newWorkspace({
    displayName: "local",
    capacityId: capacity.id,
    roles: [
      { principalId: deployerId, type: "ServicePrincipal", role: "Admin" },
      { principalId: runtime.principal.principalId, type: "ServicePrincipal", role: "Contributor" },
      { principalId: user.id, type: "User", role: "Contributor" },
    ],
  });
  const warehouse = named("local_warehouse");
  const lakehouse = named("local_lakehouse");
  const mirroredDatabase = named("local_mirror");
  const item = { workspaceId: workspace.id, ownerId: deployerId, createdAtMs: nowMs, readyAtMs: 0 };

  return {
    version: STATE_VERSION,
    tenantId: randomUUID(),
    signingKey: randomBytes(32).toString("hex"),
    clockOffsetMs: 0,
    settings: {},
    ports: {},
    deployer: deployer.principal,
    ready: {
      runtime: runtime.principal,
      capacityId: capacity.id,
      workspaceId: workspace.id,
      warehouse,
      lakehouse,
      mirroredDatabase,
    },
    user,
    applications: [deployer.application, runtime.application],
    servicePrincipals: [deployer, runtime].map(({ principal }) => ({
      id: principal.principalId,
      appId: principal.clientId,
      visibleAtMs: 0,
      properties: {},
    })),
    groups: [deployers],
    capacities: [capacity],
    workspaces: [workspace],
    items: [
      { ...item, ...warehouse, type: "Warehouse", collation: DEFAULT_COLLATION },
      { ...item, ...lakehouse, type: "Lakehouse", sqlEndpointId: randomUUID(), hasSchemas: true },
      {
        ...item,
        ...mirroredDatabase,
        type: "MirroredDatabase",
        sqlEndpointId: randomUUID(),
        definition: { payload: btoa(JSON.stringify(OPEN_MIRRORING)), defaultSchema: "dbo" },
        mirroring: { status: "Running", settledAtMs: 0 },
      },
    ],
    heldNames: [],
    operations: [],
    tenantSettings: tenantSettings(deployers),
    lastFabricCallMs: {},
  };
}

function named(displayName: string): Named {
  return { id: randomUUID(), displayName };
}

function newIdentity(
  properties: ApplicationProperties,
  nowMs: number,
): { application: Application; principal: Principal } {
  const password = newPassword({ displayName: "local", startMs: nowMs, endMs: nowMs + 3650 * DAY_MS, visibleAtMs: 0 });
  const application = { ...newApplication(properties, nowMs, 0), passwords: [password] };
  const principal = { clientId: application.appId, clientSecret: password.secretText, principalId: randomUUID() };
  return { application, principal };
}

/** A new tenant's settings, once an administrator has let the deployers in. */
function tenantSettings(deployers: Group): TenantSetting[] {
  const open = (settingName: string, title: string): TenantSetting => ({ settingName, title, enabled: true });
  const forDeployers = (settingName: string, title: string): TenantSetting => ({
    ...open(settingName, title),
    enabledSecurityGroups: [{ graphId: deployers.id, name: deployers.displayName }],
  });
  return [
    open("OneLakeForThirdParty", "Users can access data stored in OneLake with apps external to Fabric"),
    forDeployers("AllowServicePrincipalsUseReadAdminAPIs", "Service principals can access read-only admin APIs"),
    forDeployers(
      "AllowServicePrincipalsUseWriteAdminAPIs",
      "Service principals can access admin APIs used for updates",
    ),
    forDeployers(
      "ServicePrincipalAccessGlobalAPIs",
      "Service principals can create workspaces, connections, and deployment pipelines",
    ),
    open("ServicePrincipalAccessPermissionAPIs", "Service principals can call Fabric public APIs"),
  ];
}
