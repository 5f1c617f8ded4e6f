/**
 * The users who were erased and stay out, as keyed hashes. The list is in OneLake, where every replica finds it, and
 * where restoring a warehouse does not take it back. Each lakehouse has a copy, and a job heeds them all.
 */
import { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import type { Manifest } from "../../core/manifest/index.js";
import type { ItemAddress } from "../../core/manifest/items.js";
import { type Hasher, hasherOf } from "../../core/privacy/hash.js";
import { OWN_FOLDER } from "../../fabric/landing-zone/layout.js";
import type { OneLakeItem } from "../../fabric/onelake.js";
import { conflict, retryConflicts } from "../../fabric/retry.js";
import { newStageName, STAGING_FOLDER } from "../../fabric/warehouse/stage-names.js";
import type { RuntimeContext } from "../context.js";

type Context = Pick<RuntimeContext, "manifest" | "fabric">;

const FILE = "erased.json";

const listSchema = z.object({
  version: z.literal(1),
  /** The fingerprint of the hash key. */
  key: z.string(),
  /** By the hash of each user's id: the hashes of the other ids that were theirs alone. */
  users: z.record(z.string(), z.object({ aliases: z.array(z.string()), anonymous: z.array(z.string()) })),
});
export type ErasedEntries = z.output<typeof listSchema>["users"];

interface Home {
  item: ItemAddress;
  folder: string;
  /** Where a crash's leftovers are cleared. */
  stagingFolder: string;
  /** A mirrored database has the list only where the stack has no lakehouse. */
  getsList: boolean;
}

function homesOf({ warehouses, lakehouses, mirroredDatabases }: Manifest): Home[] {
  const all = [
    ...Object.values(warehouses).flatMap(({ staging }) => staging ?? []),
    ...Object.values(lakehouses).map(({ item }) => item),
  ];
  const distinct = [...new Map(all.map((item) => [item.id, item])).values()];
  return [
    ...distinct.map((item) => ({ item, folder: "Files/fabdest", stagingFolder: STAGING_FOLDER, getsList: true })),
    ...Object.values(mirroredDatabases).map(({ item }) => ({
      item,
      folder: OWN_FOLDER,
      stagingFolder: OWN_FOLDER,
      getsList: distinct.length === 0,
    })),
  ];
}

interface Copy {
  home: Home;
  files: OneLakeItem;
  path: string;
  etag: string | undefined;
  users: ErasedEntries;
}

function parseList(content: Buffer, path: string, { manifest }: Context): ErasedEntries {
  let list: z.output<typeof listSchema>;
  try {
    list = listSchema.parse(JSON.parse(content.toString()));
  } catch {
    const problem = `The list of erased users, ${path}, is damaged or from a later release.`;
    throw new FabdestError("STATE_UNREADABLE", problem, "Upgrade, or restore the file. Without it they would return.");
  }
  if (Object.keys(list.users).length === 0 || list.key === hasherOf(manifest, process.env).fingerprint)
    return list.users;
  const problem = `The list of erased users, ${path}, was made with another hash key.`;
  throw new FabdestError("STATE_UNREADABLE", problem, "Give the Destination that key as `hashKey`.");
}

async function readCopy(context: Context, home: Home): Promise<Copy> {
  const files = await context.fabric.oneLake(home.item);
  const path = `${home.folder}/${FILE}`;
  const found = await files.read(path);
  return { home, files, path, etag: found?.etag, users: found ? parseList(found.content, path, context) : {} };
}

/** The list as one run read it. */
export class ErasedUsers {
  private readonly users = new Set<string>();
  private readonly anonymous = new Set<string>();
  private readonly hasher: Hasher | undefined;

  private constructor(
    context: Context,
    private readonly copies: Copy[],
  ) {
    for (const [user, { aliases, anonymous }] of copies.flatMap(({ users }) => Object.entries(users))) {
      for (const hash of [user, ...aliases]) this.users.add(hash);
      for (const hash of [...aliases, ...anonymous]) this.anonymous.add(hash);
    }
    this.hasher = this.isEmpty ? undefined : hasherOf(context.manifest, process.env);
  }

  static async read(context: Context): Promise<ErasedUsers> {
    return new ErasedUsers(
      context,
      await Promise.all(homesOf(context.manifest).map((home) => readCopy(context, home))),
    );
  }

  get isEmpty(): boolean {
    return this.users.size === 0;
  }

  /** Takes the id as the source has it, not hashed. */
  hasUser(id: string | Uint8Array): boolean {
    return this.hasher !== undefined && this.users.has(this.hasher.of(id));
  }

  /** Ask this only of an event without a user id: someone else may sign in on that device. */
  hasAnonymous(id: string | Uint8Array): boolean {
    return this.hasher !== undefined && this.anonymous.has(this.hasher.of(id));
  }

  /** Takes what a hashed column holds. */
  hasHash(hash: string): boolean {
    return this.users.has(hash);
  }

  /**
   * Throws WRITER_FENCED if someone was erased since the list was read. Call it inside each commit, once its fence is
   * held: an erasure changes the list and then takes the fence, so it either stops this commit or comes after it.
   */
  async verify(): Promise<void> {
    const copy = this.copies.find(({ home }) => home.getsList);
    if (!copy || (await copy.files.stat(copy.path))?.etag === copy.etag) return;
    throw new FabdestError("WRITER_FENCED", "Users were erased during this run.", "Run again, which leaves them out.");
  }
}

/** Applies the change to each copy. It must be safe to repeat, as a lost reply or a crash repeats it. */
export async function changeErasedList(context: Context, change: (users: ErasedEntries) => void): Promise<void> {
  const homes = homesOf(context.manifest);
  if (homes.length === 0) {
    const problem = "The destination has no lakehouse or mirrored database to keep the list of erased users in.";
    throw new FabdestError("SETTINGS_INVALID", problem, "Use a stack's outputs.");
  }
  const key = hasherOf(context.manifest, process.env).fingerprint;
  // The copy that runs watch comes last, so a run that sees it unchanged has missed nothing that is complete.
  for (const home of homes.toReversed()) {
    await retryConflicts(context.fabric.retryContext, async () => {
      const { files, path, etag, users } = await readCopy(context, home);
      if (!home.getsList && etag === undefined) return;
      const before = JSON.stringify(users);
      change(users);
      if (JSON.stringify(users) === before) return;
      const staged = `${home.stagingFolder}/${newStageName()}`;
      await files.upload(staged, [Buffer.from(JSON.stringify({ version: 1, key, users }))]);
      if ((await files.rename(staged, path, etag)) === "renamed") return;
      await files.remove(staged);
      throw conflict("the list of erased users");
    });
  }
}
