import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import { changeMember, DECLARED_MEMBERS, readMembers } from "../../fabric/access/members.js";
import { type Right, rightsOfRole } from "../../fabric/access/rights.js";
import { isCaseSensitive } from "../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../fabric/sql/database.js";
import { quoteName, quoteTable } from "../../fabric/sql/render.js";
import type { SqlRunner } from "../../fabric/sql/session.js";
import { addMembers, manualStepsFor } from "../access/membership.js";
import * as roles from "../access/role-plan.js";
import { formatSecurable } from "../access/securables.js";
import { isDestroy } from "../engine/declared.js";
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
import { inTurn } from "../engine/in-turn.js";
import { notOurs } from "../engine/ownership.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";
import { findEndpoint, findWarehouse, requireWarehouse, warehouseReference } from "../tables/connection.js";
import { ownersOf, recordOwner } from "../tables/owners.js";
import { type InItem, referenceTo } from "./item.js";
import type { Warehouse } from "./warehouse.js";

export const roleName = roles.principalName.refine(
  (name) => !/^(public|dbo|guest|sys|db_.*)$/i.test(name),
  "This name is the warehouse's own; choose another",
);

const fields = z.strictObject({
  warehouse: warehouseReference,
  name: roleName,
  ...roles.roleFields,
  /** Leave a grant on what does not exist yet to a later update. Default false: that fails, as a denial always does. */
  waitForObjects: z.boolean().default(false),
  /** Manage the role of this name if it exists already, and revoke what is not declared. Default false: refused. */
  adopt: adoptField,
});
type Inputs = z.output<typeof fields>;
export type DatabaseRoleArgs = InItem<ArgsOf<typeof fields>, "warehouse", Warehouse>;

interface Outputs {
  endpoint: object | undefined;
  /** Declared, but left to a person. */
  awaitedMembers: string[];
  awaitsObjects: boolean;
  /** Held, but not declared. */
  otherRights: string[];
  manualSteps: string[];
}

const ownerKey = (name: string): string => `ROLE ${quoteName(name)}`;
const folding = async (sql: SqlRunner): Promise<(name: string) => string> =>
  (await isCaseSensitive(sql)) ? String : (name) => name.toLowerCase();

async function readRole(sql: SqlRunner, name: string): Promise<roles.LiveRole | undefined> {
  const members = await readMembers(sql, name);
  return members && { members: members.map((member) => member.name), rights: await rightsOfRole(sql, name) };
}

async function requireOurs(sql: SqlRunner, { name, adopt, owner }: Inputs & ResourceIdentity): Promise<void> {
  if (adopt || !(await readMembers(sql, name)) || (await ownersOf(sql, ownerKey(name))).includes(owner)) return;
  throw notOurs(`The role ${name}`);
}

async function exists(sql: SqlRunner, { schema, object, column }: Right): Promise<boolean> {
  if (schema === undefined) return true;
  if (object === undefined)
    return (await sql.query("SELECT [name] FROM sys.schemas WHERE [name] = @schema", { schema })).length > 0;
  const statement = `SELECT TOP 1 [name] FROM sys.columns WHERE object_id = OBJECT_ID(@table)`;
  const table = quoteTable({ schema, table: object });
  const rows =
    column === undefined
      ? sql.query(statement, { table })
      : sql.query(`${statement} AND [name] = @column`, { table, column });
  return (await rows).length > 0;
}

/** A denial cannot wait for its object, which would be readable until the next update. */
async function absentRights(sql: SqlRunner, news: Inputs): Promise<Right[]> {
  const absent: Right[] = [];
  for (const right of roles.declaredRights(news)) if (!(await exists(sql, right))) absent.push(right);
  const refused = absent.filter(({ state }) => state === "DENY" || !news.waitForObjects);
  if (refused.length === 0) return absent;
  const problem = `The role ${news.name} names ${refused.map(formatSecurable).join(", ")}, which the warehouse does not have.`;
  throw new FabdestError(
    "NOT_FOUND",
    problem,
    "Check the spelling. If a job is to make it, declare it, or add it to the role after the first load.",
  );
}

async function apply(news: Inputs & ResourceIdentity, isNew: boolean, deployer: Deployer): Promise<Outputs> {
  const database = await requireWarehouse(news.warehouse, deployer);
  if (isNew) {
    await requireOurs(database, news);
    await recordOwner(database, ownerKey(news.name), news.owner);
  }
  const [fold, absent] = [await folding(database), await absentRights(database, news)];
  const wanted = roles.missingFrom(absent, roles.declaredRights(news), fold);
  const { newMembers } = await inTurn(() =>
    database.transaction(async (session) => {
      const plan = roles.planRole(await readRole(session, news.name), news, wanted, fold);
      for (const statement of plan.statements) await session.execute(statement);
      return plan;
    }),
  );
  if (absent.length > 0)
    tell(
      `warning: The role ${news.name} gets ${absent.map(formatSecurable).join(", ")} in the first update after that exists.`,
    );
  const awaitedMembers = await addMembers(database, news, newMembers);
  const manualSteps = await manualStepsFor(news, awaitedMembers, deployer);
  for (const step of manualSteps) tell(`To do by hand: ${step}`);
  const endpoint = await findEndpoint(news.warehouse, deployer);
  return { endpoint, awaitedMembers, awaitsObjects: absent.length > 0, otherRights: [], manualSteps };
}

function show(live: roles.LiveRole | undefined, news: Inputs, fold: (name: string) => string): void {
  const { statements, newMembers } = roles.planRole(live, news, roles.declaredRights(news), fold);
  tellSql(`role ${news.name}`, [...statements, ...newMembers.map((member) => changeMember(news.name, "ADD", member))]);
}

async function remove(database: SqlDatabase, stored: Inputs & ResourceIdentity): Promise<void> {
  const { name } = stored;
  const live = await readRole(database, name);
  const other = (await ownersOf(database, ownerKey(name))).find((stack) => stack !== stored.owner);
  if (other) return tellKept(`The role ${name}`, `the stack ${other} has declared it too`);
  const { rights, members } = live ?? { rights: [], members: [] };
  const keepsDenying = isDestroy(stored) && rights.some(({ state }) => state === "DENY");
  const statements = keepsDenying
    ? roles.planRights(
        rights,
        rights.filter(({ state }) => state === "DENY"),
        String,
      )
    : [...members.map((member) => changeMember(name, "DROP", member)), `DROP ROLE ${quoteName(name)}`];
  await database.transaction(async (session) => {
    if (await readMembers(session, name)) for (const statement of statements) await session.execute(statement);
  });
  await DECLARED_MEMBERS.remove(database, { role_name: name });
  if (keepsDenying)
    tellKept(`The role ${name}, without its grants,`, "its denials guard data that may outlast the stack");
}

export const databaseRole: Definition<Inputs, Outputs> = {
  type: "DatabaseRole",
  schema: fields.superRefine(roles.refuseContradictions),
  outputs: ["manualSteps"],
  identity: ({ warehouse, name }) => [warehouse, name],
  resolved: ({ warehouse, endpoint = warehouse, name }) => [endpoint, name],
  fixed: ["warehouse", "name"],
  isDue: ({ awaitsObjects, otherRights }) => awaitsObjects || otherRights.length > 0,

  previewUnknown(news, isKnown) {
    if (isKnown({ ...news, warehouse: undefined })) show(undefined, news, String);
  },

  review: (news, olds, deployer) =>
    failuresOf("name", async () => {
      const database = await requireWarehouse(news.warehouse, deployer);
      if (!olds) await requireOurs(database, news);
      for (const text of olds ? roles.exposuresOf(olds, news) : []) tell(`warning: The role ${news.name} ${text}.`);
      show(await readRole(database, news.name), news, await folding(database));
    }),

  create: async (inputs, deployer) => ({ id: inputs.name, ...(await apply(inputs, true, deployer)) }),

  async read(stored, deployer) {
    const database = await findWarehouse(stored.warehouse, deployer);
    const live = database && (await readRole(database, stored.name));
    if (!live) return undefined;
    const awaitedMembers = roles.withoutNames(stored.awaitedMembers, live.members);
    const found = roles.asFound(
      stored,
      { ...live, members: [...live.members, ...awaitedMembers] },
      await folding(database),
    );
    if (found.otherRights.length > 0) tellSql(`role ${stored.name}, at the next update`, found.otherRights);
    return { ...found, awaitedMembers, manualSteps: await manualStepsFor(stored, awaitedMembers, deployer) };
  },

  update: (stored, inputs, deployer) => apply({ ...inputs, adopt: true }, stored.owner !== inputs.owner, deployer),

  async delete(stored, deployer) {
    const database = await findWarehouse(stored.warehouse, deployer);
    if (database) await remove(database, stored);
  },
};

/** A role of a warehouse, with all its rights. A preview prints the T-SQL of each change. */
export class DatabaseRole extends FabricResource {
  declare readonly name: pulumi.Output<string>;
  /** What a person has to do before its members can read. `fabdest doctor` checks the same. */
  declare readonly manualSteps: pulumi.Output<string[]>;

  constructor(name: string, args: DatabaseRoleArgs, options?: pulumi.CustomResourceOptions) {
    super(databaseRole, name, { ...args, warehouse: referenceTo(args.warehouse) }, options);
  }
}
