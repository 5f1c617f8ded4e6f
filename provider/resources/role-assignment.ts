import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { FabdestError, hasCode } from "../../core/errors.js";
import { unlessAbsent } from "../../fabric/control/absent.js";
import { listItems } from "../../fabric/control/items.js";
import * as api from "../../fabric/control/roles.js";
import type { JsonApi } from "../../fabric/json-api.js";
import {
  adoptField,
  type Definition,
  failuresOf,
  idField,
  type Made,
  type ResourceIdentity,
  tell,
  tellKept,
} from "../engine/definition.js";
import { otherHolder } from "../engine/ownership.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";

const schema = z.strictObject({
  /** The workspace on which the role is held. */
  workspaceId: idField,
  /** The object id of a service principal, a user or a group. It is not an application's client id. */
  principalId: idField,
  /** Default `ServicePrincipal`. */
  principalType: z.enum(api.PRINCIPAL_TYPES).default("ServicePrincipal"),
  /** A principal holds one role on a workspace. */
  role: z.enum(api.ROLES),
  /** Change the role of a principal that holds another one already. Default false: that is refused. */
  adopt: adoptField,
  /**
   * Take the role away when it leaves the program or the stack is destroyed. Default: only if this resource granted it
   * and, for a service principal, no other stack has items in the workspace.
   */
  removeOnDestroy: z.boolean().optional(),
});
type Inputs = z.output<typeof schema>;
export type RoleAssignmentArgs = ArgsOf<typeof schema>;

function requireSameOrAdopted(held: api.Grant | undefined, { role, adopt, principalId }: Inputs): void {
  if (!held || held.role === role || adopt) return;
  const problem = `The principal ${principalId} already holds the role ${held.role} on this workspace.`;
  throw new FabdestError("CHANGE_REFUSED", problem, `Set \`adopt: true\` to make it ${role}.`);
}

async function grant(rest: JsonApi, inputs: Inputs): Promise<Made> {
  const wanted = { principal: { id: inputs.principalId, type: inputs.principalType }, role: inputs.role };
  const held = await api.grantUnlessHeld(rest, inputs.workspaceId, wanted);
  requireSameOrAdopted(held, inputs);
  if (held && held.role !== wanted.role) await api.changeRole(rest, inputs.workspaceId, held, wanted.role);
  return { made: !held };
}

/** Why someone else may rely on the role. */
async function reasonToKeep(rest: JsonApi, stored: Inputs & ResourceIdentity & Made): Promise<string | undefined> {
  if (!stored.made) return "it was there before this resource";
  if (stored.principalType !== "ServicePrincipal") return undefined;
  try {
    const items = (await unlessAbsent(listItems(rest, stored.workspaceId, "items"))) ?? [];
    const other = items.map((item) => otherHolder(item, stored)).find(Boolean);
    return other && `the stack ${other} has items there`;
  } catch (error) {
    if (!hasCode(error, "CAPACITY_PAUSED")) throw error;
    return "a paused capacity hides whether another stack has items there";
  }
}

export const roleAssignment: Definition<Inputs, Made> = {
  type: "RoleAssignment",
  schema,
  outputs: [],
  identity: ({ workspaceId, principalId }) => [workspaceId, principalId],
  shareable: true,
  fixed: ["workspaceId", "principalId"],

  async review(news, olds, { fabric: { rest } }) {
    if (olds) return [];
    const held = (): Promise<api.Grant | undefined> => api.findGrant(rest, news.workspaceId, news.principalId);
    return failuresOf("role", async () => requireSameOrAdopted(await held(), news));
  },

  async create(inputs, { fabric }) {
    const { made } = await grant(fabric.rest, inputs);
    if (!made) tell(`The principal ${inputs.principalId} held a role here already. Whoever granted it may remove it.`);
    return { id: `${inputs.workspaceId}/${inputs.principalId}`, made };
  },

  async read({ workspaceId, principalId }, { fabric }) {
    const held = await unlessAbsent(api.findGrant(fabric.rest, workspaceId, principalId));
    return held && { role: held.role };
  },

  async update(stored, inputs, { fabric }) {
    const { made } = await grant(fabric.rest, { ...inputs, adopt: true });
    return { made: made || stored.made };
  },

  async delete(stored, { fabric: { rest } }) {
    const { workspaceId, principalId, removeOnDestroy } = stored;
    const role = `The role of ${principalId} on the workspace ${workspaceId}`;
    if (removeOnDestroy === false) return tellKept(role, "others may rely on it");
    const reason = removeOnDestroy ? undefined : await reasonToKeep(rest, stored);
    if (reason) tellKept(role, reason);
    else await api.revokeRole(rest, workspaceId, principalId);
  },
};

/** A principal's role on a workspace. */
export class RoleAssignment extends FabricResource {
  constructor(name: string, args: RoleAssignmentArgs, options?: pulumi.CustomResourceOptions) {
    super(roleAssignment, name, args, options);
  }
}
