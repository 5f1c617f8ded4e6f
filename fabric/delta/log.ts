/** Reads a Delta table's log, and adds a version to it. */
import pLimit from "p-limit";
import { FabdestError, messageOf } from "../../core/errors.js";
import type { OneLakeItem } from "../onelake.js";
import { type Action, actionsOf, type DeltaVersion, replay } from "./actions.js";

const CHECKPOINT_INTERVAL = 10;
const PARALLEL_READS = 8;
const COMMIT_NAME = /^(\d{20})\.json$/;
const CHECKPOINT_NAME = /^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$/;
const V2_CHECKPOINT_NAME = /^\d{20}\.checkpoint\.[\da-f-]{36}\./;

const padded = (version: number): string => String(version).padStart(20, "0");

/** The newest checkpoint of which every part is there. */
function newestCheckpoint(names: string[]): { version: number; parts: string[] } {
  const found = new Map<string, string[]>();
  let newest = { version: -1, parts: [] as string[] };
  for (const name of names) {
    const [, version, partCount = "1"] = CHECKPOINT_NAME.exec(name) ?? [];
    if (version === undefined) continue;
    const parts = [...(found.get(`${version} ${partCount}`) ?? []), name];
    found.set(`${version} ${partCount}`, parts);
    if (parts.length === Number(partCount) && Number(version) > newest.version) {
      newest = { version: Number(version), parts };
    }
  }
  return newest;
}

export class DeltaLog {
  private readonly folder: string;
  /** Of the last read, by name and ETag. A sync reads the log again before it commits. */
  private parsed = new Map<string, Action[]>();

  constructor(
    private readonly files: OneLakeItem,
    private readonly tableFolder: string,
  ) {
    this.folder = `${tableFolder}/_delta_log`;
  }

  /** The newest version, or undefined where there is no table yet. */
  async read(): Promise<DeltaVersion | undefined> {
    // `_last_checkpoint` is only a hint, and trusting a stale one could lead to a commit into a cleaned-up gap.
    const entries = (await this.files.list(this.folder)) ?? [];
    const names = entries.map(({ name }) => name);
    if (names.some((name) => V2_CHECKPOINT_NAME.test(name))) throw this.unreadable("it uses the feature v2Checkpoint");
    // A checkpoint that is still being written is listed with no bytes.
    const checkpoint = newestCheckpoint(entries.filter(({ bytes }) => bytes > 0).map(({ name }) => name));
    const version = names.reduce(
      (newest, name) => Math.max(newest, Number(COMMIT_NAME.exec(name)?.[1] ?? -1)),
      checkpoint.version,
    );
    if (version < 0) return undefined;
    const commits = Array.from(
      { length: version - checkpoint.version },
      (_, index) => `${padded(checkpoint.version + 1 + index)}.json`,
    );
    const etags = new Map(entries.map(({ name, etag }) => [name, etag]));
    const missing = commits.find((name) => !etags.has(name));
    if (missing) throw this.unreadable(`${missing} is missing`);
    const parsed = await pLimit(PARALLEL_READS).map([...checkpoint.parts, ...commits], async (name) => {
      const id = `${name} ${etags.get(name)}`;
      return [id, this.parsed.get(id) ?? (await this.actionsIn(name))] as const;
    });
    this.parsed = new Map(parsed);
    const latest = replay([...this.parsed.values()].flat(), version, checkpoint.version);
    if (!latest) throw this.unreadable("it has no protocol or no schema");
    return latest;
  }

  private async actionsIn(name: string): Promise<Action[]> {
    const file = await this.files.read(`${this.folder}/${name}`);
    if (!file) throw this.unreadable(`${name} is missing`);
    try {
      if (name.endsWith(".parquet")) return await (await import("./checkpoint.js")).decodeCheckpoint(file.content);
      const lines = file.content.toString().split("\n");
      return lines.filter((line) => line.trim()).map((line) => JSON.parse(line) as Action);
    } catch (error) {
      throw this.unreadable(`${name} is damaged (${messageOf(error)})`);
    }
  }

  private unreadable(reason: string): FabdestError {
    const problem = `The Delta log of ${this.tableFolder} cannot be read: ${reason}.`;
    return new FabdestError("STATE_UNREADABLE", problem, "Repair or rewrite the table with Spark, or sync to another.");
  }

  /**
   * Makes the actions the given version, unless another writer has taken it. If this throws, they may have been
   * committed. `scratch` is a private folder of the same item.
   */
  async commit(version: number, actions: Action[], scratch: string): Promise<boolean> {
    const content = Buffer.from(actions.map((action) => `${JSON.stringify(action)}\n`).join(""));
    const name = `${padded(version)}.json`;
    if (version === 0) await this.files.createFolder(this.folder);
    if (await this.place(name, content, scratch)) return true;
    // A rename whose reply was lost fails when it is repeated. The content holds a unique id.
    return (await this.files.read(`${this.folder}/${name}`))?.content.equals(content) === true;
  }

  /** Keeps the log quick to read, for us and for Fabric. */
  async checkpointIfDue(latest: DeltaVersion, scratch: string): Promise<void> {
    const { version, checkpointVersion, metadata } = latest;
    const settings = metadata.configuration ?? {};
    const interval = Number(settings["delta.checkpointInterval"] ?? CHECKPOINT_INTERVAL);
    if (version - Math.max(checkpointVersion, 0) < interval) return;
    // Such a table asks for a form of checkpoint that only its other writers make.
    if (settings["delta.checkpoint.writeStatsAsStruct"] === "true") return;
    const actions = actionsOf({ ...latest, tombstones: unexpiredTombstones(latest) });
    const content = (await import("./checkpoint.js")).encodeCheckpoint(actions);
    if (!(await this.place(`${padded(version)}.checkpoint.parquet`, content, scratch))) return;
    const hint = Buffer.from(JSON.stringify({ version, size: actions.length }));
    const previous = await this.files.stat(`${this.folder}/_last_checkpoint`);
    await this.place("_last_checkpoint", hint, scratch, previous?.etag);
  }

  /** An upload is visible while it is partial, so a file enters the log by a conditional rename. */
  private async place(name: string, content: Buffer, scratch: string, replacing?: string): Promise<boolean> {
    await this.files.upload(`${scratch}/${name}`, [content]);
    return (await this.files.rename(`${scratch}/${name}`, `${this.folder}/${name}`, replacing)) === "renamed";
  }
}

const HOURS = new Map(Object.entries({ hour: 1, day: 24, week: 168 }));

/** VACUUM spares a removed file for as long as its tombstone lasts. A duration that is not understood lasts for ever. */
function unexpiredTombstones({ metadata, tombstones }: DeltaVersion): DeltaVersion["tombstones"] {
  const duration = metadata.configuration?.["delta.deletedFileRetentionDuration"] ?? "1 week";
  const [, count, unit = ""] = /^(?:interval )?(\d+) (\w+?)s?$/.exec(duration.trim().toLowerCase()) ?? [];
  const oldestMs = Date.now() - Number(count) * (HOURS.get(unit) ?? Number.NaN) * 3600_000;
  return tombstones.filter(({ deletionTimestamp }) => !((deletionTimestamp ?? 0) < oldestMs));
}
