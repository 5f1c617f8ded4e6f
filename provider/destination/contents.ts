/**
 * A short list of a Destination's jobs and access rules. A preview asks no provider about a resource that leaves the
 * program, so this one notices what has gone, and says or refuses what follows from that.
 */
import { isDeepStrictEqual } from "node:util";
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { schemaName } from "../../core/events/names.js";
import { dropSlotSql } from "../../core/manifest/postgres.js";
import { type JobChange, type RecordPlace, recordPlaceSchema } from "../../fabric/deployment/job-changes.js";
import { isDeclared, noteDeclared } from "../engine/declared.js";
import { type Definition, type InputProblem, tell } from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { holdsUnknown } from "../engine/inputs.js";
import { type DeepInput, FabricResource } from "../engine/resource.js";
import { announceToRuntimes, type Deployed, timeAfter } from "../jobs/record.js";
import { HASH_KEY, reviewHashKey } from "./hash-key.js";

const partSchema = z.strictObject({
  /** Only a job has one. */
  recordIn: recordPlaceSchema.optional(),
  namespace: z.string().optional(),
  allowReplace: z.boolean().optional(),
  /** Whether the stack manages the job's table. */
  hasTable: z.boolean().optional(),
  /** Whether the job stores hashes. */
  hashes: z.boolean().optional(),
  /** The replication slot that a PostgreSQL mirror holds. */
  slot: z.string().optional(),
  /** What its removal lays open. */
  protects: z.string().optional(),
});
export type Part = z.output<typeof partSchema>;

const schema = z.strictObject({
  deployment: z.string(),
  deleteOnDestroy: z.boolean().optional(),
  /** Of the hash key. */
  fingerprint: z.string(),
  allowNewHashKey: z.boolean().optional(),
  /** By property, such as `syncs.people`. */
  parts: z.record(z.string(), partSchema),
});
type Inputs = z.output<typeof schema>;
type Outline = Pick<Inputs, "deleteOnDestroy" | "parts">;

/** What is still in use but no longer managed leaves the program, and `deleteOnDestroy` would then delete it. */
export const DELETED_IN_USE =
  "After this change the stack no longer manages its table or item, so deleteOnDestroy would delete that. " +
  "Deploy `deleteOnDestroy: false` first, and then this change.";

function movedNamespace(property: string, was: string | undefined, { namespace, allowReplace }: Part): InputProblem[] {
  if (was === undefined || namespace === undefined || allowReplace || holdsUnknown(namespace)) return [];
  if (schemaName(was) === schemaName(namespace)) return [];
  const reason =
    `It was ${was}. New events would go to new, empty tables, and those so far would stay behind. ` +
    "Change it back, or set allowReplace on the stream to go ahead.";
  return [{ property: `${property}.namespace`, reason }];
}

function tellOfSlot(property: string, slot: string): void {
  tell(
    `warning: ${property} leaves the replication slot ${slot} behind, and PostgreSQL keeps all WAL for it. ` +
      `Once the runtime has the new outputs, drop it: ${dropSlotSql(slot)}`,
  );
}

export function reviewContents(olds: Outline, news: Outline): InputProblem[] {
  const slots = Object.values(news.parts).map(({ slot }) => slot);
  return Object.entries(olds.parts).flatMap(([property, was]) => {
    const part = news.parts[property];
    const dropsTable = olds.deleteOnDestroy && was.hasTable;
    if (was.slot && !slots.includes(was.slot) && !holdsUnknown(part?.slot)) tellOfSlot(property, was.slot);
    if (part) {
      const inUse = dropsTable && !part.hasTable ? [{ property, reason: DELETED_IN_USE }] : [];
      return [...inUse, ...movedNamespace(property, was.namespace, part)];
    }
    if (dropsTable)
      tell(`warning: ${property} is removed. Unless another job declares its table, that is deleted too.`);
    if (was.namespace) tell(`warning: ${property} is removed, so its apps' events are turned away.`);
    if (was.protects) tell(`warning: ${property} is removed, which exposes ${was.protects}.`);
    return [];
  });
}

function jobsOnlyIn({ parts }: Outline, other: Outline): string[] {
  return Object.keys(parts).filter((property) => parts[property]?.recordIn && !other.parts[property]);
}

function hashedIn(outline: Outline | undefined): RecordPlace[] {
  return Object.values(outline?.parts ?? {}).flatMap(({ hashes, recordIn }) => (hashes && recordIn) || []);
}

function newlyHashedIn(news: Outline, olds: Outline | undefined): RecordPlace[] {
  return hashedIn(news).filter((place) => !hashedIn(olds).some((old) => isDeepStrictEqual(old, place)));
}

/** Leaves word of the key beside the hashes. */
function recordKey(
  { deployment, fingerprint }: Inputs,
  places: RecordPlace[],
  at: string,
  deployer: Deployer,
): Promise<void> {
  return announceToRuntimes(deployer, deployment, places, [{ job: HASH_KEY, at, effect: "harmless", fingerprint }]);
}

export const destinationContents: Definition<Inputs, Deployed> = {
  type: "DestinationContents",
  schema,
  outputs: ["deployedAt"],
  identity: () => [],
  fixed: [],

  async inspect(news, olds, deployer) {
    for (const { slot } of Object.values(news.parts)) if (slot) noteDeclared(["slot", slot], "");
    const ofKey = await reviewHashKey(news, olds, newlyHashedIn(news, olds), deployer);
    return [...ofKey, ...(olds ? reviewContents(olds, news) : [])];
  },

  async create(news, deployer) {
    const deployedAt = timeAfter();
    await recordKey(news, hashedIn(news), deployedAt, deployer);
    return { id: "contents", deployedAt };
  },

  read: async () => ({}),

  async update(stored, news, deployer) {
    const at = timeAfter(stored.deployedAt);
    const hasNewKey = stored.fingerprint !== news.fingerprint;
    const rehashed = Object.keys(stored.parts).filter((job) => hasNewKey && stored.parts[job]?.hashes);
    const changes = [
      ...[...jobsOnlyIn(stored, news), ...rehashed].map((job): JobChange => ({ job, at, effect: "binding" })),
      ...jobsOnlyIn(news, stored).map((job): JobChange => ({ job, at, effect: "harmless" })),
    ];
    const deployedAt = changes.length > 0 ? at : stored.deployedAt;
    const places = Object.values(stored.parts).flatMap(({ recordIn }) => recordIn ?? []);
    if (changes.length > 0) await announceToRuntimes(deployer, stored.deployment, places, changes);
    await recordKey(news, newlyHashedIn(news, hasNewKey ? undefined : stored), deployedAt, deployer);
    return { deployedAt };
  },

  async delete({ parts }) {
    for (const [property, { slot }] of Object.entries(parts)) {
      if (slot && !isDeclared(["slot", slot])) tellOfSlot(property, slot);
    }
  },
};

export class DestinationContents extends FabricResource {
  declare readonly deployedAt: pulumi.Output<string>;

  constructor(
    name: string,
    args: { [Key in keyof Inputs]: DeepInput<Inputs[Key]> },
    options: pulumi.CustomResourceOptions,
  ) {
    super(destinationContents, name, args, options);
  }
}
