import type * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import { z } from "zod";
import type { FabricClient } from "../../fabric/client.js";
import { requireGroup } from "../../fabric/control/directory.js";
import * as api from "../../fabric/control/tenant-settings.js";
import { type Definition, failuresOf } from "../engine/definition.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";

const schema = z.strictObject({
  /** The name or object id of an existing security group. */
  group: z.string().min(1),
  /**
   * The default is "Service principals can call Fabric public APIs", which the runtime needs. The other is "Service
   * principals can create workspaces, connections, and deployment pipelines", which a deployer needs.
   */
  setting: z
    .enum(["ServicePrincipalAccessPermissionAPIs", "ServicePrincipalAccessGlobalAPIs"])
    .default("ServicePrincipalAccessPermissionAPIs"),
  /** Take the group off the setting again, and turn that off if it was the last. Default false: others may need it. */
  removeOnDestroy: z.boolean().default(false),
});
type Inputs = z.output<typeof schema>;
export type TenantSettingArgs = ArgsOf<typeof schema, never>;

type SettingEdit = (setting: api.TenantSettingInfo) => api.TenantSettingInfo;

/** A setting is written whole and has no ETag, so two changes at once would lose one. */
const oneAtATime = pLimit(1);

function apply({ rest }: FabricClient, name: string, change: SettingEdit): Promise<void> {
  return oneAtATime(async () => {
    const before = await api.getTenantSetting(rest, name);
    const after = change(before);
    if (after !== before) await api.writeTenantSetting(rest, after);
  });
}

async function groupOf({ graph }: FabricClient, { group }: Inputs): Promise<api.SettingGroup> {
  const { id, displayName } = await requireGroup(graph, group);
  return { graphId: id, name: displayName };
}

export const tenantSetting: Definition<Inputs, { groupId: string }> = {
  type: "TenantSetting",
  schema,
  outputs: ["groupId"],
  identity: ({ setting, group }) => [setting, group],
  resolved: ({ setting, groupId }) => [setting, groupId],
  shareable: true,
  fixed: ["setting"],

  review: (news, _, { fabric }) =>
    failuresOf("group", async () =>
      api.withGroup(await api.getTenantSetting(fabric.rest, news.setting), await groupOf(fabric, news)),
    ),

  async create(inputs, { fabric }) {
    const group = await groupOf(fabric, inputs);
    await apply(fabric, inputs.setting, (setting) => api.withGroup(setting, group));
    return { id: inputs.setting, groupId: group.graphId };
  },

  async read({ setting, groupId }, { fabric }) {
    return api.admits(await api.getTenantSetting(fabric.rest, setting), groupId) ? {} : undefined;
  },

  async update(stored, inputs, deployer) {
    const { groupId } = await tenantSetting.create(inputs, deployer);
    if (groupId !== stored.groupId) await tenantSetting.delete(stored, deployer);
    return { groupId };
  },

  async delete({ setting, groupId, removeOnDestroy }, { fabric }) {
    if (removeOnDestroy) await apply(fabric, setting, (current) => api.withoutGroup(current, groupId));
  },
};

/** Admits a group's service principals to Fabric's API. Everyone else keeps exactly the access that they had. */
export class TenantSetting extends FabricResource {
  declare readonly groupId: pulumi.Output<string>;

  constructor(name: string, args: TenantSettingArgs, options?: pulumi.CustomResourceOptions) {
    super(tenantSetting, name, args, options);
  }
}
