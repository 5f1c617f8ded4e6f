/** The changes that make a table equal to its source, and their publication. */
import { OPERATIONS } from "../../../../core/batch/batch.js";
import { VectorBuilder } from "../../../../core/batch/builder.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { Column } from "../../../../core/column-types.js";
import { FabdestError } from "../../../../core/errors.js";
import type { MirrorSettings } from "../../../../core/manifest/mirror.js";
import { evolve, REBUILD } from "../../../../core/mirror/shape.js";
import { commit } from "../../../../fabric/landing-zone/commit.js";
import { stageRows, type TableBatch } from "../../../../fabric/landing-zone/data-files.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { isMassDelete, wouldErase } from "../guards.js";
import type { Finding, Row } from "./compare.js";
import { HeldRows } from "./held-rows.js";
import type { SourceSide } from "./sides.js";

const GATHERED_BYTES = 2 ** 20;

/** Single rows, gathered into batches. */
class ChosenRows {
  count = 0;
  private readonly held = new HeldRows();
  private readonly builders: VectorBuilder[];

  constructor(private readonly columns: Column[]) {
    this.builders = columns.map(({ type }) => new VectorBuilder(type));
  }

  add({ vectors, at }: Row): void {
    let bytes = 0;
    for (const [index, builder] of this.builders.entries()) {
      builder.addRow(vectors[index] as Vector, at);
      bytes += builder.bufferedBytes;
    }
    this.count++;
    if (bytes >= GATHERED_BYTES) this.flush();
  }

  *batches(operation: number, isKeyed: boolean): Generator<TableBatch> {
    const { columns } = this;
    this.flush();
    for (const vectors of this.held.read(columns.map(({ type }) => type))) {
      const rowCount = vectors[0]?.length ?? 0;
      yield { columns, vectors, rowCount, operations: new Uint8Array(rowCount).fill(operation), isKeyed };
    }
  }

  close(): void {
    this.held.close();
  }

  private flush(): void {
    if (this.builders[0]?.length) this.held.add(this.builders.map((builder) => builder.vector()));
    for (const builder of this.builders) builder.clear();
  }
}

export class Repair {
  private readonly deletes: ChosenRows;
  private readonly upserts: ChosenRows;

  constructor(
    private readonly store: TableStore,
    private readonly settings: MirrorSettings,
    /** As it was before either side was read. */
    private readonly table: TableState,
    private readonly source: SourceSide,
  ) {
    this.deletes = new ChosenRows(source.columns);
    this.upserts = new ChosenRows(source.columns);
  }

  /** A key that the table has twice is deleted, and then added once. */
  add(finding: Finding): void {
    if (finding.kind === "extra") this.deletes.add(finding.table);
    if (finding.source) this.upserts.add(finding.source);
  }

  /** It moves no position, so every source carries on from where it was. */
  async publish(tableRows: number): Promise<void> {
    const { store, table, source, deletes, upserts } = this;
    this.check(tableRows);
    async function* batches(): AsyncGenerator<TableBatch> {
      yield* deletes.batches(OPERATIONS.delete, true);
      yield* upserts.batches(OPERATIONS.update, source.key.length > 0);
    }
    const files: string[] = [];
    await stageRows(store, batches(), files).catch(async (error: unknown) => {
      await store.tidy(files);
      throw error;
    });
    await commit(store, {
      files,
      decide(current) {
        if (!current || !isSameTable(current, table)) throw changedMeanwhile(store.label);
        const sentRows = current.sentRows + deletes.count + upserts.count;
        return { ...current, ...evolve(store.label, current, source), sentRows };
      },
    });
  }

  close(): void {
    this.deletes.close();
    this.upserts.close();
  }

  private check(tableRows: number): void {
    const { store, settings, table, source } = this;
    const deleted = this.deletes.count;
    if (deleted > 0 && source.key.length === 0) {
      const problem = `${store.label} has no key, so Fabric cannot delete its ${deleted} extra rows.`;
      throw new FabdestError("CHANGE_REFUSED", problem, `Nothing was changed. To be rid of them, ${REBUILD}.`);
    }
    if (!settings.allowDeletes && isMassDelete(tableRows, tableRows - deleted)) {
      const problem = `Repairing ${store.label} would delete ${deleted} of its ${tableRows} rows.`;
      const remedy = "Nothing was changed. Check the source; if it is right, pass --allow-deletes (allowDeletes).";
      throw new FabdestError("MASS_DELETE_REFUSED", problem, remedy);
    }
    const erased = uncomparedColumns(table, source);
    if (this.upserts.count > 0 && source.key.length > 0 && erased.length > 0 && !settings.allowMissingColumns) {
      throw wouldErase(source.label, store.label, erased);
    }
  }
}

/** Those that hold values in the table, and that the source lacks. */
export function uncomparedColumns({ columns }: TableState, { supplied }: SourceSide): string[] {
  return columns.filter(({ name, inUse }) => inUse && !supplied.has(name)).map(({ name }) => name);
}

export function isSameTable(a: TableState | undefined, b: TableState): boolean {
  return a?.seal === b.seal && a?.nextFile === b.nextFile;
}

function changedMeanwhile(table: string): FabdestError {
  const problem = `${table} took changes while it was compared, and the repair could undo them.`;
  return new FabdestError("WRITER_FENCED", problem, "Nothing was changed. Run again while its mirror is idle.");
}
