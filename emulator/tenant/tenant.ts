import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { EmulatorSettings } from "../api.js";
import { writePrivateFile } from "../private-file.js";
import { seedTenant } from "./seed.js";
import {
  type Application,
  type Capacity,
  type DirectoryObject,
  type Group,
  type Item,
  type Listener,
  type Replicated,
  ROLES,
  type Role,
  type ServicePrincipal,
  STATE_VERSION,
  type TenantState,
  type Workspace,
} from "./state.js";

const DEFAULT_SETTINGS: EmulatorSettings = {
  tokenLifetimeSeconds: 3599,
  entraLagMs: 0,
  operationMs: 50,
  nameHoldMs: 50,
  pageSize: 100,
  mirroringPollMs: 200,
  keepLastMirroredFile: true,
  applicationPermission: "All",
  writeConflicts: "file",
  statementMs: 0,
};

export const GUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Ids and names are compared without regard to case. */
export function same(a: string | null | undefined, b: string | null | undefined): boolean {
  return typeof a === "string" && a.toLowerCase() === b?.toLowerCase();
}

export function byId<T extends { id: string }>(records: T[], id: string | undefined): T | undefined {
  const wanted = id?.toLowerCase();
  return records.find((record) => record.id === wanted);
}

export function iso(ms: number): string {
  return new Date(ms).toISOString();
}

/** The tenant's state, its clock, and the questions that several services ask of it. */
export class Tenant {
  readonly state: TenantState;
  private readonly file: string;

  constructor(dir: string) {
    this.file = join(dir, "tenant.json");
    this.state = existsSync(this.file) ? readState(this.file) : seedTenant(Date.now());
    // Starting stands for the deployer's own sign-in, so a folder left alone for a month still loads.
    this.state.lastFabricCallMs[this.state.deployer.principalId] = this.now();
    this.save();
  }

  save(): void {
    writePrivateFile(this.file, JSON.stringify(this.state));
  }

  get settings(): EmulatorSettings {
    return { ...DEFAULT_SETTINGS, ...this.state.settings };
  }

  now(): number {
    return Date.now() + this.state.clockOffsetMs;
  }

  /** When an operation that starts now will be done. */
  afterOperation(): number {
    return this.now() + this.settings.operationMs;
  }

  /** When a directory object that is made now will show. */
  afterLag(): number {
    return this.now() + this.settings.entraLagMs;
  }

  origin(listener: Listener): string {
    return `https://localhost:${this.state.ports[listener]}`;
  }

  /** Those that have replicated and are not deleted. */
  visible<T extends Replicated & Partial<DirectoryObject>>(records: T[]): T[] {
    const now = this.now();
    return records.filter((record) => record.visibleAtMs <= now && record.deletedAtMs === undefined);
  }

  application(appId: string | undefined): Application | undefined {
    return this.visible(this.state.applications).find((application) => same(application.appId, appId));
  }

  servicePrincipal(appId: string): ServicePrincipal | undefined {
    return this.visible(this.state.servicePrincipals).find((principal) => same(principal.appId, appId));
  }

  /** A service principal goes by its application's name. */
  nameOf(principal: ServicePrincipal): string | undefined {
    return this.state.applications.find(({ appId }) => appId === principal.appId)?.properties.displayName;
  }

  capacity(id: string | undefined): Capacity | undefined {
    return byId(this.state.capacities, id);
  }

  workspace(id: string | undefined): Workspace | undefined {
    return byId(this.state.workspaces, id);
  }

  capacityOf(workspaceId: string): Capacity | undefined {
    return this.capacity(this.workspace(workspaceId)?.capacityId);
  }

  isPaused(workspaceId: string): boolean {
    return this.capacityOf(workspaceId)?.paused ?? false;
  }

  items(workspaceId: string): Item[] {
    return this.state.items.filter((item) => item.workspaceId === workspaceId);
  }

  isReady(item: Item): boolean {
    return item.readyAtMs <= this.now();
  }

  groupsOf(memberId: string): Group[] {
    return this.state.groups.filter((group) => group.memberIds.includes(memberId));
  }

  /** The principal and every group that it is in, directly or not. */
  identitiesOf(principalId: string): Set<string> {
    const ids = new Set([principalId]);
    for (const id of ids) for (const group of this.groupsOf(id)) ids.add(group.id);
    return ids;
  }

  /** The highest that it holds, itself or through a group. */
  roleOf(principalId: string, workspaceId: string): Role | undefined {
    const ids = this.identitiesOf(principalId);
    const held = this.workspace(workspaceId)?.roles.filter((assignment) => ids.has(assignment.principalId)) ?? [];
    return ROLES.findLast((role) => held.some((assignment) => assignment.role === role));
  }

  hasRole(principalId: string, workspaceId: string, atLeast: Role): boolean {
    const role = this.roleOf(principalId, workspaceId);
    return role !== undefined && ROLES.indexOf(role) >= ROLES.indexOf(atLeast);
  }

  /** A setting without groups covers everyone, and exclusion wins over inclusion. */
  settingAllows(settingName: string, principalId: string): boolean {
    const setting = this.state.tenantSettings.find((candidate) => candidate.settingName === settingName);
    if (!setting?.enabled) return false;
    const ids = this.identitiesOf(principalId);
    const { enabledSecurityGroups: included = [], excludedSecurityGroups: excluded = [] } = setting;
    const holds = (group: { graphId: string }): boolean => ids.has(group.graphId);
    return !excluded.some(holds) && (included.length === 0 || included.some(holds));
  }
}

function readState(file: string): TenantState {
  const remedy = "Delete its folder to start afresh, or choose another folder.";
  let state: TenantState | null;
  try {
    state = JSON.parse(readFileSync(file, "utf8"));
  } catch (error) {
    // The parser's message quotes the file, which holds secrets.
    throw error instanceof SyntaxError ? new Error(`${file} is damaged. ${remedy}`) : error;
  }
  if (state?.version !== STATE_VERSION) {
    throw new Error(`${file} has format version ${state?.version}; this emulator reads ${STATE_VERSION}. ${remedy}`);
  }
  return state;
}
