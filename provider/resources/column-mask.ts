import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { formatColumnType } from "../../core/column-types.js";
import { FabdestError } from "../../core/errors.js";
import { DEFAULT_SCHEMA, displayTableName } from "../../core/names.js";
import { addMask, dropMask, MASK_FUNCTION, maskFits, readMasks, sameMask } from "../../fabric/access/masks.js";
import { sameText } from "../../fabric/control/named.js";
import { type CatalogColumn, readColumns } from "../../fabric/sql/catalog.js";
import type { SqlRunner } from "../../fabric/sql/session.js";
import { isDestroy } from "../engine/declared.js";
import { type Definition, failuresOf, tell, tellKept, tellSql } from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { inTurn } from "../engine/in-turn.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";
import { findEndpoint, findWarehouse, requireWarehouse, warehouseReference } from "../tables/connection.js";
import { columnName, schemaName, tableName } from "../tables/declaration.js";
import { type InItem, referenceTo } from "./item.js";
import type { Warehouse } from "./warehouse.js";

export const maskField = z
  .string()
  .regex(MASK_FUNCTION, 'Write default(), email(), partial(1, "XXX", 2) or random(1, 12)');

const schema = z.strictObject({
  warehouse: warehouseReference,
  /** Default `dbo`. */
  schema: schemaName.default(DEFAULT_SCHEMA),
  table: tableName,
  /** It must exist. */
  column: columnName,
  /** `default()` for any type, `email()` or `partial(1, "XXX", 2)` for text, or `random(1, 12)` for numbers. */
  mask: maskField,
});
type Inputs = z.output<typeof schema>;
export type ColumnMaskArgs = InItem<ArgsOf<typeof schema>, "warehouse", Warehouse>;

const labelOf = (inputs: Inputs): string => `${displayTableName(inputs)}.${inputs.column}`;
const show = (inputs: Inputs): void =>
  tellSql(`mask of ${labelOf(inputs)}`, [addMask(inputs, inputs.column, inputs.mask)]);

async function findColumn(
  sql: SqlRunner,
  inputs: Inputs,
): Promise<(CatalogColumn & { mask: string | undefined }) | undefined> {
  const columns = (await readColumns(sql, inputs)) ?? [];
  const column =
    columns.find(({ name }) => name === inputs.column) ?? columns.find(({ name }) => sameText(name, inputs.column));
  return column && { ...column, mask: (await readMasks(sql, inputs)).get(column.name) };
}

/** A mask cannot wait for its column, which would be readable until the next update. */
async function setMask(inputs: Inputs, deployer: Deployer): Promise<{ endpoint: object | undefined }> {
  const database = await requireWarehouse(inputs.warehouse, deployer);
  await inTurn(async () => {
    const column = await findColumn(database, inputs);
    if (!column) {
      const remedy = "Check the spelling. If a job is to make it, declare it, or add the mask after the first load.";
      throw new FabdestError("NOT_FOUND", `There is no column ${labelOf(inputs)} to mask.`, remedy);
    }
    if (!maskFits(inputs.mask, column.type)) {
      const problem = `${inputs.mask} cannot mask ${labelOf(inputs)}, which is ${formatColumnType(column.type)}.`;
      throw new FabdestError("SETTINGS_INVALID", problem, "Use default(), which fits any type.");
    }
    if (!sameMask(column.mask ?? "", inputs.mask)) await database.execute(addMask(inputs, column.name, inputs.mask));
  });
  return { endpoint: await findEndpoint(inputs.warehouse, deployer) };
}

export const columnMask: Definition<Inputs, { endpoint: object | undefined }> = {
  type: "ColumnMask",
  schema,
  outputs: [],
  identity: ({ warehouse, schema, table, column }) => [warehouse, schema, table, column],
  resolved: ({ warehouse, endpoint = warehouse, schema, table, column }) => [endpoint, schema, table, column],
  fixed: ["warehouse", "schema", "table", "column"],

  previewUnknown(news, isKnown) {
    if (isKnown({ ...news, warehouse: undefined })) show(news);
  },

  // Its table may change in the same update, so the column is not judged here.
  review: (news, olds, deployer) =>
    failuresOf("warehouse", async () => {
      await requireWarehouse(news.warehouse, deployer);
      if (olds && news.mask !== "default()")
        tell(`warning: The mask of ${labelOf(news)} changes, and may show more of each value.`);
      show(news);
    }),

  create: async (inputs, deployer) => ({ id: labelOf(inputs), ...(await setMask(inputs, deployer)) }),

  async read(stored, deployer) {
    const database = await findWarehouse(stored.warehouse, deployer);
    const mask = database && (await findColumn(database, stored))?.mask;
    if (mask === undefined) return undefined;
    return sameMask(mask, stored.mask) ? {} : { mask };
  },

  update: (_, inputs, deployer) => setMask(inputs, deployer),

  async delete(stored, deployer) {
    if (isDestroy(stored)) return tellKept(`The mask of ${labelOf(stored)}`, "its table may outlast the stack");
    const database = await findWarehouse(stored.warehouse, deployer);
    await inTurn(async () =>
      database?.withSession(async (session) => {
        const column = await findColumn(session, stored);
        if (column?.mask) await session.execute(dropMask(stored, column.name));
      }),
    );
  },
};

/** Hides a column's values from Viewers and others without the right UNMASK. A WHERE clause still sees them. */
export class ColumnMask extends FabricResource {
  constructor(name: string, args: ColumnMaskArgs, options?: pulumi.CustomResourceOptions) {
    super(columnMask, name, { ...args, warehouse: referenceTo(args.warehouse) }, options);
  }
}
