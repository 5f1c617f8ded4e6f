/** Rewrites the staged files that a stream keeps, without the rows of erased users. */
import type { Batch } from "../../../../core/batch/batch.js";
import { cellAt } from "../../../../core/batch/cells.js";
import { takeRows } from "../../../../core/batch/select.js";
import type { Column } from "../../../../core/column-types.js";
import { hasCode } from "../../../../core/errors.js";
import { formatCell } from "../../../../core/values/convert.js";
import type { OneLakeItem } from "../../../../fabric/onelake.js";
import { encodeRowGroups, parquetFile } from "../../../../fabric/parquet/writer.js";
import { isAbandonedStage, newStageName, STAGING_FOLDER } from "../../../../fabric/warehouse/stage-names.js";
import { KEPT_FOLDER } from "../../../../fabric/warehouse/stages.js";
import { readParquet } from "../../../formats/parquet/read.js";
import type { Rows } from "../../../formats/rows.js";
import type { Access } from "../../../io/origin.js";
import { Snapshot } from "../../../io/snapshot.js";
import type { ErasedRows, Erasure } from "../../../privacy/erasure.js";
import { type Erased, isTheirPayload, isTheirs } from "./owners.js";

/** A stage has one column for each type that a name has had, told apart by a number. */
const ID_COLUMN = /^(id|row_id|user_id|anonymous_id|previous_id|payload)(?:-\d+)?$/;

interface KeptFile {
  path: string;
  stage: string;
}

/** Gives the texts that a row has under a name. */
function idsIn({ columns, vectors }: Batch): (name: string, row: number) => string[] {
  const names = columns.map(({ name }) => ID_COLUMN.exec(name)?.[1]);
  const named = (name: string): Batch["vectors"] => vectors.filter((_, index) => names[index] === name);
  const byName = new Map(names.flatMap((name) => (name ? [[name, named(name)]] : [])));
  return (name, row) =>
    (byName.get(name) ?? []).flatMap((vector) => {
      const cell = cellAt(vector, row);
      return cell === null || cell === "" ? [] : [formatCell(vector.type, cell)];
    });
}

class KeptFiles {
  /** The ids of the erased users' events. A discard has nothing else to tell whose it is. */
  private readonly eventIds = new Set<string>();

  constructor(
    private readonly files: OneLakeItem,
    private readonly erased: Erased,
    private readonly access: Access,
    private readonly dryRun: boolean,
  ) {}

  async list(): Promise<KeptFile[]> {
    const found: KeptFile[] = [];
    for (const { name: stage } of (await this.files.list(KEPT_FOLDER)) ?? []) {
      for (const { name, bytes } of (await this.files.list(`${KEPT_FOLDER}/${stage}`)) ?? [])
        if (bytes > 0) found.push({ stage, path: `${KEPT_FOLDER}/${stage}/${name}` });
    }
    return found;
  }

  /** Undefined for a file of discards, which can be counted only after all the others. */
  count(file: KeptFile, takesDiscards: boolean): Promise<number | undefined> {
    return this.read(
      file,
      (name) => ID_COLUMN.test(name),
      async ({ columns, batches }) => {
        const names = columns.map(({ name }) => name);
        if (!takesDiscards && !names.includes("id") && names.includes("row_id")) return undefined;
        let count = 0;
        for await (const batch of batches) count += batch.rowCount - this.keptRows(batch).length;
        return count;
      },
    );
  }

  /** The new file replaces the old one at once, so a crash leaves either. */
  async rewrite(file: KeptFile): Promise<void> {
    const { files } = this;
    const staged = `${STAGING_FOLDER}/${newStageName()}`;
    const keptRows = (batch: Batch): number[] => this.keptRows(batch);
    const etag = (await files.stat(file.path))?.etag;
    await this.read(file, undefined, async ({ columns, batches }) => {
      async function* rest(): AsyncGenerator<Batch> {
        for await (const batch of batches) yield takeRows(batch, keptRows(batch));
      }
      await files.upload(staged, parquetFile(columns as Column[], encodeRowGroups(columns as Column[], rest())));
    });
    if ((await files.rename(staged, file.path, etag)) !== "conflict") return;
    // Another erasure rewrote it meanwhile, perhaps for other users.
    await files.remove(staged);
    if (await this.count(file, true)) await this.rewrite(file);
  }

  private keptRows(batch: Batch): number[] {
    const { erased, eventIds } = this;
    const idsOf = idsIn(batch);
    const rows: number[] = [];
    for (let row = 0; row < batch.rowCount; row++) {
      const ids = idsOf("id", row);
      const event = {
        user: idsOf("user_id", row),
        previous: idsOf("previous_id", row),
        anonymous: idsOf("anonymous_id", row),
      };
      const isRemoved =
        ids.length === 0
          ? idsOf("row_id", row).some((id) => eventIds.has(id))
          : isTheirs(event, erased) ||
            // A row of `users` has the user's id as its own.
            (event.user.length === 0 && ids.some(erased.hasUser)) ||
            idsOf("payload", row).some((payload) => isTheirPayload(payload, erased));
      if (isRemoved) for (const id of ids) eventIds.add(id);
      else rows.push(row);
    }
    return rows;
  }

  private async read<T>(
    { path, stage }: KeptFile,
    wants: ((name: string) => boolean) | undefined,
    use: (rows: Rows) => Promise<T>,
  ): Promise<T | 0> {
    const { workspaceId, id } = this.files.address;
    const snapshot = await Snapshot.open(
      { path: `abfss://${workspaceId}@onelake.dfs.fabric.microsoft.com/${id}/${path}` },
      this.access,
    );
    try {
      return await use(await readParquet(await snapshot.ranges(), path, { wants, signal: this.access.signal }));
    } catch (error) {
      // A load that crashed during its upload left the start of a file.
      if (!hasCode(error, "SOURCE_UNREADABLE") || !isAbandonedStage(stage)) throw error;
      if (!this.dryRun) await this.files.remove(path);
      return 0;
    } finally {
      await snapshot.close();
    }
  }
}

export async function eraseKeptFiles(
  context: Access["context"],
  files: OneLakeItem,
  erased: Erased,
  { dryRun, signal }: Pick<Erasure, "dryRun" | "signal">,
): Promise<ErasedRows> {
  const kept = new KeptFiles(files, erased, { context, signal }, dryRun);
  const events: { file: KeptFile; count: number | undefined }[] = [];
  for (const file of await kept.list()) events.push({ file, count: await kept.count(file, false) });
  const discards: typeof events = [];
  for (const { file, count } of events)
    if (count === undefined) discards.push({ file, count: await kept.count(file, true) });
  let rows = 0;
  // Discards first, so that a run which is repeated can still tell whose they are.
  for (const { file, count = 0 } of [...discards, ...events]) {
    rows += count;
    if (count > 0 && !dryRun) await kept.rewrite(file);
  }
  return { on: "files", table: KEPT_FOLDER, rows };
}
