import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { excerpt, FabdestError } from "../../core/errors.js";
import { type Capacity, chooseCapacity } from "../../fabric/control/capacities.js";
import { listItems } from "../../fabric/control/items.js";
import { findNamed, sameText } from "../../fabric/control/named.js";
import * as api from "../../fabric/control/workspaces.js";
import { hasApiCode } from "../../fabric/failures.js";
import type { JsonApi } from "../../fabric/json-api.js";
import { retry } from "../../fabric/retry.js";
import {
  adoptField,
  type Definition,
  dataOptions,
  failuresOf,
  type ResourceIdentity,
  tellKept,
} from "../engine/definition.js";
import { keptForAdopter, markedDescription, requireOursOrAdopted, unmarkedDescription } from "../engine/ownership.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";

export const workspaceSchema = z.strictObject({
  /** Unique in the tenant, and at most 256 characters. A change renames the workspace. */
  name: z
    .string()
    .max(256)
    .regex(/^\S(.*\S)?$/, "Give a name with no blank at either end")
    .refine((name) => !sameText(name, "Admin monitoring"), "Fabric reserves this name"),
  /** Default: whatever it is. The stack's name is added at its end. */
  description: z.string().max(3800).optional(),
  /** A capacity's name or id. Default: the one that it is on, else the only one that the deployer can use. */
  capacity: z.string().min(1).optional(),
  /** Manage the workspace of this name if it exists already. Default false: that is refused. */
  adopt: adoptField,
  /** Delete it when it leaves the program or the stack is destroyed, provided that it is empty by then. Default false. */
  deleteOnDestroy: dataOptions.deleteOnDestroy,
});
type Inputs = z.output<typeof workspaceSchema> & ResourceIdentity;
export type WorkspaceArgs = ArgsOf<typeof workspaceSchema>;

interface Outputs {
  capacityId: string;
  region: string;
}

async function findOwn(rest: JsonApi, inputs: Inputs): Promise<api.WorkspaceInfo | undefined> {
  const listed = findNamed(await api.listWorkspaces(rest), inputs.name, "workspace");
  if (listed) requireOursOrAdopted("workspace", listed, inputs);
  return listed && api.getWorkspace(rest, listed.id);
}

/** A workspace that already has a capacity stays there unless one is named, so the deployer need not see it. */
async function capacityFor(
  rest: JsonApi,
  { capacity }: Inputs,
  existing: api.WorkspaceInfo | undefined,
): Promise<Pick<Capacity, "id" | "region">> {
  const { capacityId: id, capacityRegion: region = "" } = existing ?? {};
  if (id && (capacity === undefined || sameText(capacity, id))) return { id, region };
  const chosen = await chooseCapacity(rest, capacity);
  const moves = existing && region && !sameText(region, chosen.region);
  if (!moves || (await listItems(rest, existing.id, "items")).length === 0) return chosen;
  const problem = `The workspace holds items, so it cannot move from ${region} to ${chosen.region}.`;
  throw new FabdestError("CHANGE_REFUSED", problem, `Choose a capacity in ${region}.`);
}

async function settle(rest: JsonApi, existing: api.WorkspaceInfo, inputs: Inputs): Promise<Outputs> {
  const capacity = await capacityFor(rest, inputs, existing);
  const wanted = { id: existing.id, displayName: inputs.name, description: markedDescription(inputs, existing) };
  if (wanted.displayName !== existing.displayName || wanted.description !== existing.description) {
    await api.describeWorkspace(rest, wanted);
  }
  await api.placeOnCapacity(rest, existing.id, capacity.id);
  return { capacityId: capacity.id, region: capacity.region };
}

function createOrFind(rest: JsonApi, inputs: Inputs): Promise<api.WorkspaceInfo> {
  return retry(rest.retryContext, async (attempt) => {
    const existing = await findOwn(rest, inputs);
    if (existing) return existing;
    const { id: capacityId, region } = await capacityFor(rest, inputs, undefined);
    const body = { displayName: inputs.name, description: markedDescription(inputs), capacityId };
    try {
      return { ...(await api.createWorkspace(rest, body)), capacityId, capacityRegion: region };
    } catch (error) {
      if (!hasApiCode(error, "WorkspaceNameAlreadyExists")) throw error;
      const problem = `The tenant has a workspace ${excerpt(inputs.name)} on which the deployer has no role.`;
      const remedy = "Choose another name, or make the deployer its Admin and set `adopt: true`.";
      // After a lost reply it may be ours, and not listed yet.
      throw new FabdestError("CHANGE_REFUSED", problem, remedy, { transient: attempt > 1 });
    }
  });
}

export const workspace: Definition<z.output<typeof workspaceSchema>, Outputs> = {
  type: "Workspace",
  schema: workspaceSchema,
  outputs: ["capacityId", "region"],
  identity: ({ name }) => [name],
  resolved: ({ id }) => [id],
  holdsData: true,
  fixed: [],

  async review(news, olds, { fabric: { rest } }) {
    let existing: api.WorkspaceInfo | undefined;
    const taken = await failuresOf("name", async () => {
      existing = await findOwn(rest, olds ? { ...news, name: olds.name, adopt: true } : news);
    });
    return [...taken, ...(await failuresOf("capacity", () => capacityFor(rest, news, existing)))];
  },

  async create(inputs, { fabric: { rest } }) {
    const existing = await createOrFind(rest, inputs);
    return { id: existing.id, ...(await settle(rest, existing, inputs)) };
  },

  async read(stored, { fabric: { rest } }) {
    const found = await api.getWorkspace(rest, stored.id);
    if (!found) return undefined;
    const capacityId = found.capacityId ?? "";
    const moved = !sameText(capacityId, stored.capacityId) && (stored.capacity !== undefined || capacityId === "");
    return {
      name: found.displayName,
      ...(stored.description !== undefined && { description: unmarkedDescription(found) }),
      ...(moved && { capacity: capacityId || "none" }),
      capacityId,
      region: found.capacityRegion ?? stored.region,
    };
  },

  async update({ id }, inputs, { fabric: { rest } }) {
    return settle(rest, await rest.get(api.workspacePath(id)), inputs);
  },

  async delete(stored, { fabric: { rest } }) {
    const { id, name } = stored;
    const found = await api.getWorkspace(rest, id);
    if (!found || keptForAdopter("workspace", found, stored)) return;
    const left = (await listItems(rest, id, "items")).filter(({ type }) => type !== "SQLEndpoint");
    if (left.length === 0) return api.deleteWorkspace(rest, id);
    tellKept(`The workspace ${name}`, `it holds ${left.map((item) => item.displayName).join(", ")}`);
  },
};

/** A Fabric workspace on a capacity. Its `id` is Fabric's. */
export class Workspace extends FabricResource {
  declare readonly name: pulumi.Output<string>;
  declare readonly capacityId: pulumi.Output<string>;
  /** The capacity's, such as `East US`. */
  declare readonly region: pulumi.Output<string>;

  constructor(name: string, args: WorkspaceArgs, options?: pulumi.CustomResourceOptions) {
    super(workspace, name, args, options);
  }
}
