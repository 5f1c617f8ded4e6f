import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import * as api from "../../fabric/control/directory.js";
import { type Definition, idField } from "../engine/definition.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";

const schema = z.strictObject({
  /** The application's client id, which is an `Application`'s `id`. */
  clientId: idField,
});
export type ServicePrincipalArgs = ArgsOf<typeof schema>;

export const servicePrincipal: Definition<z.output<typeof schema>, { tenantId: string; adopted: boolean }> = {
  type: "ServicePrincipal",
  schema,
  outputs: ["tenantId"],
  identity: ({ clientId }) => [clientId],
  shareable: true,
  lags: true,
  fixed: ["clientId"],

  async create({ clientId }, deployer) {
    const existing = await api.getServicePrincipal(deployer.fabric.graph, clientId);
    const { id, appOwnerOrganizationId } = existing ?? (await api.ensureServicePrincipal(deployer.fabric, clientId));
    const tenantId = deployer.tenantId ?? appOwnerOrganizationId;
    if (tenantId) return { id, tenantId, adopted: existing !== undefined };
    throw new FabdestError("SETTINGS_INVALID", "Entra did not name the tenant.", "Set AZURE_TENANT_ID.");
  },

  async read({ id, clientId }, { fabric }) {
    return (await api.getServicePrincipal(fabric.graph, clientId))?.id === id ? {} : undefined;
  },

  update: async ({ tenantId, adopted }) => ({ tenantId, adopted }),

  /** One that was there before may hold roles elsewhere. It still goes when its application does. */
  async delete({ id, adopted }, { fabric }) {
    if (!adopted) await api.deleteServicePrincipal(fabric.graph, id);
  },
};

/** An application's identity in the tenant. Its `id` is the object id that roles and groups refer to. */
export class ServicePrincipal extends FabricResource {
  declare readonly clientId: pulumi.Output<string>;
  declare readonly tenantId: pulumi.Output<string>;

  constructor(name: string, args: ServicePrincipalArgs, options?: pulumi.CustomResourceOptions) {
    super(servicePrincipal, name, args, options);
  }
}
