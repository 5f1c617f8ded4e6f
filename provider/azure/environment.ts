/** The Container Apps environment, with its logs and the file share that holds the spool. */
import { ManagedEnvironment, ManagedEnvironmentsStorage } from "@pulumi/azure-native/app/index.js";
import { getSharedKeysOutput, Workspace } from "@pulumi/azure-native/operationalinsights/index.js";
import { FileShare, listStorageAccountKeysOutput, StorageAccount } from "@pulumi/azure-native/storage/index.js";
import * as pulumi from "@pulumi/pulumi";
import type { AzurePlacement } from "./placement.js";

export interface SpoolLocation {
  resourceGroupName: pulumi.Input<string>;
  accountName: pulumi.Input<string>;
  shareName: pulumi.Input<string>;
}

export const WORKLOAD_PROFILE = "Consumption";
/** Only what is used is billed, and each stream's `spoolMegabytes` is the real bound. */
const SHARE_GIB = 5120;

export function createSpool({ name, site, kept }: AzurePlacement): SpoolLocation {
  const account = new StorageAccount(
    name.replaceAll("-", ""),
    {
      ...site,
      kind: "StorageV2",
      sku: { name: "Standard_LRS" },
      minimumTlsVersion: "TLS1_2",
      enableHttpsTrafficOnly: true,
      allowBlobPublicAccess: false,
      // Container Apps can mount a share only by the account's key.
      allowSharedKeyAccess: true,
    },
    kept,
  );
  const inAccount = { resourceGroupName: site.resourceGroupName, accountName: account.name };
  const share = new FileShare(
    name,
    { ...inAccount, shareName: "spool", shareQuota: SHARE_GIB, accessTier: "TransactionOptimized" },
    kept,
  );
  return { ...inAccount, shareName: share.name };
}

export function createEnvironment(
  { name, site, child }: AzurePlacement,
  subnetId: pulumi.Input<string>,
): ManagedEnvironment {
  const logs = new Workspace(name, { ...site, sku: { name: "PerGB2018" }, retentionInDays: 30 }, child);
  const keys = getSharedKeysOutput({ resourceGroupName: site.resourceGroupName, workspaceName: logs.name }, child);
  return new ManagedEnvironment(
    name,
    {
      ...site,
      // A NAT gateway needs an environment that has workload profiles.
      workloadProfiles: [{ name: WORKLOAD_PROFILE, workloadProfileType: WORKLOAD_PROFILE }],
      vnetConfiguration: { infrastructureSubnetId: subnetId, internal: false },
      appLogsConfiguration: {
        destination: "log-analytics",
        logAnalyticsConfiguration: { customerId: logs.customerId, sharedKey: pulumi.secret(keys.primarySharedKey) },
      },
    },
    child,
  );
}

/** Gives the name by which an app mounts the share. */
export function attachSpool(
  { name, site, child }: AzurePlacement,
  environment: ManagedEnvironment,
  { resourceGroupName, accountName, shareName }: SpoolLocation,
): pulumi.Output<string> {
  const { keys } = listStorageAccountKeysOutput({ resourceGroupName, accountName }, child);
  const accountKey = pulumi.secret(keys.apply(([first]) => first?.value));
  return new ManagedEnvironmentsStorage(
    name,
    {
      resourceGroupName: site.resourceGroupName,
      environmentName: environment.name,
      properties: { azureFile: { accountName, shareName, accountKey, accessMode: "ReadWrite" } },
    },
    // Azure lets only the key of a mount change.
    { ...child, replaceOnChanges: ["properties.azureFile.accountName", "properties.azureFile.shareName"] },
  ).name;
}
