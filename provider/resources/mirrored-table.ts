import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { type Column, formatColumnType, parseColumnType, sameColumnType } from "../../core/column-types.js";
import { FabdestError, hasCode } from "../../core/errors.js";
import { checkedBy } from "../../core/manifest/fields.js";
import { checkMirroredTableName } from "../../core/mirror/naming.js";
import { evolve } from "../../core/mirror/shape.js";
import { DEFAULT_SCHEMA, displayTableName, type TableName } from "../../core/names.js";
import type { LandingZone } from "../../fabric/landing-zone/store.js";
import { type Definition, dataOptions, failuresOf, tell } from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";
import { columnName, columnSchema } from "../tables/declaration.js";
import { type InItem, itemReference, referenceTo } from "./item.js";
import { cachedItem } from "./item-cache.js";
import type { MirroredDatabase } from "./mirrored-database.js";

export const rebuildFields = {
  /** Allow a change of the key or of a type. It empties the table, which then needs a full load. Default false. */
  allowRebuild: z.boolean().default(false),
  /** Allow another name or place to make a new, empty table. Default false: such a change is refused. */
  allowReplace: dataOptions.allowReplace,
};

const schema = z.strictObject({
  mirroredDatabase: itemReference,
  /** Default: the mirrored database's default schema. */
  schema: checkedBy((name) => checkMirroredTableName({ schema: name, table: "t" })).optional(),
  /** One that exists is used as it is, if its key and types agree. */
  name: checkedBy((name) => checkMirroredTableName({ schema: DEFAULT_SCHEMA, table: name })),
  /** The columns that identify a row. Default: the source's. */
  key: z.array(columnName).default([]),
  /** Sources may add more. One that leaves this list stays in the table. Default none. */
  columns: z.array(columnSchema.omit({ nullable: true })).default([]),
  ...rebuildFields,
  deleteOnDestroy: dataOptions.deleteOnDestroy,
});
type Inputs = z.output<typeof schema>;
export type MirroredTableArgs = InItem<ArgsOf<typeof schema>, "mirroredDatabase", MirroredDatabase>;

/** It brings the Parquet writer with it, which a program that only declares resources does not need. */
const landingZone = (): Promise<typeof import("../../fabric/landing-zone/tables.js")> =>
  import("../../fabric/landing-zone/tables.js");

function shapeOf({ key, columns }: Inputs): { key: string[]; columns: Column[] } {
  return { key, columns: columns.map(({ name, type }) => ({ name, type: parseColumnType(type) })) };
}

async function findPlace(inputs: Inputs, { fabric }: Deployer): Promise<[LandingZone, TableName] | undefined> {
  const database = await cachedItem(fabric.rest, "mirroredDatabases", inputs.mirroredDatabase);
  if (!database) return undefined;
  const defaultSchema = database.properties?.defaultSchema ?? DEFAULT_SCHEMA;
  const name = { schema: inputs.schema ?? defaultSchema, table: inputs.name };
  return [{ item: inputs.mirroredDatabase, defaultSchema }, name];
}

async function requirePlace(inputs: Inputs, deployer: Deployer): Promise<[LandingZone, TableName]> {
  const place = await findPlace(inputs, deployer);
  if (place) return place;
  const problem = `There is no mirrored database ${inputs.mirroredDatabase.id}.`;
  throw new FabdestError("NOT_FOUND", problem, "Check its ids or, if it was deleted, run `pulumi refresh`.");
}

/** Throws where the table would have to be emptied and that is not allowed. */
async function needsRebuild(inputs: Inputs, deployer: Deployer): Promise<boolean> {
  const [zone, name] = await requirePlace(inputs, deployer);
  const label = displayTableName(name);
  const live = await (await landingZone()).readTable(deployer.fabric, zone, name);
  // What even an empty table could not take is no reason to empty this one.
  evolve(label, undefined, shapeOf(inputs));
  try {
    evolve(label, live, shapeOf(inputs));
    return false;
  } catch (error) {
    if (!hasCode(error, "CHANGE_REFUSED")) throw error;
    if (inputs.allowRebuild) return true;
    const remedy = "Change it back, or set allowRebuild, which empties the table for a new full load.";
    throw new FabdestError("CHANGE_REFUSED", error.problem, remedy);
  }
}

async function declare(inputs: Inputs, deployer: Deployer): Promise<{ id: string }> {
  const [{ declareTable, emptyTable }, [zone, name]] = await Promise.all([
    landingZone(),
    requirePlace(inputs, deployer),
  ]);
  if (await needsRebuild(inputs, deployer)) await emptyTable(deployer.fabric, zone, name);
  await declareTable(deployer.fabric, zone, name, shapeOf(inputs));
  return { id: displayTableName(name) };
}

export const mirroredTable: Definition<Inputs, object> = {
  type: "MirroredTable",
  schema,
  outputs: [],
  identity: ({ mirroredDatabase, schema = DEFAULT_SCHEMA, name }) => [mirroredDatabase, schema, name],
  resolved: ({ mirroredDatabase, id }) => [mirroredDatabase, id],
  holdsData: true,
  fixed: ["mirroredDatabase", "schema", "name"],

  review: (news, olds, deployer) =>
    failuresOf(olds && `${olds.key}` !== `${news.key}` ? "key" : "columns", async () => {
      if (await needsRebuild(news, deployer)) tell(`warning: The mirrored table ${news.name} will be emptied.`);
    }),

  create: declare,

  async read(stored, deployer) {
    const place = await findPlace(stored, deployer);
    const live = place && (await (await landingZone()).readTable(deployer.fabric, ...place));
    if (!live) return undefined;
    const columns = stored.columns.flatMap(({ name, type }) => {
      const found = live.columns.find((column) => column.name === name)?.type;
      return found
        ? [{ name, type: sameColumnType(found, parseColumnType(type)) ? type : formatColumnType(found) }]
        : [];
    });
    const sameKey = stored.key.length === 0 || `${stored.key.toSorted()}` === `${live.key.toSorted()}`;
    return { columns, key: sameKey ? stored.key : live.key };
  },

  update: (_, inputs, deployer) => declare(inputs, deployer),

  async delete(stored, deployer) {
    const place = await findPlace(stored, deployer);
    if (place) await (await landingZone()).dropTable(deployer.fabric, ...place);
  },
};

/** A table of a mirrored database: its folder in the landing zone, with its key and columns. */
export class MirroredTable extends FabricResource {
  declare readonly name: pulumi.Output<string>;

  constructor(name: string, args: MirroredTableArgs, options?: pulumi.CustomResourceOptions) {
    super(mirroredTable, name, { ...args, mirroredDatabase: referenceTo(args.mirroredDatabase) }, options);
  }
}
