import { z } from "zod";
import { BadInput, parse, Refusal } from "../http/refusal.js";
import type { Call, Route } from "../http/router.js";
import { type PrincipalType, ROLES, type RoleAssignment, type Workspace } from "../tenant/state.js";
import { byId, type Tenant } from "../tenant/tenant.js";
import { guidOf, insufficientPrivileges, paged, workspaceOf } from "./conventions.js";

const MAX_ASSIGNMENTS = 1000;

const roleSchema = z.strictObject({ role: z.enum(ROLES) });
const assignmentSchema = roleSchema.extend({
  principal: z.strictObject({
    id: z.guid().toLowerCase(),
    type: z.enum(["User", "Group", "ServicePrincipal"]),
    displayName: z.string().optional(),
  }),
});

/** What the directory knows of a principal, or undefined where it has none of that type and id. */
function principalDetails(tenant: Tenant, id: string, type: PrincipalType): object | undefined {
  const { user, groups, servicePrincipals } = tenant.state;
  if (type === "User") {
    return (
      byId([user], id) && { displayName: user.displayName, userDetails: { userPrincipalName: user.userPrincipalName } }
    );
  }
  if (type === "Group") {
    const group = byId(groups, id);
    return group && { displayName: group.displayName, groupDetails: { groupType: "SecurityGroup" } };
  }
  const principal = byId(tenant.visible(servicePrincipals), id);
  return principal && { displayName: tenant.nameOf(principal), servicePrincipalDetails: { aadAppId: principal.appId } };
}

/** Fabric's examples give an assignment its principal's id, but nothing promises that, so here it is another. */
function assignmentId({ principalId }: RoleAssignment): string {
  return principalId.replace(/^[\da-f]{8}/, (start) =>
    (~Number.parseInt(start, 16) >>> 0).toString(16).padStart(8, "0"),
  );
}

function assignmentOf(workspace: Workspace, call: Call): RoleAssignment {
  const id = guidOf(call, "assignment");
  const assignment = workspace.roles.find((each) => assignmentId(each) === id);
  if (!assignment) throw new Refusal(404, "EntityNotFound", "The requested resource could not be found.");
  return assignment;
}

function checkAnotherAdmin(workspace: Workspace, assignment: RoleAssignment): void {
  if (!workspace.roles.some((other) => other !== assignment && other.role === "Admin")) {
    throw new BadInput("The last Admin of a workspace cannot be changed or removed.");
  }
}

export function roleRoutes(route: Route, tenant: Tenant): void {
  const path = "/workspaces/:workspace/roleAssignments";
  const view = (assignment: RoleAssignment): object => {
    const { principalId: id, type, role } = assignment;
    return { id: assignmentId(assignment), principal: { id, type, ...principalDetails(tenant, id, type) }, role };
  };

  // Those who reach an item through a workspace role are listed with those with whom it is shared.
  route("GET /admin/workspaces/:workspace/items/:item/users?type", (call) => {
    const workspace = tenant.workspace(guidOf(call, "workspace"));
    const item = workspace && byId(tenant.items(workspace.id), guidOf(call, "item"));
    if (!workspace || !item) throw new Refusal(404, "ItemNotFound", "The requested item was not found.");
    const accessDetails = [...workspace.roles, ...(item.shares ?? [])].flatMap(({ principalId: id }) =>
      (["User", "Group", "ServicePrincipal"] as const).flatMap((type) => {
        const details = principalDetails(tenant, id, type);
        return details
          ? { principal: { id, type, ...details }, itemAccessDetails: { type: item.type, permissions: ["Read"] } }
          : [];
      }),
    );
    return { body: { accessDetails } };
  });

  route(`GET ${path}?continuationToken`, (call) =>
    paged(tenant, call, workspaceOf(tenant, call, "Member").roles.map(view)),
  );

  route(`POST ${path}`, (call) => {
    const workspace = workspaceOf(tenant, call, "Member");
    const { principal, role } = parse(assignmentSchema, call.body);
    if (!tenant.hasRole(call.caller.id, workspace.id, role)) throw insufficientPrivileges();
    if (!principalDetails(tenant, principal.id, principal.type)) {
      throw new Refusal(400, "PrincipalNotFound", "The provided principal was not found.");
    }
    if (workspace.roles.some(({ principalId }) => principalId === principal.id)) {
      const message = "The provided principal already has a role assigned in the workspace.";
      throw new Refusal(409, "PrincipalAlreadyHasWorkspaceRolePermissions", message);
    }
    if (workspace.roles.length >= MAX_ASSIGNMENTS)
      throw new BadInput("A workspace holds at most 1,000 role assignments.");
    const assignment = { principalId: principal.id, type: principal.type, role };
    workspace.roles.push(assignment);
    return {
      status: 201,
      headers: { location: `${call.url.href}/${assignmentId(assignment)}` },
      body: view(assignment),
    };
  });

  route(`GET ${path}/:assignment`, (call) => ({ body: view(assignmentOf(workspaceOf(tenant, call, "Member"), call)) }));

  route(`PATCH ${path}/:assignment`, (call) => {
    const workspace = workspaceOf(tenant, call, "Admin");
    const assignment = assignmentOf(workspace, call);
    const { role } = parse(roleSchema, call.body);
    if (role !== "Admin") checkAnotherAdmin(workspace, assignment);
    assignment.role = role;
    return { body: view(assignment) };
  });

  route(`DELETE ${path}/:assignment`, (call) => {
    const workspace = workspaceOf(tenant, call, "Admin");
    const assignment = assignmentOf(workspace, call);
    checkAnotherAdmin(workspace, assignment);
    workspace.roles = workspace.roles.filter((other) => other !== assignment);
    return {};
  });
}
