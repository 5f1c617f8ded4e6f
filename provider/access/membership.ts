/** Adds a role's members where the deployer may, and says what is left for a person to do. */
import {
  changeMember,
  DECLARED_MEMBERS,
  membershipStep,
  notSharedWith,
  readMembers,
  sharingStep,
} from "../../fabric/access/members.js";
import type { SqlDatabase } from "../../fabric/sql/database.js";
import { SqlError } from "../../fabric/sql/errors.js";
import { tell } from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { findEndpoint, requireWarehouse, type WarehouseReference } from "../tables/connection.js";
import { type RoleDeclaration, withoutNames } from "./role-plan.js";

async function recordMembers(database: SqlDatabase, { name: role, members = [] }: RoleDeclaration): Promise<void> {
  const recorded = (await DECLARED_MEMBERS.select(database, { role_name: role })).map((row) => row.member_name);
  for (const name of withoutNames(members, recorded))
    await DECLARED_MEMBERS.insert(database, { role_name: role, member_name: name });
  for (const name of withoutNames(recorded, members))
    await DECLARED_MEMBERS.remove(database, { role_name: role, member_name: name });
}

/** Gives those whom Fabric refused. It does not document the number with which it refuses a service principal. */
export async function addMembers(database: SqlDatabase, role: RoleDeclaration, names: string[]): Promise<string[]> {
  await recordMembers(database, role);
  const refused: string[] = [];
  for (const name of names) {
    await database.execute(changeMember(role.name, "ADD", name)).catch((error: unknown) => {
      if (!(error instanceof SqlError) || error.transient || error.code === "CAPACITY_PAUSED") throw error;
      const unguarded = role.deny.length > 0 ? " Until then its denials do not bind them." : "";
      tell(`warning: A person has to add ${name} to the role ${role.name}.${unguarded} ${error.problem}`);
      refused.push(name);
    });
  }
  return refused;
}

/** Membership comes first, so that nobody can connect before the role's denials bind them. */
export async function manualStepsFor(
  { warehouse, name, members = [] }: RoleDeclaration & { warehouse: WarehouseReference },
  awaited: string[],
  deployer: Deployer,
): Promise<string[]> {
  if (members.length === 0) return [];
  const database = (await findEndpoint(warehouse, deployer))?.database ?? "the warehouse";
  const present = (await readMembers(await requireWarehouse(warehouse, deployer), name)) ?? [];
  const outsiders = withoutNames(
    members,
    present.filter(({ isRole }) => isRole).map((member) => member.name),
  );
  const unshared = await notSharedWith(deployer.fabric.rest, "id" in warehouse ? warehouse : undefined, outsiders);
  return [
    ...awaited.map((member) => membershipStep(database, name, member)),
    ...(unshared ?? outsiders).map(
      (member) => `${unshared ? "" : `Unless ${member} can connect already: `}${sharingStep(database, member)}`,
    ),
  ];
}
