/** Whether the stack's last deployment is in force: its outputs, its dropped columns, and the steps left to a person. */
import { FabdestError } from "../../core/errors.js";
import type { WarehouseSettings } from "../../core/manifest/items.js";
import { displayTableName } from "../../core/names.js";
import {
  DECLARED_MEMBERS,
  membershipStep,
  notSharedWith,
  readMembers,
  sharingStep,
} from "../../fabric/access/members.js";
import { readRowFilters, refuseRowFilter } from "../../fabric/access/row-filters.js";
import type { FabricClient } from "../../fabric/client.js";
import { sameText } from "../../fabric/control/named.js";
import { readRetiredColumns } from "../../fabric/deployment/retired.js";
import { readColumns } from "../../fabric/sql/catalog.js";
import type { SqlRunner } from "../../fabric/sql/session.js";
import type { RuntimeContext } from "../context.js";
import { findOutdated } from "../deployment.js";
import { Checks, checkEach, type Finding } from "./findings.js";

async function checkRetired(checks: Checks, sql: SqlRunner): Promise<void> {
  for (const { table, column } of await readRetiredColumns(sql)) {
    if (!(await readColumns(sql, table))?.some(({ name }) => sameText(name, column))) continue;
    const problem = `A deployment dropped or renamed the column ${column} of ${displayTableName(table)}, and it is back.`;
    const remedy = "Upgrade or stop whatever added it, list it in dropColumns, and run `pulumi up --refresh`.";
    checks.note("failed", "dropped columns", new FabdestError("CHANGE_REFUSED", problem, remedy));
  }
}

async function checkMembers(
  checks: Checks,
  fabric: FabricClient,
  sql: SqlRunner,
  warehouse: WarehouseSettings,
): Promise<void> {
  const { database } = warehouse.sql;
  const outsiders = new Set<string>();
  for (const { role_name: role, member_name: name } of await DECLARED_MEMBERS.select(sql)) {
    const member = (await readMembers(sql, role))?.find((each) => sameText(each.name, name));
    if (!member?.isRole) outsiders.add(name);
    await checks.run(`role ${role}`, () => {
      if (member) return `${name} is a member`;
      throw new FabdestError("ROLE_MISSING", `${name} is not a member yet.`, membershipStep(database, role, name));
    });
  }
  const unshared = await notSharedWith(fabric.rest, warehouse.item, [...outsiders]);
  for (const name of outsiders) {
    const step = sharingStep(database, name);
    if (!unshared) checks.skip("sharing", `Only Fabric's admin API tells whether ${name} can connect. If not: ${step}`);
    else if (!unshared.includes(name)) await checks.run("sharing", () => `${name} can connect`);
    else
      checks.note(
        "warning",
        "sharing",
        new FabdestError("ROLE_MISSING", `${name} cannot connect, unless through a group.`, step),
      );
  }
}

async function checkRowFilters(checks: Checks, sql: SqlRunner): Promise<void> {
  for (const filter of await readRowFilters(sql)) {
    try {
      refuseRowFilter([filter], filter);
    } catch (error) {
      checks.note("warning", "row filters", error);
    }
  }
}

/** It says nothing of what the stack does not use. */
export async function checkDeployment(context: RuntimeContext): Promise<Finding[]> {
  const { manifest, fabric } = context;
  const outputs = new Checks("outputs");
  if (manifest.deployment) {
    await outputs.run("deployment", async () => {
      const outdated = await findOutdated(context);
      if (outdated) throw outdated;
      return "they are those of the last deployment";
    });
  }
  const warehouses = await checkEach("warehouse", manifest.warehouses, async (checks, [, warehouse]) => {
    const sql = await fabric.sql(warehouse.sql, warehouse.maxConnections);
    try {
      await checkRetired(checks, sql);
      await checkMembers(checks, fabric, sql, warehouse);
      await checkRowFilters(checks, sql);
    } catch (error) {
      // The warehouse's own checks report why it cannot be reached.
      if (!(error instanceof FabdestError)) throw error;
      checks.skip("access", error.problem);
    }
  });
  return [...outputs.findings, ...warehouses];
}
