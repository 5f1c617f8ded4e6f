/** What a folder's files hold, found without publishing them. */
import { OPERATIONS } from "../../../../core/batch/batch.js";
import { hasOperations } from "../../../../core/mirror/change-columns.js";
import { KeySample } from "../../../../core/mirror/key-sample.js";
import { type Part, partOf, refuseMissingPart } from "../../../../core/mirror/parts.js";
import type { ChangeRows } from "../../../sources/change-source.js";
import type { FolderFile, FolderView, WatchedFolder } from "../../../sources/folder.js";
import { Conformer } from "../conform.js";
import type { JobRequest } from "../run.js";

/** `extract` has no column that tells operations. `snapshot` has one, and starts with a row of an initial load. */
export type FileKind = "extract" | "snapshot" | "changes";

/** Make one for each look at the folder. */
export class Survey {
  private readonly kinds = new Map<FolderFile, FileKind>();

  constructor(
    readonly folder: WatchedFolder,
    readonly view: FolderView,
    readonly request: JobRequest,
  ) {}

  async kindOf(file: FolderFile): Promise<FileKind> {
    const kind =
      this.kinds.get(file) ??
      (await this.reading([file], async (rows, conformer): Promise<FileKind> => {
        if (rows.columns.length > 0 && !hasOperations(rows.columns)) return "extract";
        for await (const batch of rows.batches) {
          return conformer().changesIn(batch).operations?.[0] === OPERATIONS.load ? "snapshot" : "changes";
        }
        return "changes";
      }));
    this.kinds.set(file, kind);
    return kind;
  }

  /** A table without a key is known by its whole rows. */
  keysOf(files: FolderFile[]): Promise<KeySample> {
    return this.reading(files, async (rows, newConformer) => {
      const [sample, conformer] = [new KeySample(), newConformer()];
      for await (const given of rows.batches) {
        const batch = conformer.conform(conformer.changesIn(given));
        sample.add(batch, conformer.shape.key.length > 0 ? conformer.keyOf(batch) : batch.vectors);
      }
      return sample;
    });
  }

  partOf({ name }: { name: string }): Part | undefined {
    return partOf(name, this.folder.settings.parts);
  }

  /** The files that their names make one extract with this one, which is among them. */
  partsWith(file: FolderFile): FolderFile[] {
    const extract = this.partOf(file)?.extract;
    return extract ? this.view.settled.filter((each) => this.partOf(each)?.extract === extract) : [file];
  }

  /** False while a part is still being written. It throws if one is missing. */
  isReady(parts: FolderFile[]): boolean {
    const numbered = parts.flatMap((file) => this.partOf(file) ?? []);
    if (numbered.length === 0) return true;
    if (this.view.unsettled.some((file) => this.partOf(file)?.extract === numbered[0]?.extract)) return false;
    refuseMissingPart(numbered);
    return true;
  }

  private async reading<T>(
    files: FolderFile[],
    look: (rows: ChangeRows, conformer: () => Conformer) => Promise<T>,
  ): Promise<T> {
    const { store, settings, rules, table } = this.request;
    const { label, open } = this.folder.read(files, this.request);
    const rows = await open();
    const job = { label, table: store.label, settings, rules, current: table, dropping: true };
    return look(rows, () => new Conformer(job, rows)).finally(() => rows.close?.());
  }
}
