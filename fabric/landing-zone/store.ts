/** One table's files in a landing zone: its state, its staged files and its folder. */
import type { MirroredDatabaseSettings } from "../../core/manifest/items.js";
import { checkMirroredTableName } from "../../core/mirror/naming.js";
import { displayTableName, type TableName } from "../../core/names.js";
import type { FabricClient } from "../client.js";
import type { FileInfo, OneLakeItem } from "../onelake.js";
import type { AnyIterable } from "../parquet/writer.js";
import { newStageName } from "../warehouse/stage-names.js";
import { dataFileName, highestNumber, ownFolder, PROCESSED_FOLDERS, STATE_FILE, tableFolders } from "./layout.js";
import { findReplicated, type ReplicatedTable, readReplication } from "./replication.js";
import { decodeState, encodeState, NO_STATE, type State } from "./state.js";

export type Entry = FileInfo & { name: string };
export type LandingZone = Pick<MirroredDatabaseSettings, "item" | "defaultSchema" | "sql">;

export interface StoredState {
  state: State;
  /** Undefined where there is no state file yet. */
  etag: string | undefined;
}

export class TableStore {
  readonly label: string;
  /** The folders that Fabric would read as this table. */
  readonly folders: string[];

  private constructor(
    readonly fabric: FabricClient,
    readonly files: OneLakeItem,
    readonly zone: LandingZone,
    readonly name: TableName,
  ) {
    this.label = displayTableName(name);
    this.folders = tableFolders(name, zone.defaultSchema);
  }

  static async open(fabric: FabricClient, zone: LandingZone, name: TableName): Promise<TableStore> {
    return new TableStore(fabric, await fabric.oneLake(zone.item), zone, checkMirroredTableName(name));
  }

  stagedPath(name: string): string {
    return `${ownFolder(this.name)}/${name}`;
  }

  /** Uploads under a name that no other file ever has, and gives that name. */
  async stage(content: AnyIterable<Uint8Array>): Promise<string> {
    const name = newStageName();
    try {
      await this.files.upload(this.stagedPath(name), content);
      return name;
    } catch (error) {
      await this.tidy([name]);
      throw error;
    }
  }

  async staged(): Promise<Set<string>> {
    return new Set((await this.files.list(ownFolder(this.name)))?.map(({ name }) => name));
  }

  async isStaged(name: string): Promise<boolean> {
    return (await this.files.stat(this.stagedPath(name))) !== undefined;
  }

  /** Removes staged files that no claim holds or can come to hold. What it fails to remove, a later commit discards. */
  async tidy(names: string[]): Promise<void> {
    await Promise.allSettled(names.map((name) => this.files.remove(this.stagedPath(name), { retries: false })));
  }

  async readState(): Promise<StoredState> {
    const path = this.stagedPath(STATE_FILE);
    const stored = await this.files.read(path);
    return { state: stored ? decodeState(stored.content, path) : NO_STATE, etag: stored?.etag };
  }

  /** Compare-and-swap. False means only that the state has moved on: where a reply was lost, this may have moved it. */
  async swapState(etag: string | undefined, state: State): Promise<boolean> {
    const name = await this.stage([encodeState(state)]);
    const outcome = await this.files.rename(this.stagedPath(name), this.stagedPath(STATE_FILE), etag);
    if (outcome === "conflict") await this.tidy([name]);
    return outcome === "renamed";
  }

  /** The data files that Fabric has applied and still keeps, with their paths. */
  async processedFiles(folder: string, entries: Entry[]): Promise<(Entry & { path: string })[]> {
    const lists = await Promise.all(
      processedFolders(folder, entries).map(async (path) =>
        ((await this.files.list(path)) ?? []).map((entry) => ({ ...entry, path: `${path}/${entry.name}` })),
      ),
    );
    return lists.flat();
  }

  /** The first number from `expected` on that no file has had, as far as the folder shows. */
  async freeNumber(folder: string, entries: Entry[], expected: number): Promise<number> {
    const highest = highestNumber(entries);
    if (highest > 0) return Math.max(highest + 1, expected);
    // A week of applied files is a long list, so it is read only if it holds the number.
    const paths = processedFolders(folder, entries).map((path) => `${path}/${dataFileName(expected)}`);
    const isTaken = (await Promise.all(paths.map((path) => this.files.stat(path)))).some(Boolean);
    return isTaken ? highestNumber(await this.processedFiles(folder, entries)) + 1 : expected;
  }

  /** Fabric's own entry for the table, if it is replicating one. */
  async replicated(): Promise<ReplicatedTable | undefined> {
    return findReplicated(await readReplication(this.fabric.rest, this.zone.item), this.name, this.zone.defaultSchema);
  }
}

function processedFolders(folder: string, entries: Entry[]): string[] {
  return entries.filter(({ name }) => PROCESSED_FOLDERS.includes(name)).map(({ name }) => `${folder}/${name}`);
}
