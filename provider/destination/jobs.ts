/** A resource for each of a Destination's jobs, after the schema or table that the job writes to. */
import * as pulumi from "@pulumi/pulumi";
import { type Deployment, JOB_SECTIONS, type JobSection, jobProperty } from "../../core/manifest/deployment.js";
import { slotName } from "../../core/manifest/postgres.js";
import type { RecordPlace } from "../../fabric/deployment/job-changes.js";
import { digest } from "../engine/digest.js";
import { type DeepInput, stackName } from "../engine/resource.js";
import { Job } from "../jobs/job.js";
import type { WarehouseReference } from "../tables/connection.js";
import type { DestinationArgs } from "./arguments.js";
import { DestinationContents } from "./contents.js";
import { capturesPostgres } from "./declared-tables.js";
import type { Items } from "./items.js";
import { outlineJobs } from "./outline.js";
import { outlineProtections } from "./readers.js";
import { mapValues, referred, type Scope } from "./scope.js";
import { declareMirror, declareStream, declareSync } from "./tables.js";

interface PlannedJob {
  /** As the runtime gets them. */
  settings: object;
  recordIn: DeepInput<RecordPlace>;
  inWarehouse?: DeepInput<WarehouseReference>;
  slot?: pulumi.Output<string> | undefined;
  declareTables(scope: Scope): pulumi.Resource[];
}

export interface DeclaredJobs {
  settings: Record<JobSection, Record<string, object>>;
  /** Known once every job and table is deployed. */
  deployment: DeepInput<Deployment>;
  /** What a view, a mask or a role has to wait for. */
  tables: pulumi.Resource[];
}

function planJobs(items: Items, args: DestinationArgs): Record<JobSection, Record<string, PlannedJob>> {
  const inWarehouse = (key: string | undefined, property: string): Pick<PlannedJob, "recordIn" | "inWarehouse"> => {
    const { item, staging, sql } = referred(items.warehouses, key, property);
    return { recordIn: staging ? { lakehouse: staging } : { warehouse: sql }, inWarehouse: item ?? sql };
  };
  return {
    events: mapValues(args.events, (stream, name) => {
      const { allowReplace: _, ...settings } = stream;
      const place = inWarehouse(stream.warehouse, `events.${name}.warehouse`);
      return { settings, ...place, declareTables: (scope) => declareStream(scope, items, name, stream) };
    }),
    syncs: mapValues(args.syncs, (sync, name) => {
      const { tableOptions: _, ...settings } = sync;
      const property = `syncs.${name}.item`;
      if (sync.on === "lakehouse") {
        const recordIn = { lakehouse: referred(items.lakehouses, sync.item, property).item };
        return { settings, recordIn, declareTables: () => [] };
      }
      const all = Object.values(args.syncs ?? {});
      const place = inWarehouse(sync.item, property);
      return { settings, ...place, declareTables: (scope) => declareSync(scope, items, name, sync, all) };
    }),
    mirrors: mapValues(args.mirrors, (mirror, name) => {
      const { tableOptions: _, ...settings } = mirror;
      const { item } = referred(items.mirroredDatabases, mirror.mirroredDatabase, `mirrors.${name}.mirroredDatabase`);
      const slot = capturesPostgres(mirror)
        ? pulumi
            .all([(mirror.source as { slot?: string }).slot, item.id])
            .apply(([slot, id]) => slotName({ slot }, name, id))
        : undefined;
      const recordIn = { mirroredDatabase: item };
      return { settings, recordIn, slot, declareTables: (scope) => declareMirror(scope, items, name, mirror) };
    }),
  };
}

export function declareJobs(
  scope: Scope,
  items: Items,
  args: DestinationArgs,
  fingerprint: pulumi.Output<string>,
): DeclaredJobs {
  const { name: prefix, options, deleteOnDestroy } = scope;
  const deployment = digest(stackName(), prefix);
  const planned = planJobs(items, args);
  const all = JOB_SECTIONS.flatMap((section) =>
    Object.entries(planned[section]).map(([name, plan]) => ({
      ...plan,
      section,
      name,
      job: jobProperty(section, name),
    })),
  );
  const outline = outlineJobs(args);
  const jobParts = all.map(({ job, recordIn, slot, settings }) => {
    const hashes = (settings as { hash?: unknown }).hash === undefined ? undefined : true;
    return [job, { ...outline[job], recordIn, slot, hashes }];
  });
  const parts = { ...Object.fromEntries(jobParts), ...outlineProtections(args) };
  const contents = new DestinationContents(
    prefix,
    { deployment, deleteOnDestroy, parts, fingerprint, allowNewHashKey: args.allowNewHashKey },
    options,
  );
  const reviewed = { ...scope, options: { ...options, dependsOn: [contents] } };
  const tables = all.map(({ declareTables }) => declareTables(reviewed));
  const jobs = all.map(({ section, name, job, settings, recordIn, inWarehouse }, index) => {
    const dependsOn = [contents, ...(tables[index] ?? [])];
    return new Job(
      section,
      `${prefix}-${name}`,
      settings,
      { job, deployment, recordIn, inWarehouse },
      { ...options, dependsOn },
    );
  });
  const times = pulumi.all([contents, ...jobs].map(({ deployedAt }) => deployedAt));
  return {
    tables: [contents, ...tables.flat()],
    settings: mapValues(planned, (section) =>
      mapValues(section, ({ settings }) => settings),
    ) as DeclaredJobs["settings"],
    deployment: { id: deployment, deployedAt: times.apply((known) => known.filter(Boolean).sort().at(-1) as string) },
  };
}
