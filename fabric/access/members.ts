/** Who is in a database role, and the two steps toward that which may be closed to a service principal. */
import { FabdestError } from "../../core/errors.js";
import type { ItemAddress } from "../../core/manifest/items.js";
import { sameText } from "../control/named.js";
import { OwnTable } from "../deployment/own-table.js";
import type { JsonApi } from "../json-api.js";
import { quoteName } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";

/** The members that deployments have declared, for `fabdest doctor` to compare. */
export const DECLARED_MEMBERS = new OwnTable("role_members_v1", ["role_name", "member_name"]);

export interface Member {
  name: string;
  isRole: boolean;
}

const MEMBERS = `SELECT m.[name], m.type_desc AS [type] FROM sys.database_principals AS r
LEFT JOIN sys.database_role_members AS rm ON rm.role_principal_id = r.principal_id
LEFT JOIN sys.database_principals AS m ON m.principal_id = rm.member_principal_id
WHERE r.[name] = @role AND r.type_desc = 'DATABASE_ROLE' ORDER BY m.[name]`;

/** Undefined where there is no such role. */
export async function readMembers(sql: SqlRunner, role: string): Promise<Member[] | undefined> {
  const rows = await sql.query<{ name: string | null; type: string }>(MEMBERS, { role });
  if (rows.length === 0) return undefined;
  return rows.flatMap(({ name, type }) => (name === null ? [] : { name, isRole: type === "DATABASE_ROLE" }));
}

export function changeMember(role: string, change: "ADD" | "DROP", member: string): string {
  return `ALTER ROLE ${quoteName(role)} ${change} MEMBER ${quoteName(member)}`;
}

export function membershipStep(database: string, role: string, member: string): string {
  return `Signed in as a person who is an Admin of the workspace, run in ${database}: ${changeMember(role, "ADD", member)};`;
}

/** No API shares an item. */
export function sharingStep(database: string, member: string): string {
  return (
    `In the Fabric portal, open the workspace, choose "…" beside ${database}, then Share. Enter ${member}, clear ` +
    "every additional permission, and choose Grant. It can take two hours to apply."
  );
}

interface AccessDetails {
  accessDetails: { principal: { displayName?: string; userDetails?: { userPrincipalName?: string } } }[];
}

/**
 * Those of `names` who have neither a share of the warehouse nor a role on its workspace, in their own name. Undefined
 * where this identity may not use Fabric's admin API, which alone tells.
 */
export async function notSharedWith(
  rest: JsonApi,
  item: ItemAddress | undefined,
  names: string[],
): Promise<string[] | undefined> {
  if (names.length === 0) return [];
  if (!item) return undefined;
  try {
    const path = `/admin/workspaces/${item.workspaceId}/items/${item.id}/users`;
    const { body } = await rest.sendOnce<AccessDetails>({ method: "GET", path });
    const known = body.accessDetails.flatMap(({ principal }) => [
      principal.displayName,
      principal.userDetails?.userPrincipalName,
    ]);
    return names.filter((name) => !known.some((each) => sameText(each, name)));
  } catch (error) {
    if (error instanceof FabdestError) return undefined;
    throw error;
  }
}
