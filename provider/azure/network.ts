import * as network from "@pulumi/azure-native/network/index.js";
import type * as pulumi from "@pulumi/pulumi";
import type { AzurePlacement } from "./placement.js";

export interface Network {
  subnetId: pulumi.Input<string>;
  egressIp?: pulumi.Output<string>;
}

const ADDRESSES = "10.213.0.0/24";

function createGateway({ name, site, child }: AzurePlacement): {
  id: pulumi.Output<string>;
  ip: pulumi.Output<string>;
} {
  const sku = { name: "Standard" };
  const address = new network.PublicIPAddress(name, { ...site, sku, publicIPAllocationMethod: "Static" }, child);
  const gateway = new network.NatGateway(name, { ...site, sku, publicIpAddresses: [{ id: address.id }] }, child);
  return { id: gateway.id, ip: address.ipAddress as pulumi.Output<string> };
}

/**
 * There is a network even without a fixed address: an environment cannot join one later, and a new environment would
 * have a new URL, which apps that have shipped cannot follow.
 */
export function createNetwork(placement: AzurePlacement, fixedEgressIp: boolean): Network {
  const { name, site, child } = placement;
  const gateway = fixedEgressIp ? createGateway(placement) : undefined;
  const virtualNetwork = new network.VirtualNetwork(
    name,
    { ...site, addressSpace: { addressPrefixes: [ADDRESSES] } },
    { ...child, ignoreChanges: ["subnets"] },
  );
  const subnet = new network.Subnet(
    name,
    {
      resourceGroupName: site.resourceGroupName,
      virtualNetworkName: virtualNetwork.name,
      addressPrefix: ADDRESSES,
      delegations: [{ name: "container-apps", serviceName: "Microsoft.App/environments" }],
      natGateway: gateway && { id: gateway.id },
    },
    child,
  );
  return { subnetId: subnet.id, egressIp: gateway?.ip };
}
