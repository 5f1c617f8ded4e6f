/** Finds out whether the stack has been deployed again since the runtime's outputs were exported. */
import { FabdestError } from "../core/errors.js";
import { type JobSection, jobProperty } from "../core/manifest/deployment.js";
import { type Manifest, pick } from "../core/manifest/index.js";
import type { WarehouseSettings } from "../core/manifest/items.js";
import { type JobChange, type RecordPlace, readJobChanges } from "../fabric/deployment/job-changes.js";
import type { JobKind, RuntimeContext } from "./context.js";

interface JobName {
  kind: JobKind;
  name: string;
}

const SECTIONS: Record<JobKind, JobSection> = { events: "events", sync: "syncs", mirror: "mirrors" };
const REMEDY = "Export them again with `pulumi stack output --json --show-secrets`, and restart the runtime on them.";

function besideWarehouse({ staging, sql }: WarehouseSettings): RecordPlace {
  return staging ? { lakehouse: staging } : { warehouse: sql };
}

function placeOf(manifest: Manifest, { kind, name }: JobName): RecordPlace {
  if (kind === "mirror") {
    const key = manifest.mirrors[name]?.mirroredDatabase;
    return { mirroredDatabase: pick(manifest.mirroredDatabases, key, "mirrored database")[1].item };
  }
  const sync = kind === "sync" ? manifest.syncs[name] : undefined;
  if (sync?.on === "lakehouse") return { lakehouse: pick(manifest.lakehouses, sync.item, "lakehouse")[1].item };
  return besideWarehouse(
    pick(manifest.warehouses, sync ? sync.item : manifest.events[name]?.warehouse, "warehouse")[1],
  );
}

function jobsOf(manifest: Manifest): JobName[] {
  const kinds = Object.keys(SECTIONS) as JobKind[];
  return kinds.flatMap((kind) => Object.keys(manifest[SECTIONS[kind]]).map((name) => ({ kind, name })));
}

/** What later deployments did to the jobs that write where this one does or, without one, to any job. */
async function laterChanges({ manifest, fabric }: RuntimeContext, job?: JobName): Promise<JobChange[]> {
  const { deployment } = manifest;
  if (!deployment) return [];
  const places = (job ? [job] : jobsOf(manifest)).map((each) => placeOf(manifest, each));
  const distinct = new Map(places.map((place) => [JSON.stringify(place), place]));
  const changes = await Promise.all(
    [...distinct.values()].map((place) => readJobChanges(fabric, place, deployment.id)),
  );
  return changes.flat().filter(({ at }) => Date.parse(at) > Date.parse(deployment.deployedAt));
}

function outdated(changes: JobChange[], consequence = ""): FabdestError {
  const jobs = [...new Set(changes.map(({ job }) => job))].sort().join(", ");
  const last = changes
    .map(({ at }) => at)
    .sort()
    .at(-1);
  const problem = `These outputs are older than the deployment of ${last}, which changed ${jobs}.${consequence}`;
  return new FabdestError("OUTPUTS_OUTDATED", problem, REMEDY);
}

/** Undefined where the outputs are the last deployment's. It sends nothing for a manifest that no stack made. */
export async function findOutdated(context: RuntimeContext): Promise<FabdestError | undefined> {
  const changes = await laterChanges(context);
  return changes.length > 0 ? outdated(changes) : undefined;
}

const warnings = new WeakMap<Manifest, Set<string>>();

/**
 * Warns, once, of a later deployment. A sync or a mirror whose old settings could undo it is refused, which loses
 * nothing. A stream goes on, as its events would otherwise pile up until they are turned away.
 */
export async function checkOutputs(context: RuntimeContext, job?: JobName): Promise<void> {
  const changes = await laterChanges(context, job);
  if (changes.length === 0) return;
  const own = job && job.kind !== "events" ? jobProperty(SECTIONS[job.kind], job.name) : undefined;
  const binding = changes.filter((change) => change.job === own && change.effect === "binding");
  if (binding.length > 0) throw outdated(binding, " It does not run on its earlier settings.");
  const { code, message } = outdated(changes);
  const given = warnings.get(context.manifest) ?? new Set();
  if (!given.has(message)) context.log.warn({ code }, message);
  warnings.set(context.manifest, given.add(message));
}
