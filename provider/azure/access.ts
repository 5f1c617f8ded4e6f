/** What the runtime's identity may read in Azure: its own vault, the registry of its image, and its sources' files. */
import { RoleAssignment } from "@pulumi/azure-native/authorization/index.js";
import { Secret, Vault } from "@pulumi/azure-native/keyvault/index.js";
import * as pulumi from "@pulumi/pulumi";
import type { AzurePlacement } from "./placement.js";

/** An azure-native `UserAssignedIdentity` has these, and so has the result of looking one up. */
export type HostIdentity = Record<"id" | "clientId" | "principalId" | "tenantId", pulumi.Input<string>>;

const ROLES = {
  "read-secrets": "4633458b-17de-408a-b874-0445c86b69e6", // Key Vault Secrets User
  "pull-images": "7f951dda-4ed3-4680-a7ca-43fe172d538d", // AcrPull
  // A registry in ABAC mode heeds only this one, and any other only the one above.
  "read-images": "b93aa761-3e63-49ed-ac28-beffa264f7ac", // Container Registry Repository Reader
  "read-blobs": "2a2b9908-6ea1-4ae2-8e65-a410df84e7d1", // Storage Blob Data Reader
};

export function grant(
  { name, child }: AzurePlacement,
  { principalId }: HostIdentity,
  role: keyof typeof ROLES,
  scope: pulumi.Input<string>,
): RoleAssignment {
  // Azure answers with the role's id within the scope's subscription, so any other form would show as drift.
  const subscription = pulumi.output(scope).apply((id) => id.split("/", 3).join("/"));
  const roleDefinitionId = pulumi.interpolate`${subscription}/providers/Microsoft.Authorization/roleDefinitions/${ROLES[role]}`;
  // With the type given, Azure does not wait to find a new identity in Entra.
  const principal = { principalId, principalType: "ServicePrincipal" };
  return new RoleAssignment(`${name}-${role}`, { ...principal, roleDefinitionId, scope }, child);
}

export function createVault({ name, site, child }: AzurePlacement, { tenantId }: HostIdentity): Vault {
  const sku = { family: "A", name: "standard" } as const;
  return new Vault(name, { ...site, properties: { tenantId, sku, enableRbacAuthorization: true } }, child);
}

/** Gives the address of this very version, which a preview may lack. */
export function storeSecret(
  { name, site, child }: AzurePlacement,
  vault: Vault,
  value: pulumi.Input<string>,
): pulumi.Output<string | undefined> {
  const secret = new Secret(
    name,
    { resourceGroupName: site.resourceGroupName, vaultName: vault.name, properties: { value: pulumi.secret(value) } },
    // Deleting a secret takes a right on the vault's data, which the deployer is not given. It goes with the vault.
    { ...child, retainOnDelete: true },
  );
  return pulumi.unsecret(secret.properties.secretUriWithVersion);
}
