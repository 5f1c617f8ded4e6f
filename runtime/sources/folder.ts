/** A folder that change files and extracts are dropped into. */
import { setTimeout as sleep } from "node:timers/promises";
import type { ChangeFile, ChangeFolder } from "../../core/manifest/mirror.js";
import { shownPath } from "../../core/manifest/stores.js";
import { nameId } from "../../core/mirror/published-files.js";
import { type ListedFile, listFolder } from "../io/listing.js";
import { sourceChanged } from "../io/origin.js";
import { Snapshot } from "../io/snapshot.js";
import { changesIn, contentOf, type FileOptions } from "./change-files.js";
import type { ChangeBatch, ChangeRows, ChangeSet, ReadRequest } from "./change-source.js";

interface NamedFile extends ListedFile {
  /** The `nameId` of its name. */
  id: string;
}

export interface FolderFile extends NamedFile {
  content: string;
}

export interface FolderView {
  /** In the order in which they apply, up to the first that is still being written. */
  settled: FolderFile[];
  unsettled: NamedFile[];
}

/** Keep one for as long as the folder is watched, so that each file is hashed once. */
export class WatchedFolder {
  private known = new Map<string, FolderFile>();

  constructor(
    readonly settings: ChangeFolder,
    private readonly options: FileOptions,
  ) {}

  async look(signal: AbortSignal | undefined): Promise<FolderView> {
    const [files, still] = await this.listSettled(signal);
    const settled: FolderFile[] = [];
    for (const file of files.slice(0, still)) {
      const known = this.known.get(file.name);
      const identified = known?.version === file.version ? known : await this.identify(file, signal);
      if (!identified) break;
      settled.push(identified);
    }
    this.known = new Map(settled.map((file) => [file.name, file]));
    return { settled, unsettled: files.slice(settled.length) };
  }

  /** The rows of one file, or of several in turn. Each must still be as it was seen. */
  read(files: FolderFile[], request: ReadRequest): Pick<ChangeSet, "label" | "open" | "verify"> {
    const [first, ...others] = files as [FolderFile, ...FolderFile[]];
    const openOne = async (file: FolderFile): Promise<ChangeRows> => {
      const snapshot = await this.reopen(file, request.signal);
      try {
        const rows = await changesIn(this.fileSettings(file), snapshot, request, this.options);
        return { ...rows, close: () => Promise.resolve(rows.close?.()).finally(() => snapshot.close()) };
      } catch (error) {
        await snapshot.close();
        throw error;
      }
    };
    async function* inTurn(rows: ChangeRows): AsyncGenerator<ChangeBatch> {
      yield* ofPart(first, rows);
      for (const file of others) {
        const next = await openOne(file);
        try {
          yield* ofPart(file, next);
        } finally {
          await next.close?.();
        }
      }
    }
    return {
      label: others.length === 0 ? shownPath(first.path) : `${shownPath(first.path)} and its other parts`,
      async open() {
        const rows = await openOne(first);
        return others.length === 0 ? rows : { ...rows, batches: inTurn(rows) };
      },
      verify: async () => {
        for (const file of files) await (await this.reopen(file, request.signal)).close();
      },
    };
  }

  private fileSettings({ path }: ListedFile): ChangeFile {
    const { order: _order, pattern: _pattern, parts: _parts, copies: _copies, ...format } = this.settings;
    return { ...format, kind: "file", path };
  }

  private open(file: ListedFile, signal: AbortSignal | undefined): Promise<Snapshot> {
    return Snapshot.open(this.fileSettings(file), { context: this.options.context, signal });
  }

  private async reopen(file: ListedFile, signal: AbortSignal | undefined): Promise<Snapshot> {
    const snapshot = await this.open(file, signal);
    if (snapshot.version === file.version) return snapshot;
    await snapshot.close();
    throw sourceChanged(snapshot.label, "changed");
  }

  /** Undefined where it has changed since it was listed. */
  private async identify(file: NamedFile, signal: AbortSignal | undefined): Promise<FolderFile | undefined> {
    const snapshot = await this.open(file, signal);
    try {
      if (snapshot.version !== file.version) return undefined;
      return { ...file, content: await contentOf(snapshot, signal) };
    } finally {
      await snapshot.close();
    }
  }

  private async list(signal: AbortSignal | undefined): Promise<NamedFile[]> {
    const listed = await listFolder(this.settings, { context: this.options.context, signal });
    const files = listed.map((file) => ({ ...file, id: nameId(file.name) }));
    return this.settings.order === "modified" ? files.sort((a, b) => a.modifiedMs - b.modifiedMs) : files;
  }

  /** All the files, and how many come before the first that is still being written. */
  private async listSettled(signal: AbortSignal | undefined): Promise<[NamedFile[], number]> {
    const files = await this.list(signal);
    const settleMs = this.settings.settleSeconds * 1000;
    const youngestMs = files.reduce(
      (least, { modifiedMs }) => Math.min(least, Math.max(Date.now() - modifiedMs, 0)),
      settleMs,
    );
    if (youngestMs >= settleMs) return [files, files.length];
    await sleep(settleMs - youngestMs, undefined, { signal });
    const versions = new Map(files.map(({ name, version }) => [name, version]));
    const later = await this.list(signal);
    const growing = later.findIndex(({ name, version }) => versions.get(name) !== version);
    return [later, growing < 0 ? later.length : growing];
  }
}

/** Each row's origin then names its part. */
async function* ofPart({ name }: FolderFile, { batches }: ChangeRows): AsyncGenerator<ChangeBatch> {
  for await (const batch of batches) {
    yield { ...batch, origins: { ...batch.origins, unit: `${name} ${batch.origins.unit}` } };
  }
}
