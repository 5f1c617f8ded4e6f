import type * as pulumi from "@pulumi/pulumi";
import { formatColumnType, parseColumnType, sameColumnType } from "../../core/column-types.js";
import { FabdestError } from "../../core/errors.js";
import type { SqlAddress } from "../../core/manifest/items.js";
import { displayTableName } from "../../core/names.js";
import { readRowFilters, refuseRowFilter } from "../../fabric/access/row-filters.js";
import { writeRetired } from "../../fabric/deployment/retired.js";
import { dropTable, quoteTable } from "../../fabric/sql/render.js";
import type { SqlRunner } from "../../fabric/sql/session.js";
import {
  type Definition,
  failuresOf,
  type InputProblem,
  type ResourceIdentity,
  tell,
  tellKept,
  tellSql,
} from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { inTurn } from "../engine/in-turn.js";
import { notOurs } from "../engine/ownership.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";
import { applyTable } from "../tables/apply.js";
import { findEndpoint, findWarehouse, requireWarehouse } from "../tables/connection.js";
import { type TableDeclaration, tableSchema } from "../tables/declaration.js";
import { type LiveTable, readLiveTable } from "../tables/live-table.js";
import { ownersOf, recordOwner } from "../tables/owners.js";
import { type Alteration, holdsKey, nameOf, planTable } from "../tables/plan.js";
import { type InItem, referenceTo } from "./item.js";
import type { Warehouse } from "./warehouse.js";

export type TableArgs = InItem<ArgsOf<typeof tableSchema>, "warehouse", Warehouse>;
type Inputs = TableDeclaration & ResourceIdentity;

interface Outputs {
  /** The same whether the warehouse is given by its ids or by its host. */
  endpoint: object | undefined;
}

/** The table to change: under its name, or still under the earlier one. */
async function locate(sql: SqlRunner, news: Inputs, olds?: TableDeclaration): Promise<LiveTable | undefined> {
  const { schema, renamedFrom, name, adopt, owner } = news;
  const current = await readLiveTable(sql, nameOf(news));
  const mayAwaitRename = renamedFrom !== undefined && olds?.name !== name;
  const earlier = mayAwaitRename ? await readLiveTable(sql, { schema, table: renamedFrom }) : undefined;
  if (current && earlier && current.name.table !== earlier.name.table) {
    const problem = `${displayTableName(earlier.name)} cannot be renamed, as ${displayTableName(current.name)} exists.`;
    throw new FabdestError("CHANGE_REFUSED", problem, "Choose another name, or remove renamedFrom.");
  }
  const live = current ?? earlier;
  if (!live || olds || adopt || (await ownersOf(sql, quoteTable(live.name))).includes(owner)) return live;
  throw notOurs(`The table ${displayTableName(live.name)}`);
}

function show(news: TableDeclaration, { steps, refusals, rebuilds, dropped }: Alteration): void {
  if (refusals.length > 0) return;
  const label = displayTableName(nameOf(news));
  for (const column of dropped) tell(`warning: The column ${column} of ${label} is dropped, with its values.`);
  if (rebuilds) tell(`warning: ${label} is copied into a new table. The old one, with its history, is then dropped.`);
  const statements = steps.map(({ sql }) => sql);
  tellSql(label, rebuilds ? ["BEGIN TRANSACTION", ...statements, "COMMIT"] : statements);
}

/** A copy would hold only the rows that a filter lets through. */
async function plan(sql: SqlRunner, news: Inputs, olds: TableDeclaration | undefined): Promise<Alteration> {
  const live = await locate(sql, news, olds);
  const planned = planTable(live, news, olds);
  if (live && planned.rebuilds) refuseRowFilter(await readRowFilters(sql), live.name);
  return planned;
}

async function apply(news: Inputs, olds: Inputs | undefined, deployer: Deployer): Promise<Outputs> {
  const database = await requireWarehouse(news.warehouse, deployer);
  const endpoint = await findEndpoint(news.warehouse, deployer);
  if (olds?.name !== news.name || olds.owner !== news.owner) {
    await locate(database, news, olds);
    await recordOwner(database, quoteTable(nameOf(news)), news.owner);
  }
  const warehouse = (): ReturnType<Deployer["fabric"]["warehouse"]> =>
    deployer.fabric.warehouse({ sql: endpoint as SqlAddress, maxConnections: database.maxConnections });
  const change = (): Promise<void> =>
    applyTable(database, warehouse, news, (sql) => plan(sql, { ...news, adopt: true }, olds));
  await (olds || news.allowRebuild ? inTurn(change) : change());
  return { endpoint };
}

/** The declaration that the table now meets. It keeps the program's spelling of whatever has not drifted. */
function asFound(stored: TableDeclaration, live: LiveTable): Partial<TableDeclaration> {
  const columns = stored.columns.flatMap((column) => {
    const found = live.columns.find(({ name }) => name === column.name);
    if (!found) return [];
    const type = sameColumnType(found.type, parseColumnType(column.type)) ? column.type : formatColumnType(found.type);
    const sameNulls = found.nullable === (column.nullable ?? !stored.primaryKey.includes(column.name));
    return [{ ...column, type, nullable: sameNulls ? column.nullable : found.nullable }];
  });
  const isBack = (name: string): boolean => live.columns.some((column) => column.name === name);
  for (const name of Object.values(stored.renamedColumns).filter(isBack)) {
    if (stored.keepColumns.includes(name) || stored.columns.some((column) => column.name === name)) continue;
    tell(
      `warning: ${displayTableName(live.name)} has a column ${name} again. Move its values, and list it in dropColumns.`,
    );
  }
  return {
    columns,
    dropColumns: stored.dropColumns.filter((name) => !isBack(name)),
    primaryKey: holdsKey(live.keys, { kind: "PRIMARY KEY", columns: stored.primaryKey }) ? stored.primaryKey : [],
    uniqueKeys: stored.uniqueKeys.filter((key) => holdsKey(live.keys, { kind: "UNIQUE", columns: key })),
    clusterBy: stored.clusterBy && live.clusterBy,
  };
}

export const table: Definition<TableDeclaration, Outputs> = {
  type: "Table",
  schema: tableSchema,
  outputs: [],
  identity: ({ warehouse, schema, name }) => [warehouse, schema, name],
  resolved: ({ warehouse, endpoint = warehouse, schema, name }) => [endpoint, schema, name],
  holdsData: true,
  fixed: ["warehouse", "schema", "name"],
  renames: (olds, news) => news.renamedFrom === olds.name,

  /** A warehouse that is yet to be made holds no table. */
  previewUnknown(news, isKnown) {
    if (isKnown({ ...news, warehouse: undefined })) show(news, planTable(undefined, news));
  },

  async review(news, olds, deployer) {
    const unreachable = await failuresOf("warehouse", () => requireWarehouse(news.warehouse, deployer));
    if (unreachable.length > 0) return unreachable;
    const refusals: InputProblem[] = [];
    const taken = await failuresOf("name", async () => {
      const planned = await plan(await requireWarehouse(news.warehouse, deployer), news, olds);
      show(news, planned);
      refusals.push(...planned.refusals);
    });
    return [...taken, ...refusals];
  },

  async create(inputs, deployer) {
    return { id: displayTableName(nameOf(inputs)), ...(await apply(inputs, undefined, deployer)) };
  },

  async read(stored, deployer) {
    const database = await findWarehouse(stored.warehouse, deployer);
    const live = database && (await readLiveTable(database, nameOf(stored)));
    return live && asFound(stored, live);
  },

  update: (stored, inputs, deployer) => apply(inputs, stored, deployer),

  async delete(stored, deployer) {
    const name = nameOf(stored);
    const database = await findWarehouse(stored.warehouse, deployer);
    if (!database) return;
    const other = (await ownersOf(database, quoteTable(name))).find((stack) => stack !== stored.owner);
    if (other) tellKept(`The table ${displayTableName(name)}`, `the stack ${other} has declared it too`);
    else {
      await database.execute(dropTable(name));
      await writeRetired(database, name, { columns: [] });
    }
  },
};

/** A warehouse table that evolves in place. A preview prints the T-SQL of each change. */
export class Table extends FabricResource {
  declare readonly schema: pulumi.Output<string>;
  declare readonly name: pulumi.Output<string>;

  constructor(name: string, args: TableArgs, options?: pulumi.CustomResourceOptions) {
    super(table, name, { ...args, warehouse: referenceTo(args.warehouse) }, options);
  }
}
