/** A principal holds one role on a workspace. */
import type { JsonApi } from "../json-api.js";
import { listAll } from "../rest.js";
import { unlessAbsent } from "./absent.js";
import { throughLag } from "./lag.js";
import { sameText } from "./named.js";
import { workspacePath } from "./workspaces.js";

export const ROLES = ["Admin", "Member", "Contributor", "Viewer"] as const;
export const PRINCIPAL_TYPES = ["ServicePrincipal", "User", "Group"] as const;

export interface Grant {
  principal: { id: string; type: (typeof PRINCIPAL_TYPES)[number] };
  role: (typeof ROLES)[number];
}

export interface HeldGrant extends Grant {
  /** Fabric does not promise that this is the principal's. */
  id: string;
}

const grantsPath = (workspaceId: string): string => `${workspacePath(workspaceId)}/roleAssignments`;

/** The caller must be a Member or an Admin: a Contributor cannot read even its own role. */
export async function findGrant(
  rest: JsonApi,
  workspaceId: string,
  principalId: string,
): Promise<HeldGrant | undefined> {
  const grants = await listAll<HeldGrant>(rest, grantsPath(workspaceId));
  return grants.find(({ principal }) => sameText(principal.id, principalId));
}

/** Gives the role that the principal held already, if any. */
export function grantUnlessHeld(rest: JsonApi, workspaceId: string, grant: Grant): Promise<HeldGrant | undefined> {
  return throughLag(rest, async () => {
    const held = await findGrant(rest, workspaceId, grant.principal.id);
    if (!held) await rest.sendOnce({ method: "POST", path: grantsPath(workspaceId), body: grant });
    return held;
  });
}

const grantPath = (workspaceId: string, { id }: HeldGrant): string =>
  `${grantsPath(workspaceId)}/${encodeURIComponent(id)}`;

export async function changeRole(
  rest: JsonApi,
  workspaceId: string,
  held: HeldGrant,
  role: Grant["role"],
): Promise<void> {
  await rest.send({ method: "PATCH", path: grantPath(workspaceId, held), body: { role } });
}

export async function revokeRole(rest: JsonApi, workspaceId: string, principalId: string): Promise<void> {
  const held = await unlessAbsent(findGrant(rest, workspaceId, principalId));
  if (held) await unlessAbsent(rest.send({ method: "DELETE", path: grantPath(workspaceId, held) }));
}
