/** A Delta table in a lakehouse: its versions, its data files, and the commit that changes them. */
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { FabdestError, messageOf } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import type { OneLakeItem } from "../onelake.js";
import {
  type Action,
  type AddFile,
  actionsOf,
  type DeltaVersion,
  type Metadata,
  type Protocol,
  replay,
} from "./actions.js";
import type { NewFile } from "./data-files.js";
import { deletedRows } from "./deletion-vectors.js";
import { outsideFolder } from "./features.js";
import { DeltaLog } from "./log.js";
import type { RowSet } from "./roaring.js";

/** A file of up to this size is fetched once, although a sync may read it three times. */
const KEPT_FILE_BYTES = 2 ** 20;
const KEPT_BYTES = 16 * 2 ** 20;

export interface DataFileBytes {
  size: number;
  /** Gives the number of bytes read. */
  read(target: Uint8Array, position: number): Promise<number>;
}

export interface DeltaCommit {
  /** For a new table. */
  protocol?: Protocol | undefined;
  /** For a new table, or one with new columns or properties. */
  metadata?: Metadata | undefined;
  added: NewFile[];
  removed: AddFile[];
  /** OPTIMIZE only moves rows between files. */
  operation: "CREATE TABLE" | "MERGE" | "DELETE" | "OPTIMIZE";
  /** Shown by DESCRIBE HISTORY. */
  parameters: Record<string, string>;
}

export class DeltaTable {
  private readonly deltaLog: DeltaLog;
  /** By path. A data file never changes. */
  private readonly kept = new Map<string, Promise<Buffer>>();
  private keptBytes = 0;

  constructor(
    readonly files: OneLakeItem,
    private readonly folder: string,
    private readonly log: Log,
  ) {
    this.deltaLog = new DeltaLog(files, folder);
  }

  /** The newest version, or undefined where there is no table yet. */
  read(): Promise<DeltaVersion | undefined> {
    return this.deltaLog.read();
  }

  open({ path, size }: AddFile): DataFileBytes {
    if (size > KEPT_FILE_BYTES) return { size, read: (target, position) => this.readInto(path, target, position) };
    let content = this.kept.get(path);
    const read = async (target: Uint8Array, position: number): Promise<number> => {
      if (!content) {
        content = this.readRange(path, 0, size);
        this.keptBytes += size;
        if (this.keptBytes <= KEPT_BYTES) this.kept.set(path, content);
      }
      return (await content).copy(target, 0, position);
    };
    return { size, read };
  }

  /** The rows that the file holds and the table no longer does. */
  async deletedFrom({ path, deletionVector }: AddFile): Promise<RowSet | undefined> {
    try {
      return deletionVector ? await deletedRows(deletionVector, this.readRange.bind(this)) : undefined;
    } catch (error) {
      if (error instanceof FabdestError) throw error;
      const problem = `The deletion vector of ${this.pathOf(path)} cannot be read: ${messageOf(error)}.`;
      throw new FabdestError("STATE_UNREADABLE", problem, "Restore the table to an earlier version in Spark.");
    }
  }

  private async readRange(uri: string, offset: number, bytes: number): Promise<Buffer> {
    const target = Buffer.alloc(bytes);
    return target.subarray(0, await this.readInto(uri, target, offset));
  }

  private async readInto(uri: string, target: Uint8Array, position: number): Promise<number> {
    const path = this.pathOf(uri);
    const length = await this.files.readInto(path, target, position);
    if (length !== undefined) return length;
    const remedy = "Run FSCK REPAIR TABLE on it in Spark, or restore the file.";
    throw new FabdestError("STATE_UNREADABLE", `${path} is in the table's log but not in OneLake.`, remedy);
  }

  /**
   * Makes the change the version after `base`, and gives it, unless another writer got there first. Readers see nothing
   * until the log entry is in place; a crash before that leaves files that no version names, which VACUUM removes.
   */
  async commit(
    base: DeltaVersion | undefined,
    change: DeltaCommit,
    scratch: string,
  ): Promise<DeltaVersion | undefined> {
    const version = (base?.version ?? -1) + 1;
    const actions = actionsFor(change);
    const paths = change.added.map(({ add }) => this.pathOf(add.path));
    const withdraw = async (): Promise<void> => {
      for (const path of paths) await this.files.remove(path);
    };
    try {
      await this.moveIn(change.added);
    } catch (error) {
      await withdraw().catch(() => {});
      throw error;
    }
    // If this throws, the version may exist, so its files must stay.
    if (!(await this.deltaLog.commit(version, actions, scratch))) {
      await withdraw();
      return undefined;
    }
    const committed = replay([...(base ? actionsOf(base) : []), ...actions], version, base?.checkpointVersion ?? -1);
    await this.deltaLog.checkpointIfDue(committed as DeltaVersion, scratch).catch((error: unknown) => {
      this.log.warn({ table: this.folder }, `A later run will write the table's checkpoint: ${messageOf(error)}`);
    });
    return committed;
  }

  private async moveIn(added: NewFile[]): Promise<void> {
    for (const folder of new Set(added.map(({ add }) => posix.dirname(this.pathOf(add.path))))) {
      await this.files.createFolder(folder);
    }
    for (const { scratchPath, add } of added) {
      const path = this.pathOf(add.path);
      // The name is unique, so a file that has it is ours, moved by a rename whose reply was lost.
      if ((await this.files.rename(scratchPath, path)) === "renamed" || (await this.files.stat(path))) continue;
      const problem = `${scratchPath} was removed while the sync ran.`;
      throw new FabdestError("STATE_UNREADABLE", problem, "The table was not changed; run again.");
    }
  }

  /** An absolute URI is followed only where it names this table's folder, by the item's id. */
  private pathOf(uri: string): string {
    const path = decodeURIComponent(uri);
    if (!/^([a-z][\w+.-]*:|\/)/i.test(uri)) return `${this.folder}/${path}`;
    const [, inFolder] = path.split(`/${this.files.address.id}/${this.folder}/`);
    return inFolder ? `${this.folder}/${inFolder}` : outsideFolder(this.folder);
  }
}

function actionsFor({ protocol, metadata, added, removed, operation, parameters }: DeltaCommit): Action[] {
  const dataChange = operation !== "OPTIMIZE";
  const timestamp = Date.now();
  const commitInfo = {
    timestamp,
    operation,
    operationParameters: parameters,
    engineInfo: "fabric-destination",
    txnId: randomUUID(),
  };
  return [
    { commitInfo },
    ...(protocol ? [{ protocol }] : []),
    ...(metadata ? [{ metaData: metadata }] : []),
    // A file is known by its path and its deletion vector: without that, it would stay in the table.
    ...removed.map(({ path, partitionValues, size, deletionVector }) => ({
      remove: {
        path,
        deletionTimestamp: timestamp,
        dataChange,
        extendedFileMetadata: true,
        partitionValues,
        size,
        deletionVector: deletionVector ?? undefined,
      },
    })),
    ...added.map(({ add }) => ({ add: { ...add, dataChange } })),
  ];
}
