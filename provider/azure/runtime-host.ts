import { UserAssignedIdentity } from "@pulumi/azure-native/managedidentity/index.js";
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { JOB_SECTIONS } from "../../core/manifest/deployment.js";
import type { ManifestInput } from "../../core/manifest/index.js";
import { declaredJobsOf } from "../destination/declared-jobs.js";
import { createVault, grant, type HostIdentity } from "./access.js";
import { type AppSettings, createApp, RESERVED_VARIABLES, STATE_DIR } from "./container-app.js";
import { attachSpool, createEnvironment, createSpool, type SpoolLocation } from "./environment.js";
import { checkJob, type HostFacts } from "./hosted-jobs.js";
import { hostedManifest } from "./hosted-manifest.js";
import { createNetwork, type Network } from "./network.js";
import { inputField, type PlacementArgs, parseArgs, place, placementSchema } from "./placement.js";

export interface RuntimeHostArgs extends PlacementArgs {
  /** A `Destination`'s `manifest`. Each change, such as a rotated secret, starts a new revision. */
  manifest: pulumi.Input<ManifestInput>;
  /** Built from this package's Dockerfile, such as `acme.azurecr.io/fabdest:0.1.0`. */
  image: pulumi.Input<string>;
  /** The Azure id of the image's container registry, which the identity may then pull from. Default: a public image. */
  registryId?: pulumi.Input<string>;
  /** By account name: the Azure id of a storage account, or of one of its containers, that sources may read. */
  storageAccounts?: Record<string, pulumi.Input<string>>;
  /** Folders that your own image adds, with files that sources read. */
  imageFolders?: string[];
  /** A `UserAssignedIdentity`. Give it to the `Destination` too, and no client secret exists. Default: a new one. */
  identity?: HostIdentity;
  /** Cores for each replica, 0.5 to 4 in steps of 0.25. Each core comes with 2 GiB. Default 1. */
  cpu?: number;
  /** Replicas that take events. Default 1. */
  minReplicas?: number;
  /** Above 1, every stream needs `kafka`, and syncs and mirrors move to a second app. Default `minReplicas`. */
  maxReplicas?: number;
  /** How long a stopping replica may take to finish its requests and loads: 5 to 585. Default 120. */
  drainSeconds?: number;
  /** Send all outbound traffic from one address, `egressIp`, through a NAT gateway. Default false. */
  fixedEgressIp?: boolean;
  /**
   * An empty subnet of /27 or larger that is delegated to `Microsoft.App/environments`, from which private sources can
   * be reached. A change gives the collector a new URL. Default: a network of the host's own.
   */
  subnetId?: pulumi.Input<string>;
  /** A file share that exists, such as the `spool` that a destroyed stack left. Default: a new one. */
  spool?: SpoolLocation;
  /** More variables for the runtime, such as `FABDEST_LOG`. They are not secret. */
  environment?: Record<string, string>;
}

const replicas = z.int().min(1).max(300);
const variableName = z.string().refine((name) => !RESERVED_VARIABLES.includes(name));

const schema = placementSchema
  .extend({
    manifest: inputField,
    image: inputField,
    registryId: inputField.optional(),
    storageAccounts: z.record(z.string().regex(/^[a-z0-9]{3,24}$/), inputField).default({}),
    imageFolders: z.array(z.string().startsWith("/")).default([]),
    identity: inputField.optional(),
    cpu: z.number().min(0.5).max(4).multipleOf(0.25).default(1),
    minReplicas: replicas.default(1),
    maxReplicas: replicas.optional(),
    drainSeconds: z.int().min(5).max(585).default(120),
    fixedEgressIp: z.boolean().default(false),
    subnetId: inputField.optional(),
    spool: z.strictObject({ resourceGroupName: inputField, accountName: inputField, shareName: inputField }).optional(),
    environment: z
      .record(variableName, z.string("Give plain text; secrets belong in the Destination"), {
        error: ({ code }) => (code === "invalid_key" ? "The host sets this variable itself" : undefined),
      })
      .default({}),
  })
  .refine(({ minReplicas, maxReplicas = minReplicas }) => maxReplicas >= minReplicas, {
    path: ["maxReplicas"],
    message: "This is less than minReplicas",
  })
  .refine(({ fixedEgressIp, subnetId }) => !fixedEgressIp || subnetId === undefined, {
    path: ["fixedEgressIp"],
    message: "A subnet of your own needs a NAT gateway of your own",
  });

/** The manifest is unknown in a preview that changes it, but a job's own settings are mostly known. */
function checkDeclaredJobs(manifest: object, facts: HostFacts): pulumi.Output<unknown> {
  const jobs = declaredJobsOf(manifest);
  const checks = JOB_SECTIONS.flatMap((section) =>
    Object.entries<object>(jobs?.[section] ?? {}).map(([name, job]) =>
      pulumi.output(job).apply((settings) => checkJob(section, name, settings, facts)),
    ),
  );
  return pulumi.unsecret(pulumi.all(checks));
}

type AppShare = Pick<AppSettings, "manifest" | "minReplicas" | "maxReplicas"> & { name: string };

/** Every replica would run each sync and mirror, so beyond one they get an app of their own. The first keeps the URL. */
function divide(
  name: string,
  manifest: pulumi.Output<ManifestInput>,
  scale: Record<"minReplicas" | "maxReplicas", number>,
): AppShare[] {
  if (scale.maxReplicas === 1) return [{ name, manifest, ...scale }];
  const without = (jobs: Partial<ManifestInput>): pulumi.Output<ManifestInput> =>
    manifest.apply((all) => ({ ...all, ...jobs }));
  const isNeeded = manifest.apply(({ syncs, mirrors }) => Object.keys({ ...syncs, ...mirrors }).length > 0);
  const minReplicas = pulumi.unsecret(isNeeded).apply((needed) => (needed ? 1 : 0));
  return [
    { name, manifest: without({ syncs: {}, mirrors: {} }), ...scale },
    { name: `${name}-jobs`, manifest: without({ events: {} }), minReplicas, maxReplicas: 1 },
  ];
}

/**
 * The runtime on Azure Container Apps, with its manifest in Key Vault and its spool on a file share that is kept on
 * destroy. Only the collector can be reached from outside.
 */
export class RuntimeHost extends pulumi.ComponentResource {
  /** The data plane URL for the SDKs. Undefined where the manifest has no event stream. */
  readonly url: pulumi.Output<string | undefined>;
  /** The address to put on allowlists. Undefined without `fixedEgressIp`. */
  readonly egressIp: pulumi.Output<string | undefined>;
  readonly resourceGroupName: pulumi.Output<string>;
  /** For `az containerapp`. The first takes the events. */
  readonly appNames: pulumi.Output<string[]>;
  readonly spool: pulumi.Output<pulumi.Unwrap<SpoolLocation>>;

  constructor(name: string, args: RuntimeHostArgs, options?: pulumi.ComponentResourceOptions) {
    const { cpu, drainSeconds, environment, fixedEgressIp, minReplicas, ...rest } = parseArgs(name, schema, args);
    const { maxReplicas = minReplicas } = rest;
    super("fabric:azure:RuntimeHost", name, {}, options);
    const placement = place(this, name, args);

    const identity = args.identity ?? new UserAssignedIdentity(name, placement.site, placement.child);
    const vault = createVault(placement, identity);
    const grants = [grant(placement, identity, "read-secrets", vault.id)];
    for (const role of ["pull-images", "read-images"] as const)
      if (args.registryId) grants.push(grant(placement, identity, role, args.registryId));
    const accounts = Object.entries(args.storageAccounts ?? {});
    for (const [account, id] of accounts)
      grants.push(grant({ ...placement, name: `${name}-${account}` }, identity, "read-blobs", id));

    const network: Network = args.subnetId ? { subnetId: args.subnetId } : createNetwork(placement, fixedEgressIp);
    const appEnvironment = createEnvironment(placement, network.subnetId);
    const spool = args.spool ?? createSpool(placement);
    const shared = {
      environmentId: appEnvironment.id,
      storageName: attachSpool(placement, appEnvironment, spool),
      identityId: identity.id,
      image: args.image,
      hasRegistry: args.registryId !== undefined,
      cpu,
      drainSeconds,
      environment,
      storageIdentity: accounts.length > 0 ? identity.clientId : undefined,
      vault,
      grants,
    };

    const facts = {
      variables: Object.keys(environment),
      maxReplicas,
      folders: [STATE_DIR, ...rest.imageFolders],
      storageAccounts: Object.keys(rest.storageAccounts),
    };
    const manifest = pulumi
      .all([args.manifest, identity.clientId, checkDeclaredJobs(args.manifest, facts)])
      .apply(([given, clientId]) => hostedManifest(given, { ...facts, clientId }));
    const apps = divide(name, manifest, { minReplicas, maxReplicas }).map((part) =>
      createApp({ ...placement, name: part.name }, { ...shared, ...part }),
    );

    const fqdn = pulumi.unsecret(pulumi.output(apps[0]?.configuration).apply((app) => app?.ingress?.fqdn));
    this.url = fqdn.apply((host) => host && `https://${host}`);
    this.egressIp = pulumi.output(network.egressIp);
    this.resourceGroupName = pulumi.output(placement.site.resourceGroupName);
    this.appNames = pulumi.all(apps.map((app) => app.name));
    this.spool = pulumi.output(spool);
    const { url, egressIp, resourceGroupName, appNames } = this;
    this.registerOutputs({ url, egressIp, resourceGroupName, appNames, spool: this.spool });
  }
}
