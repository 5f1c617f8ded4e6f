/**
 * Erases users from everything that the stack loads, and keeps them out.
 *
 * They are put on the list first, so nothing brings them back. Rows then go in an order in which each step's ids can
 * still be found from the rows of later steps. So a run that is killed anywhere is finished by the next.
 */
import { displayCount, displayCountOf } from "../core/display.js";
import { FabdestError, failureOf } from "../core/errors.js";
import { type Hasher, hasherOf } from "../core/privacy/hash.js";
import { findPeople, type IdLink, type People } from "../core/privacy/people.js";
import type { RuntimeContext } from "./context.js";
import { eraseKeptFiles } from "./jobs/events/erase/kept-files.js";
import type { Erased } from "./jobs/events/erase/owners.js";
import { eraseRejected } from "./jobs/events/erase/rejected.js";
import { StreamTables } from "./jobs/events/erase/tables.js";
import { pickStream, warehouseOf } from "./jobs/events/settings.js";
import { openEventStream } from "./jobs/events/stream.js";
import { eraseFromMirror } from "./jobs/mirror/erase.js";
import { eraseFromSync } from "./jobs/sync/erase.js";
import { changeErasedList, ErasedUsers } from "./privacy/erased-list.js";
import type { ErasedRows, Erasure } from "./privacy/erasure.js";
import { type RemainingCopy, remainingCopies } from "./privacy/remaining-copies.js";

export interface EraseOptions {
  /** Counts, and changes no table. */
  dryRun?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/** It holds no id, so it can be filed. */
export interface Receipt {
  dryRun: boolean;
  at: string;
  users: number;
  /** Those of them that an event table had rows of. */
  usersWithEvents: number;
  /** The places, from 1, of the given ids that matched no row anywhere. */
  unmatched: number[];
  /** The users' other ids, and those that were left alone as someone else has used them too. */
  aliases: number;
  anonymousIds: number;
  sharedIds: number;
  removed: ErasedRows[];
  /** Syncs and mirrors that do not say which column holds the user. */
  notCovered: string[];
  remainingCopies: RemainingCopy[];
}

const MAX_USERS = 100_000;
const MAX_ALIAS_DEPTH = 50;
const PLACES_SHOWN = 20;

const trimmed = (id: string): string => String(id).trim();

function checkedIds(given: string[]): string[] {
  const ids = [...new Set(given.map(trimmed))];
  if (ids.length === 0 || ids.includes(""))
    throw new FabdestError(
      "SETTINGS_INVALID",
      "A user id is missing or blank.",
      "Give each id as events carry it in userId.",
    );
  if (ids.length <= MAX_USERS) return ids;
  throw new FabdestError(
    "LIMIT_EXCEEDED",
    `One run takes ${displayCount(MAX_USERS)} users.`,
    "Divide them among runs.",
  );
}

/** Each id as it is, and as a hashed column holds it. */
function spellingsOf(ids: Iterable<string>, hasher: Hasher): string[] {
  return [...new Set([...ids].flatMap((id) => (id ? [id, hasher.of(id)] : [])))];
}

const isAmong = (ids: Set<string>, id: string, hasher: Hasher): boolean => ids.has(id) || ids.has(hasher.of(id));

/** Three rounds over the tables, and one over `aliases` for each step of the longest chain. */
async function findLinks(streams: StreamTables[], ids: string[], hasher: Hasher): Promise<IdLink[]> {
  const spelled = (some: Iterable<string>): string[] => spellingsOf(some, hasher);
  const ask = async (...asked: Parameters<StreamTables["links"]>): Promise<IdLink[]> => {
    const found: IdLink[][] = [];
    for (const stream of streams) found.push(await stream.links(...asked));
    return found.flat();
  };
  const users = new Set(ids);
  for (let [newest, depth] = [ids, 0]; newest.length > 0; depth++) {
    if (depth === MAX_ALIAS_DEPTH)
      throw new FabdestError(
        "LIMIT_EXCEEDED",
        `A chain of aliases is over ${depth} long.`,
        "Delete the rows of `aliases` that join strangers.",
      );
    newest = (await ask(["alias"], "user", spelled(newest)))
      .map(({ other }) => other)
      .filter((id) => id && !users.has(id));
    for (const id of newest) users.add(id);
  }
  const theirs = await ask(["alias", "device"], "user", spelled(users));
  return [...theirs, ...(await ask(["alias", "device"], "other", spelled(theirs.map(({ other }) => other))))];
}

/** Earlier runs may have removed the rows that showed an id to be theirs, so the list is asked too. */
function erasedAmong(people: People, hasher: Hasher, listed: ErasedUsers, onMatch: (id: string) => void): Erased {
  const [users, anonymous] = [new Set(people.userIds), new Set(people.anonymousIds)];
  return {
    hasUser(id) {
      if (!isAmong(users, id, hasher)) return listed.hasUser(id);
      onMatch(id);
      return true;
    },
    hasAnonymous: (id) => isAmong(anonymous, id, hasher) || listed.hasAnonymous(id),
  };
}

async function loadWaiting(context: RuntimeContext, signal: AbortSignal = new AbortController().signal): Promise<void> {
  for (const name of Object.keys(context.manifest.events)) {
    const stream = openEventStream(context, name);
    await stream.run(signal).finally(() => stream.close());
  }
}

function addToList(context: RuntimeContext, entries: People["entries"]): Promise<void> {
  return changeErasedList(context, (users) => {
    for (const [user, { aliases, anonymous }] of Object.entries(entries)) {
      users[user] = {
        aliases: [...new Set([...(users[user]?.aliases ?? []), ...aliases])],
        anonymous: [...new Set([...(users[user]?.anonymous ?? []), ...anonymous])],
      };
    }
  });
}

/** If one job fails, the users are still erased from the others before the failure is thrown. */
async function eraseFromRowJobs(context: RuntimeContext, erasure: Erasure): Promise<ErasedRows[]> {
  const jobs = [
    ...Object.keys(context.manifest.syncs).map((name) => ({ name, eraseFrom: eraseFromSync })),
    ...Object.keys(context.manifest.mirrors).map((name) => ({ name, eraseFrom: eraseFromMirror })),
  ];
  const removed: ErasedRows[] = [];
  const failed: { name: string; cause: unknown }[] = [];
  for (const { name, eraseFrom } of jobs) {
    erasure.signal?.throwIfAborted();
    try {
      removed.push(...(await eraseFrom(context, name, erasure)));
    } catch (cause) {
      failed.push({ name, cause });
    }
  }
  if (!failed[0]) return removed;
  const { cause } = failed[0];
  const { code, problem, remedy } = failureOf(cause);
  const lead = `The erasure is not complete in ${failed.map(({ name }) => name).join(", ")}.`;
  throw new FabdestError(code, `${lead} ${problem}`, `${remedy} Then erase again.`, { cause });
}

/** It names places and not ids, as no id may reach a log. */
function warnOfUnmatched({ log }: RuntimeContext, places: number[], given: number): void {
  if (places.length === 0) return;
  const shown = `${places.slice(0, PLACES_SHOWN).join(", ")}${places.length > PLACES_SHOWN ? " and more" : ""}`;
  log.warn(
    { unmatched: places.length },
    `${displayCount(places.length)} of ${displayCountOf(given, "id")} matched no row (number ${shown}, in the order given). ` +
      "Check the spelling and the case, unless that user was erased before.",
  );
}

/**
 * @example
 * const receipt = await erase(runtime, ["user-17"]);
 */
export async function erase(context: RuntimeContext, userIds: string[], options: EraseOptions = {}): Promise<Receipt> {
  const { manifest } = context;
  const run = { dryRun: options.dryRun === true, signal: options.signal };
  const ids = checkedIds(userIds);
  const hasher = hasherOf(manifest, process.env);
  const settings = Object.keys(manifest.events).map((name) => pickStream(manifest.events, name));
  const schemas = await Promise.all(
    settings.map(async (stream) => ({ stream, warehouse: await warehouseOf(context, stream) })),
  );
  // Streams may share a schema.
  const distinct = schemas.filter(
    (each, at) =>
      schemas.findIndex(
        ({ stream, warehouse }) => warehouse === each.warehouse && stream.namespace === each.stream.namespace,
      ) === at,
  );
  const streams = distinct.map(({ stream, warehouse }) => new StreamTables(warehouse, stream.namespace, run));
  const keepOut = async (people: People): Promise<void> => {
    if (!run.dryRun) await addToList(context, people.entries);
    for (const stream of streams) await stream.catchUp();
  };

  // An event that waits may be the only one to show that a device is theirs, or shared. A failure shows at the end.
  if (!run.dryRun) await loadWaiting(context, run.signal).catch(() => {});
  await keepOut(findPeople(ids, [], hasher));
  const links = await findLinks(streams, ids, hasher);
  const people = findPeople(
    ids,
    links.filter(({ other }) => other !== ""),
    hasher,
  );
  await keepOut(people);

  const withEvents = new Set(links.map(({ user }) => user));
  const withoutEvents = ids.filter((id) => !isAmong(withEvents, id, hasher));
  const matched = new Set(withEvents);
  const onMatch = (id: string): void => void matched.add(id.trimEnd());
  // An id may be known only as the `previous_id` of an alias.
  for (const stream of streams) {
    for (const { other } of await stream.links(["alias"], "other", spellingsOf(withoutEvents, hasher))) onMatch(other);
  }

  const erased = erasedAmong(people, hasher, await ErasedUsers.read(context), onMatch);
  const removed: ErasedRows[] = [];
  const lakehouses = new Map(
    distinct.flatMap(({ warehouse: { staging } }) => (staging ? [[staging.files.address.id, staging.files]] : [])),
  );
  for (const files of lakehouses.values()) removed.push(await eraseKeptFiles(context, files, erased, run));
  for (const stream of streams) await stream.removeAnonymousRows(people);
  for (const { stream } of distinct) removed.push(await eraseRejected(context, stream, erased, run));
  for (const stream of streams) await stream.removeUserRows(people);
  removed.push(...(await eraseFromRowJobs(context, { ...run, ids: people.userIds, onMatch })));
  for (const stream of streams) await stream.removeAliases(people);
  if (!run.dryRun) await loadWaiting(context, run.signal);

  const unmatched = userIds.flatMap((id, at) => (isAmong(matched, trimmed(id), hasher) ? [] : at + 1));
  warnOfUnmatched(context, unmatched, userIds.length);
  return {
    dryRun: run.dryRun,
    at: new Date().toISOString(),
    users: ids.length,
    usersWithEvents: ids.length - withoutEvents.length,
    unmatched,
    ...people.counts,
    removed: [...streams.flatMap((stream) => stream.erased), ...removed].filter(({ rows }) => rows > 0),
    notCovered: [...Object.entries(manifest.syncs), ...Object.entries(manifest.mirrors)].flatMap(([name, job]) =>
      job.userColumn === undefined ? name : [],
    ),
    remainingCopies: remainingCopies(manifest),
  };
}

/** Lets these users' later events and rows in again. What was erased stays so. Gives how many were on the list. */
export async function liftErasure(context: RuntimeContext, userIds: string[]): Promise<number> {
  const hasher = hasherOf(context.manifest, process.env);
  const hashes = new Set(checkedIds(userIds).map((id) => hasher.of(id)));
  const lifted = new Set<string>();
  await changeErasedList(context, (users) => {
    for (const [user, entry] of Object.entries(users)) {
      for (const hash of [user, ...entry.aliases]) if (hashes.has(hash)) lifted.add(hash);
      if (hashes.has(user)) delete users[user];
      else entry.aliases = entry.aliases.filter((alias) => !hashes.has(alias));
    }
  });
  return lifted.size;
}
