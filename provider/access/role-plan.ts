/** The statements that take a database role from what it is to what is declared. Pure. */
import { z } from "zod";
import { checkedBy } from "../../core/manifest/fields.js";
import { changeMember } from "../../fabric/access/members.js";
import { giveRights, type Right, revokeRight } from "../../fabric/access/rights.js";
import { sameText } from "../../fabric/control/named.js";
import { quoteName } from "../../fabric/sql/render.js";
import { formatSecurable, parseSecurables } from "./securables.js";

export const principalName = z
  .string()
  .max(128)
  .regex(/^\S(.*\S)?$/, "Give a name with no blank at either end");
const securables = z.array(checkedBy(parseSecurables)).default([]);

export const roleFields = {
  /** What its members may read: `"reports.*"`, `"crm.people"` or `"crm.people(id, city)"`. Default nothing. */
  grant: securables,
  /** What they may not read, whatever else they are granted, and even as Viewers of the workspace. Default nothing. */
  deny: securables,
  /** Where they see the real values of masked columns. Default nowhere. */
  unmask: securables,
  /** People by sign-in name; groups, applications and other roles by name. Others are removed. Default: left alone. */
  members: z.array(principalName).optional(),
};
export type RoleDeclaration = z.output<z.ZodObject<typeof roleFields>> & { name: string };

export interface LiveRole {
  rights: Right[];
  members: string[];
}

export const LISTS = {
  grant: { state: "GRANT", permission: "SELECT" },
  deny: { state: "DENY", permission: "SELECT" },
  unmask: { state: "GRANT", permission: "UNMASK" },
} as const;
type List = keyof typeof LISTS;

function rightsIn(list: List, entries: string[], grantee: string): Right[] {
  return entries.flatMap(parseSecurables).map((securable) => ({ ...securable, ...LISTS[list], grantee }));
}

export function declaredRights(role: RoleDeclaration): Right[] {
  return (Object.keys(LISTS) as List[]).flatMap((list) => rightsIn(list, role[list], role.name));
}

/** Such as `DENY SELECT crm.people(ssn)`. */
function describeRight(right: Right): string {
  return `${right.state} ${right.permission} ${formatSecurable(right)}`;
}

/** `fold` makes two names equal where the warehouse takes them for one. */
export function missingFrom(held: Right[], wanted: Right[], fold: (name: string) => string): Right[] {
  const keys = new Set(held.map((right) => fold(describeRight(right))));
  return wanted.filter((right) => !keys.has(fold(describeRight(right))));
}

export function planRights(held: Right[], wanted: Right[], fold: (name: string) => string): string[] {
  const [surplus, missing] = [missingFrom(wanted, held, fold), missingFrom(held, wanted, fold)];
  // A statement about a table replaces what was said of its columns, so that is said again.
  const tableOf = (right: Right): string =>
    fold(`${right.permission} ${formatSecurable({ ...right, column: undefined })}`);
  const onTables = (rights: Right[]): string[] => rights.filter(({ column }) => column === undefined).map(tableOf);
  // Revoking a column excepts it from the role's right on its table, until that right is said again.
  const excepted = surplus.map(tableOf).filter((table) => onTables(wanted).includes(table));
  const reset = new Set([...onTables([...surplus, ...missing]), ...excepted]);
  const given = wanted.filter((right) => missing.includes(right) || reset.has(tableOf(right)));
  return [...surplus.map(revokeRight), ...giveRights(given)];
}

export function withoutNames(names: string[], others: string[]): string[] {
  return names.filter((name) => !others.some((other) => sameText(name, other)));
}

export interface RolePlan {
  /** For one transaction, so that no member ever holds a part of the rights. */
  statements: string[];
  /** Each is tried by itself, as a service principal may be refused. */
  newMembers: string[];
}

export function planRole(
  live: LiveRole | undefined,
  news: RoleDeclaration,
  wanted: Right[],
  fold: (name: string) => string,
): RolePlan {
  const { name, members } = news;
  const { rights, members: present } = live ?? { rights: [], members: [] };
  const statements = [
    ...(live ? [] : [`CREATE ROLE ${quoteName(name)}`]),
    ...withoutNames(present, members ?? present).map((member) => changeMember(name, "DROP", member)),
    ...planRights(rights, wanted, fold),
  ];
  return { statements, newMembers: withoutNames(members ?? [], present) };
}

/** What the members can read after the change and could not before, in words that follow the role's name. */
export function exposuresOf(olds: RoleDeclaration, news: RoleDeclaration): string[] {
  const added = (list: List, from: RoleDeclaration, to: RoleDeclaration): string =>
    missingFrom(rightsIn(list, from[list], ""), rightsIn(list, to[list], ""), String)
      .map(formatSecurable)
      .join(", ");
  const [granted, undenied, unmasked] = [
    added("grant", olds, news),
    added("deny", news, olds),
    added("unmask", olds, news),
  ];
  const [joined, left] = [
    withoutNames(news.members ?? [], olds.members ?? []),
    withoutNames(olds.members ?? [], news.members ?? olds.members ?? []),
  ];
  return [
    granted && `may now read ${granted}`,
    undenied && `is no longer denied ${undenied}`,
    unmasked && `now sees the real values of the masked columns in ${unmasked}`,
    joined.length > 0 && `gives its rights to ${joined.join(", ")}`,
    left.length > 0 && news.deny.length > 0 && `no longer denies anything to ${left.join(", ")}`,
  ].filter((text): text is string => Boolean(text));
}

export function refuseContradictions(
  { grant, deny }: Pick<RoleDeclaration, "grant" | "deny">,
  context: z.RefinementCtx,
): void {
  const named = (entries: string[]): string[] =>
    entries
      .filter((entry) => securables.safeParse([entry]).success)
      .flatMap(parseSecurables)
      .map(formatSecurable);
  const both = named(deny).find((each) => named(grant).includes(each));
  if (both) context.addIssue({ code: "custom", path: ["deny"], message: `${both} is also granted` });
}

/**
 * The declaration that the role now meets, in the program's spelling where that has not drifted. `otherRights` are the
 * statements that revoke what no declaration can hold, such as a right to write.
 */
export function asFound(
  stored: RoleDeclaration,
  live: LiveRole,
  fold: (name: string) => string,
): Partial<RoleDeclaration> & { otherRights: string[] } {
  const lists = Object.keys(LISTS) as List[];
  const belongsTo = (list: List, { state, permission }: Right): boolean =>
    state === LISTS[list].state && permission === LISTS[list].permission;
  const entriesOf = (list: List): string[] => {
    const kept = stored[list].filter(
      (entry) => missingFrom(live.rights, rightsIn(list, [entry], ""), fold).length === 0,
    );
    const others = missingFrom(rightsIn(list, kept, ""), live.rights, fold).filter((right) => belongsTo(list, right));
    return [...kept, ...others.map(formatSecurable)];
  };
  const { members } = stored;
  return {
    ...Object.fromEntries(lists.map((list) => [list, entriesOf(list)])),
    members: members && [
      ...withoutNames(members, withoutNames(members, live.members)),
      ...withoutNames(live.members, members),
    ],
    otherRights: live.rights.filter((right) => !lists.some((list) => belongsTo(list, right))).map(revokeRight),
  };
}
