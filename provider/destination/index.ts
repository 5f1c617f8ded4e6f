import * as pulumi from "@pulumi/pulumi";
import { MANIFEST_VERSION, type ManifestInput, parseManifest } from "../../core/manifest/index.js";
import { plain } from "../engine/inputs.js";
import { programDeployer } from "../engine/resource.js";
import { stackHashKey } from "../resources/hash-key.js";
import type { DestinationArgs } from "./arguments.js";
import { noteJobsOf } from "./declared-jobs.js";
import { fingerprintOf } from "./hash-key.js";
import { declareAccess, declareIdentity } from "./identity.js";
import { declareItems, type Items } from "./items.js";
import { declareJobs } from "./jobs.js";
import { declareReaders } from "./readers.js";
import { mapValues, type Scope } from "./scope.js";
import { DestinationSettings } from "./settings.js";

type Ids = { workspaceId: pulumi.Output<string>; id: pulumi.Output<string> };

/**
 * All that the runtime needs: its identity and roles, workspaces, items, schemas and tables.
 *
 * @example
 * const acme = new Destination("acme", {
 *   workspace: { name: "Acme data" },
 *   events: { web: { namespace: "web", sources: { site: { writeKey: "site" } } } },
 * });
 * export const destination = acme.manifest;
 */
export class Destination extends pulumi.ComponentResource {
  /** What the runtime reads. Export it as `destination`. It is a secret. */
  readonly manifest: pulumi.Output<ManifestInput>;
  /** What a person has to do before the members of its roles can read. */
  readonly manualSteps: pulumi.Output<string[]>;
  readonly workspaceId: pulumi.Output<string>;
  /** The object id of the runtime's service principal, managed identity or user. */
  readonly principalId: pulumi.Output<string>;
  /** By key, each ready to be a `Table`'s or a `Schema`'s `warehouse`. */
  readonly warehouses: Record<string, Ids | Items["warehouses"][string]["sql"]>;
  readonly lakehouses: Record<string, Ids>;
  readonly mirroredDatabases: Record<string, Ids>;

  constructor(name: string, args: DestinationArgs, options?: pulumi.ComponentResourceOptions) {
    super("fabric:index:Destination", name, {}, options);
    const settings = new DestinationSettings(name, args, { parent: this });
    const scope: Scope = {
      name,
      options: { parent: this, dependsOn: [settings] },
      checked: (value) => settings.urn.apply(() => pulumi.output(value)) as never,
      deleteOnDestroy: args.deleteOnDestroy,
    };
    const items = declareItems(scope, args);
    const { warehouses, lakehouses, mirroredDatabases } = items;
    const runtime = declareIdentity(scope, args);
    const used = [warehouses, lakehouses, mirroredDatabases].flatMap((kind) => Object.values(kind));
    const access = declareAccess(scope, args.runtime ?? {}, runtime, new Set(used.map(({ place }) => place)));
    const hashKey = args.hashKey === undefined ? stackHashKey() : scope.checked(args.hashKey);
    const jobs = declareJobs(scope, items, args, fingerprintOf(hashKey));
    const readers = declareReaders(scope, items, args, jobs.tables);
    const prerequisites = [settings, ...runtime.prerequisites, ...access, ...readers.resources];

    const parts = {
      version: MANIFEST_VERSION,
      deployment: jobs.deployment,
      identity: runtime.identity,
      hashKey,
      endpoints: programDeployer().endpoints,
      retry: args.runtime?.retry,
      warehouses: mapValues(warehouses, ({ place: _, ...warehouse }) => warehouse),
      lakehouses: mapValues(lakehouses, ({ place: _, ...lakehouse }) => lakehouse),
      mirroredDatabases: mapValues(mirroredDatabases, ({ place: _, ...database }) => database),
      ...jobs.settings,
    };
    // Whatever is given the manifest, such as a container, waits for the roles and tables too.
    const ready = pulumi.output({ parts, ids: prerequisites.map(({ urn }) => urn) });
    this.manifest = pulumi.secret(ready.apply((known) => checkedManifest(plain(known.parts))));
    noteJobsOf(this.manifest, args);
    this.manualSteps = readers.manualSteps;
    this.workspaceId = items.workspace.id;
    this.principalId = pulumi.output(runtime.principalId);
    this.warehouses = mapValues(warehouses, ({ item, sql }) => item ?? sql);
    this.lakehouses = mapValues(lakehouses, ({ item }) => item);
    this.mirroredDatabases = mapValues(mirroredDatabases, ({ item }) => item);
    this.registerOutputs();
  }
}

/** Defaults are left out, so that an upgrade of the package changes no output. */
function checkedManifest(manifest: unknown): ManifestInput {
  parseManifest(manifest);
  return manifest as ManifestInput;
}
