/** A stream, a sync or a mirror as a resource, so that a preview shows a change as that job's and says what it means. */
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { JOB_SECTIONS, type JobSection } from "../../core/manifest/deployment.js";
import type { RecordPlace } from "../../fabric/deployment/job-changes.js";
import { type Definition, tell } from "../engine/definition.js";
import type { Properties } from "../engine/inputs.js";
import { type DeepInput, FabricResource } from "../engine/resource.js";
import type { WarehouseReference } from "../tables/connection.js";
import { consequencesOf, consequencesOfNew, effectOf, JOB_SCHEMAS } from "./changes.js";
import type { Rules } from "./column-rules.js";
import { announceToRuntimes, type Deployed, timeAfter } from "./record.js";
import { withSecrets } from "./secrets.js";
import { tellStoredValues } from "./stored-values.js";

export interface JobPlacement {
  /** Such as `syncs.people`. */
  job: string;
  deployment: string;
  /** Where its runtime looks for word of later deployments. */
  recordIn: RecordPlace;
  /** Of a stream, or of a sync into a warehouse. */
  inWarehouse?: WarehouseReference | undefined;
}
type Inputs = Properties & JobPlacement;

const TYPES: Record<JobSection, string> = { events: "EventStream", syncs: "Sync", mirrors: "Mirror" };

export function tellConsequences(job: string, consequences: string[]): void {
  for (const consequence of consequences) tell(`warning: ${job} ${consequence}.`);
}

function defineJob(section: JobSection): Definition<Inputs, Deployed> {
  // The Destination has checked the settings, with those of the other jobs.
  const keys = [...Object.keys(JOB_SCHEMAS[section].shape), "job", "deployment", "recordIn", "inWarehouse"];
  return {
    type: TYPES[section],
    schema: z.object(Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]))) as never,
    outputs: ["deployedAt"],
    identity: () => [],
    fixed: [],
    storesAsWritten: true,

    async inspect(news, olds, deployer) {
      tellConsequences(news.job, olds ? consequencesOf(section, olds, news) : consequencesOfNew(section, news));
      await tellStoredValues(section, news, olds as Rules | undefined, deployer);
      return [];
    },

    create: async ({ job }) => ({ id: job, deployedAt: timeAfter() }),
    read: async () => ({}),

    async update(stored, news, deployer) {
      const change = { job: news.job, at: timeAfter(stored.deployedAt), effect: effectOf(section, stored, news) };
      await announceToRuntimes(deployer, stored.deployment, [stored.recordIn, news.recordIn], [change]);
      return { deployedAt: change.at };
    },

    // A preview does not call this, so the Destination's contents see to a job that leaves.
    delete: async () => {},
  };
}

export const jobDefinitions = Object.fromEntries(
  JOB_SECTIONS.map((section) => [section, defineJob(section)]),
) as Record<JobSection, Definition<Inputs, Deployed>>;

export class Job extends FabricResource {
  declare readonly deployedAt: pulumi.Output<string>;

  constructor(
    section: JobSection,
    name: string,
    settings: object,
    placement: { [Key in keyof JobPlacement]: DeepInput<JobPlacement[Key]> },
    options: pulumi.CustomResourceOptions,
  ) {
    super(jobDefinitions[section], name, { ...(withSecrets(settings) as object), ...placement }, options);
  }
}
