/** One container app that runs `fabdest run`. */
import { ContainerApp } from "@pulumi/azure-native/app/index.js";
import type { Vault } from "@pulumi/azure-native/keyvault/index.js";
import type { app } from "@pulumi/azure-native/types/input.js";
import * as pulumi from "@pulumi/pulumi";
import type { ManifestInput } from "../../core/manifest/index.js";
import { storeSecret } from "./access.js";
import { WORKLOAD_PROFILE } from "./environment.js";
import { secretValue } from "./hosted-manifest.js";
import type { AzurePlacement } from "./placement.js";

export interface AppSettings {
  environmentId: pulumi.Input<string>;
  identityId: pulumi.Input<string>;
  image: pulumi.Input<string>;
  /** Whether the image is pulled as the identity. */
  hasRegistry: boolean;
  cpu: number;
  minReplicas: pulumi.Input<number>;
  maxReplicas: number;
  drainSeconds: number;
  environment: Record<string, string>;
  /** The client id of the identity, where it is to read storage accounts. */
  storageIdentity: pulumi.Input<string> | undefined;
  storageName: pulumi.Input<string>;
  manifest: pulumi.Output<ManifestInput>;
  vault: Vault;
  /** The app cannot start before it has these. */
  grants: pulumi.Resource[];
}

const PORT = 8080;
export const STATE_DIR = "/data";
/** Between the end of the drain and the kill. */
const EXIT_SECONDS = 15;
const REQUESTS_PER_REPLICA = 200;

const FIXED_VARIABLES = {
  FABDEST_HOST: "0.0.0.0",
  FABDEST_PORT: String(PORT),
  FABDEST_STATE_DIR: STATE_DIR,
};
const COMPUTED_VARIABLES = [
  "FABDEST_OUTPUTS",
  "FABDEST_OUTPUTS_VERSION",
  "FABDEST_DRAIN_SECONDS",
  "FABDEST_STORAGE_IDENTITY",
];
export const RESERVED_VARIABLES = [...Object.keys(FIXED_VARIABLES), ...COMPUTED_VARIABLES];

function variablesOf(
  { environment, drainSeconds, storageIdentity }: AppSettings,
  outputsUrl: pulumi.Output<string | undefined>,
): app.EnvironmentVarArgs[] {
  const values = {
    // The ingress vouches only for the last address in X-Forwarded-For. A CDN in front of it makes this 2.
    FABDEST_TRUST_PROXY: "1",
    ...environment,
    ...FIXED_VARIABLES,
    ...(storageIdentity !== undefined && { FABDEST_STORAGE_IDENTITY: storageIdentity }),
    FABDEST_DRAIN_SECONDS: String(drainSeconds),
    // A changed secret starts no revision, but a changed variable does.
    FABDEST_OUTPUTS_VERSION: outputsUrl.apply((url) => url?.split("/").at(-1)),
  };
  return [
    ...Object.entries(values).map(([name, value]) => ({ name, value })),
    { name: "FABDEST_OUTPUTS", secretRef: "outputs" },
  ];
}

/** Neither path depends on Fabric: while it is down, events must still be taken. */
function probes(): app.ContainerAppProbeArgs[] {
  const get = (path: string): app.ContainerAppProbeArgs => ({ httpGet: { path, port: PORT }, timeoutSeconds: 5 });
  return [
    { type: "Startup", ...get("/health"), periodSeconds: 6, failureThreshold: 10 },
    { type: "Readiness", ...get("/ready"), periodSeconds: 5, failureThreshold: 6 },
    { type: "Liveness", ...get("/health"), periodSeconds: 15, failureThreshold: 8 },
  ];
}

export function createApp(placement: AzurePlacement, settings: AppSettings): ContainerApp {
  const { name, site, child } = placement;
  const { identityId: identity, manifest, image, cpu, minReplicas, maxReplicas } = settings;
  const outputsUrl = storeSecret(placement, settings.vault, manifest.apply(secretValue));
  const takesEvents = pulumi.unsecret(manifest.apply(({ events = {} }) => Object.keys(events).length > 0));
  const server = pulumi.output(image).apply((reference) => reference.split("/")[0]);
  const ingress = { external: true, targetPort: PORT, transport: "http", allowInsecure: false };
  const busy = { name: "requests", http: { metadata: { concurrentRequests: String(REQUESTS_PER_REPLICA) } } };
  return new ContainerApp(
    name,
    {
      ...site,
      environmentId: settings.environmentId,
      workloadProfileName: WORKLOAD_PROFILE,
      identity: { type: "UserAssigned", userAssignedIdentities: [identity] },
      configuration: {
        // The old revision serves until the new one is ready, so for a while both use the spool.
        activeRevisionsMode: "Single",
        ingress: takesEvents.apply((yes) => (yes ? ingress : undefined)),
        registries: settings.hasRegistry ? [{ server, identity }] : undefined,
        // Its name never changes, as Azure refuses to drop a secret that a running revision uses.
        secrets: [{ name: "outputs", keyVaultUrl: outputsUrl, identity }],
      },
      template: {
        containers: [
          {
            name: "fabdest",
            image,
            resources: { cpu, memory: `${cpu * 2}Gi` },
            env: variablesOf(settings, outputsUrl),
            probes: probes(),
            volumeMounts: [{ volumeName: "state", mountPath: STATE_DIR }],
          },
        ],
        volumes: [{ name: "state", storageType: "AzureFile", storageName: settings.storageName }],
        scale: { minReplicas, maxReplicas, rules: maxReplicas > 1 ? [busy] : undefined },
        terminationGracePeriodSeconds: settings.drainSeconds + EXIT_SECONDS,
      },
    },
    { ...child, dependsOn: settings.grants },
  );
}
