/** Which ids belong to the users who are erased, and to no one else. */
import { type Hasher, isHash } from "./hash.js";

/** A row that names a user beside an earlier id of theirs, or beside a device's anonymous id. */
export interface IdLink {
  kind: "alias" | "device";
  user: string;
  other: string;
}

/** The hashes of the other ids of one user. */
export interface OtherIds {
  aliases: string[];
  anonymous: string[];
}

export interface People {
  /** Every spelling that a column may hold: the id itself, and its hash. Aliases are in both. */
  userIds: string[];
  anonymousIds: string[];
  /** By the hash of each user's id. */
  entries: Record<string, OtherIds>;
  counts: { aliases: number; anonymousIds: number; sharedIds: number };
}

type Groups = Map<string, Set<string>>;

function addTo(groups: Groups, key: string, value: string): void {
  groups.set(key, (groups.get(key) ?? new Set<string>()).add(value));
}

/** The ids that lead to a user through a chain of aliases that avoids `shared`. */
function reach(user: string, aliasesOf: Groups, shared: Set<string>): Set<string> {
  const ids = new Set([user]);
  for (const id of ids) for (const alias of aliasesOf.get(id) ?? []) if (!shared.has(alias)) ids.add(alias);
  return ids;
}

/**
 * `links` must hold every row's link that starts or ends at these users' ids. An id that anyone else has also used is
 * shared, and so is not theirs; nor is what is reached only through it.
 */
export function findPeople(givenIds: string[], links: IdLink[], hasher: Hasher): People {
  // A column may have been hashed from some day on, so one id can be stored in both forms.
  const seen = new Set([...givenIds, ...links.flatMap(({ user, other }) => [user, other])]);
  const hashes = new Map([...seen].map((id) => [id, hasher.of(id)]));
  const areHashes = new Set(hashes.values());
  const keyOf = (id: string): string => (areHashes.has(id) ? id : (hashes.get(id) as string));
  const spellings: Groups = new Map();
  for (const id of seen) for (const spelling of [id, keyOf(id)]) addTo(spellings, keyOf(id), spelling);

  const aliasesOf: Groups = new Map();
  const devicesOf: Groups = new Map();
  const usersOf: Groups = new Map();
  for (const { kind, user, other } of links) {
    addTo(kind === "alias" ? aliasesOf : devicesOf, keyOf(user), keyOf(other));
    addTo(usersOf, keyOf(other), keyOf(user));
  }

  const users = new Set(givenIds.map(keyOf));
  const shared = new Set<string>();
  let theirs: Set<string>;
  for (let before = -1; ; before = shared.size) {
    const reached = new Set([...users].flatMap((user) => [...reach(user, aliasesOf, shared)]));
    const others = [...reached].flatMap((id) => [id, ...(devicesOf.get(id) ?? [])]);
    for (const id of others) {
      if (!users.has(id) && [...(usersOf.get(id) ?? [])].some((user) => !reached.has(user))) shared.add(id);
    }
    theirs = reached;
    if (shared.size === before) break;
  }

  const devicesAmong = (ids: Iterable<string>): Set<string> =>
    new Set(
      [...ids].flatMap((id) => [...(devicesOf.get(id) ?? [])]).filter((id) => !shared.has(id) && !theirs.has(id)),
    );
  const spelled = (keys: Iterable<string>): string[] => [...keys].flatMap((key) => [...(spellings.get(key) ?? [])]);
  // A stored id that looks like a hash may be one, of an id that no row has as it is.
  const listed = (keys: Iterable<string>): string[] => spelled(keys).filter(isHash);
  const entries = [...users].map((user): [string, OtherIds] => {
    const ids = reach(user, aliasesOf, shared);
    return [user, { aliases: listed([...ids].slice(1)), anonymous: listed(devicesAmong(ids)) }];
  });
  const devices = devicesAmong(theirs);
  const aliases = [...theirs].filter((id) => !users.has(id));
  return {
    userIds: spelled(theirs),
    anonymousIds: spelled([...devices, ...aliases]),
    entries: Object.fromEntries(entries),
    counts: { aliases: aliases.length, anonymousIds: devices.size, sharedIds: shared.size },
  };
}
