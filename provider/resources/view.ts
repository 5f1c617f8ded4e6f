import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { DEFAULT_SCHEMA, displayTableName, type TableName } from "../../core/names.js";
import { defineView, dropView, readViewQuery } from "../../fabric/access/views.js";
import { ensureSchema } from "../../fabric/sql/catalog.js";
import { hasSqlNumber, NO_SUCH_OBJECT } from "../../fabric/sql/errors.js";
import { quoteTable } from "../../fabric/sql/render.js";
import type { SqlRunner } from "../../fabric/sql/session.js";
import {
  adoptField,
  type Definition,
  failuresOf,
  type ResourceIdentity,
  tell,
  tellKept,
  tellSql,
} from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { notOurs } from "../engine/ownership.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";
import { findEndpoint, findWarehouse, requireWarehouse, warehouseReference } from "../tables/connection.js";
import { schemaName, tableName } from "../tables/declaration.js";
import { ownersOf, recordOwner } from "../tables/owners.js";
import { type InItem, referenceTo } from "./item.js";
import type { Warehouse } from "./warehouse.js";

const NO_SUCH_COLUMN = 207;

export const viewFields = {
  /** One SELECT, without CREATE VIEW. List its columns: those of `*` are fixed when the view is made. */
  sql: z
    .string()
    .regex(/\S/, "Give a SELECT")
    .refine((text) => !/^\s*(CREATE|ALTER)\b/i.test(text), "Give only what follows AS"),
  /** Manage the view of this name if it exists already. Default false: that is refused. */
  adopt: adoptField,
};

const schema = z.strictObject({
  warehouse: warehouseReference,
  /** Created if it is missing. Default `dbo`. */
  schema: schemaName.default(DEFAULT_SCHEMA),
  name: tableName,
  ...viewFields,
  /** Leave a new view to a later update if a table or a column of it does not exist yet. Default false: that fails. */
  waitForObjects: z.boolean().default(false),
});
type Inputs = z.output<typeof schema>;
export type ViewArgs = InItem<ArgsOf<typeof schema>, "warehouse", Warehouse>;

interface Outputs {
  endpoint: object | undefined;
  awaitsObjects: boolean;
}

const nameOf = (view: Inputs): TableName => ({ schema: view.schema, table: view.name });
const ownerKey = (view: Inputs): string => `VIEW ${quoteTable(nameOf(view))}`;
const show = (view: Inputs): void =>
  tellSql(`view ${displayTableName(nameOf(view))}`, [defineView(nameOf(view), view.sql)]);

async function requireOurs(sql: SqlRunner, view: Inputs & ResourceIdentity): Promise<void> {
  if (view.adopt || (await readViewQuery(sql, nameOf(view))) === undefined) return;
  if (!(await ownersOf(sql, ownerKey(view))).includes(view.owner))
    throw notOurs(`The view ${displayTableName(nameOf(view))}`);
}

async function define(view: Inputs & ResourceIdentity, deployer: Deployer): Promise<Outputs> {
  const name = nameOf(view);
  const database = await requireWarehouse(view.warehouse, deployer);
  const endpoint = await findEndpoint(view.warehouse, deployer);
  if (!(await ownersOf(database, ownerKey(view))).includes(view.owner))
    await recordOwner(database, ownerKey(view), view.owner);
  if (view.schema !== DEFAULT_SCHEMA) await ensureSchema(database, view.schema);
  try {
    await database.execute(defineView(name, view.sql));
    return { endpoint, awaitsObjects: false };
  } catch (error) {
    const mayWait = view.waitForObjects && hasSqlNumber(error, NO_SUCH_OBJECT, NO_SUCH_COLUMN);
    if (!mayWait || (await readViewQuery(database, name)) !== undefined) throw error;
    tell(
      `warning: The view ${displayTableName(name)} is made by the first update after its data has been loaded. ${error.problem}`,
    );
    return { endpoint, awaitsObjects: true };
  }
}

export const view: Definition<Inputs, Outputs> = {
  type: "View",
  schema,
  outputs: [],
  identity: ({ warehouse, schema, name }) => [warehouse, schema, name],
  resolved: ({ warehouse, endpoint = warehouse, schema, name }) => [endpoint, schema, name],
  fixed: ["warehouse", "schema", "name"],
  isDue: ({ awaitsObjects }) => awaitsObjects,

  previewUnknown(news, isKnown) {
    if (isKnown({ ...news, warehouse: undefined })) show(news);
  },

  review: (news, olds, deployer) =>
    failuresOf("name", async () => {
      const database = await requireWarehouse(news.warehouse, deployer);
      if (!olds) await requireOurs(database, news);
      if (olds?.sql !== news.sql) show(news);
    }),

  async create(inputs, deployer) {
    await requireOurs(await requireWarehouse(inputs.warehouse, deployer), inputs);
    return { id: displayTableName(nameOf(inputs)), ...(await define(inputs, deployer)) };
  },

  async read(stored, deployer) {
    const database = await findWarehouse(stored.warehouse, deployer);
    const query = database && (await readViewQuery(database, nameOf(stored)));
    if (query === undefined) return database && stored.awaitsObjects ? {} : undefined;
    return query === stored.sql.trim() ? {} : { sql: query };
  },

  update: (_, inputs, deployer) => define(inputs, deployer),

  async delete(stored, deployer) {
    const database = await findWarehouse(stored.warehouse, deployer);
    const other = database && (await ownersOf(database, ownerKey(stored))).find((stack) => stack !== stored.owner);
    if (other) tellKept(`The view ${displayTableName(nameOf(stored))}`, `the stack ${other} has declared it too`);
    else await database?.execute(dropView(nameOf(stored)));
  },
};

/** A view of a warehouse. Whoever may read it needs no right on its tables, but their masks still apply. */
export class View extends FabricResource {
  declare readonly schema: pulumi.Output<string>;
  declare readonly name: pulumi.Output<string>;

  constructor(name: string, args: ViewArgs, options?: pulumi.CustomResourceOptions) {
    super(view, name, { ...args, warehouse: referenceTo(args.warehouse) }, options);
  }
}
