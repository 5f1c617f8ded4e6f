/** Checks all of a Destination's arguments together, before anything is made, and keeps those of no other resource. */
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { JOB_SECTIONS, jobProperty } from "../../core/manifest/deployment.js";
import { mirrorConflicts, mirrorSchema } from "../../core/manifest/mirror.js";
import { grantsOfSideTables } from "../access/side-tables.js";
import { type Definition, failuresOf, type InputProblem, tell } from "../engine/definition.js";
import { holdsUnknown } from "../engine/inputs.js";
import { FabricResource } from "../engine/resource.js";
import { consequencesOf } from "../jobs/changes.js";
import { actionsOf, type Rules } from "../jobs/column-rules.js";
import { tellConsequences } from "../jobs/job.js";
import { withSecrets } from "../jobs/secrets.js";
import { checkSqlHost } from "../tables/connection.js";
import { type DestinationArgs, destinationSchema } from "./arguments.js";
import { DELETED_IN_USE, reviewContents } from "./contents.js";
import { tellCost } from "./cost.js";
import { type Jobs, outlineJobs } from "./outline.js";
import { unusableSources } from "./sources.js";

type Inputs = z.output<typeof destinationSchema>;

const ITEM_KINDS = ["warehouses", "lakehouses", "mirroredDatabases"] as const;

function clashingMirrors({ mirrors = {}, mirroredDatabases = { mirror: {} } as never }: Inputs): InputProblem[] {
  const known = Object.entries(mirrors).filter(([, mirror]) => !holdsUnknown(mirror));
  const parsed = known.map(([name, { tableOptions: _, ...mirror }]) => [name, mirrorSchema.parse(mirror)]);
  return mirrorConflicts(Object.fromEntries(parsed), mirroredDatabases as Record<string, object>).map((clash) => ({
    property: z.core.toDotPath(["mirrors", clash.name]),
    reason: clash.message,
  }));
}

/** The items of a workspace are databases on one SQL host, whatever their kind. */
function clashingItems(news: Inputs): InputProblem[] {
  const holders = new Map<string, string>();
  return ITEM_KINDS.flatMap((kind) =>
    Object.entries(news[kind] ?? {}).flatMap(([key, choice]) => {
      const name = "name" in choice ? choice.name : key;
      if ("existing" in choice || "host" in choice || holdsUnknown(name)) return [];
      const [database, property] = [JSON.stringify([choice.workspace, name?.toLowerCase()]), `${kind}.${key}`];
      const holder = holders.get(database);
      holders.set(database, property);
      return holder ? [{ property: `${property}.name`, reason: `${holder} has this name. Choose another.` }] : [];
    }),
  );
}

function omittedKeys(news: Inputs): InputProblem[] {
  return (["syncs", "mirrors"] as const).flatMap((section) =>
    Object.entries<Rules & { key?: unknown; userColumn?: string }>(news[section] ?? {}).flatMap(([name, job]) => {
      const needed: string[] = [
        ...(Array.isArray(job.key) ? job.key : []),
        ...(job.userColumn ? [job.userColumn] : []),
      ];
      const omitted = holdsUnknown([job.omit, job.hash, job.rename])
        ? undefined
        : needed.find((column) => actionsOf(job)(column) === "omit");
      const reason = `${omitted} identifies rows or their user, so it cannot be omitted. Hash it, or narrow the pattern.`;
      return omitted === undefined ? [] : { property: `${jobProperty(section, name)}.omit`, reason };
    }),
  );
}

function deletedInUse(news: Inputs, olds: Inputs | undefined): InputProblem[] {
  if (!olds?.deleteOnDestroy) return [];
  const isManaged = (choice: object | undefined): boolean => !!choice && !("existing" in choice || "host" in choice);
  return ITEM_KINDS.flatMap((kind) =>
    Object.entries(news[kind] ?? {})
      .filter(([key, choice]) => isManaged(olds[kind]?.[key]) && !isManaged(choice))
      .map(([key]) => ({ property: z.core.toDotPath([kind, key]), reason: DELETED_IN_USE })),
  );
}

/** The first release kept the jobs here. Their own resources are new to such a stack, and so cannot see a change. */
function reviewStoredJobs(news: Inputs, olds: Inputs | undefined): InputProblem[] {
  if (!olds || !JOB_SECTIONS.some((section) => olds[section])) return [];
  tell("Each stream, sync and mirror becomes a resource of its own. That changes nothing in Fabric.");
  for (const section of JOB_SECTIONS) {
    for (const [name, was] of Object.entries(olds[section] ?? {})) {
      const job = news[section]?.[name];
      if (job) tellConsequences(jobProperty(section, name), consequencesOf(section, was, job));
    }
  }
  const outline = (inputs: Inputs): Parameters<typeof reviewContents>[0] => ({
    ...inputs,
    parts: outlineJobs(inputs as Jobs),
  });
  return reviewContents(outline(olds), outline(news));
}

export const destinationSettings: Definition<Inputs, object> = {
  type: "DestinationSettings",
  schema: destinationSchema,
  outputs: [],
  identity: () => [],
  fixed: [],
  // Otherwise a release that adds a default would show a diff in every stack.
  storesAsWritten: true,
  unstored: [...JOB_SECTIONS, "views", "masks", "roles", "hashKey", "allowNewHashKey"],

  async inspect(news, olds, { endpoints, fabric }) {
    await tellCost(news, fabric.rest);
    const hosts = Object.entries(news.warehouses ?? {}).map(([key, choice]) =>
      failuresOf(z.core.toDotPath(["warehouses", key, "host"]), async () => {
        if ("host" in choice && !holdsUnknown(choice.host)) checkSqlHost(choice.host, endpoints);
      }),
    );
    return [
      ...(await Promise.all(hosts)).flat(),
      ...reviewStoredJobs(news, olds),
      ...deletedInUse(news, olds),
      ...clashingMirrors(news),
      ...clashingItems(news),
      ...unusableSources(news),
      ...omittedKeys(news),
      ...grantsOfSideTables(news),
    ];
  },

  create: async () => ({ id: "settings" }),
  read: async () => ({}),
  update: async () => ({}),
  delete: async () => {},
};

export class DestinationSettings extends FabricResource {
  constructor(name: string, args: DestinationArgs, options: pulumi.CustomResourceOptions) {
    super(destinationSettings, name, withSecrets(args) as pulumi.Inputs, options);
  }
}
