/** Everything that the tenant remembers, as stored in `tenant.json`. Times are milliseconds on the emulator's clock. */
import type { EmulatorSettings, Principal } from "../api.js";
import type { Collation } from "../sql/contract.js";

export const STATE_VERSION = 1;

export interface TenantState {
  version: typeof STATE_VERSION;
  tenantId: string;
  signingKey: string;
  clockOffsetMs: number;
  /** Only those that differ from the defaults. */
  settings: Partial<EmulatorSettings>;
  ports: Partial<Record<Listener, number>>;
  deployer: Principal;
  ready: {
    runtime: Principal;
    capacityId: string;
    workspaceId: string;
    warehouse: Named;
    lakehouse: Named;
    mirroredDatabase: Named;
  };
  user: Named & { userPrincipalName: string; revocations: number };
  applications: Application[];
  servicePrincipals: ServicePrincipal[];
  groups: Group[];
  capacities: Capacity[];
  workspaces: Workspace[];
  items: Item[];
  heldNames: { workspaceId: string; type: ItemType; displayName: string; untilMs: number }[];
  operations: Operation[];
  tenantSettings: TenantSetting[];
  /** By principal id. */
  lastFabricCallMs: Record<string, number>;
}

export type Listener = "entra" | "graph" | "fabric" | "operations" | "onelake" | "sql";

export interface Named {
  id: string;
  displayName: string;
}

/** Entra shows a new object only once it has replicated. */
export interface Replicated {
  visibleAtMs: number;
}

export interface DirectoryObject extends Replicated {
  id: string;
  deletedAtMs?: number;
  ownerIds?: string[];
}

export interface ApplicationProperties {
  displayName: string;
  uniqueName?: string | null;
  description?: string | null;
  notes?: string | null;
  tags?: string[];
  signInAudience?: string;
  isFallbackPublicClient?: boolean | null;
  publicClient?: { redirectUris: string[] };
  requiredResourceAccess?: { resourceAppId: string; resourceAccess: { id: string; type: "Scope" | "Role" }[] }[];
}

export interface Application extends DirectoryObject {
  appId: string;
  createdAtMs: number;
  properties: ApplicationProperties;
  passwords: (Credential & { secretText: string })[];
  /** `key` is the certificate, as base64 DER. */
  certificates: (Credential & { key: string })[];
  federatedCredentials: FederatedCredential[];
}

export interface Credential extends Replicated {
  keyId: string;
  displayName: string | null;
  startMs: number;
  endMs: number;
}

export interface FederatedCredential extends Replicated {
  id: string;
  name: string;
  issuer: string;
  subject: string;
  audiences: string[];
  description?: string | null;
}

export interface ServicePrincipal extends DirectoryObject {
  appId: string;
  properties: { accountEnabled?: boolean; description?: string | null; notes?: string | null; tags?: string[] };
}

export interface Group extends Named {
  memberIds: string[];
}

export interface Capacity extends Named {
  region: string;
  paused: boolean;
}

/** From the least to the most. */
export const ROLES = ["Viewer", "Contributor", "Member", "Admin"] as const;
export type Role = (typeof ROLES)[number];
export type PrincipalType = "User" | "Group" | "ServicePrincipal";

export interface RoleAssignment {
  principalId: string;
  type: PrincipalType;
  role: Role;
}

export interface Workspace extends Named {
  description?: string;
  capacityId?: string;
  assignedAtMs: number;
  sqlHost: string;
  roles: RoleAssignment[];
}

interface ItemBase extends Named {
  workspaceId: string;
  description?: string;
  ownerId: string;
  createdAtMs: number;
  /** When its SQL database can be used. */
  readyAtMs: number;
  shares?: { principalId: string; permission: "Read" | "ReadData" }[];
}

export interface Warehouse extends ItemBase {
  type: "Warehouse";
  collation: Collation;
}

export interface Lakehouse extends ItemBase {
  type: "Lakehouse";
  sqlEndpointId: string;
  hasSchemas: boolean;
}

export interface MirroredDatabase extends ItemBase {
  type: "MirroredDatabase";
  sqlEndpointId: string;
  /** `payload` is `mirroring.json`, as base64. */
  definition?: { payload: string; defaultSchema?: string };
  /** The status that it has from `settledAtMs` on; until then it is on its way there. */
  mirroring: { status: "Initialized" | "Running" | "Paused" | "Stopped"; settledAtMs: number };
}

export type Item = Warehouse | Lakehouse | MirroredDatabase;
export type ItemType = Item["type"];

export interface Operation {
  id: string;
  callerId: string;
  createdAtMs: number;
  doneAtMs: number;
  result?: object;
}

export interface TenantSetting {
  settingName: string;
  title: string;
  enabled: boolean;
  enabledSecurityGroups?: { graphId: string; name: string }[];
  excludedSecurityGroups?: { graphId: string; name: string }[];
}
