/** Single rows that are to be deleted from a table, or put in it, apart from any source. */
import { OPERATIONS } from "../../../../core/batch/batch.js";
import { VectorBuilder } from "../../../../core/batch/builder.js";
import type { Vector } from "../../../../core/batch/vector.js";
import { filler, type Shape } from "../../../../core/mirror/shape.js";
import { stageRows, type TableBatch } from "../../../../fabric/landing-zone/data-files.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { HeldRows } from "./held-rows.js";

const GATHERED_BYTES = 2 ** 20;

export interface StoredRow {
  /** Lent for the call. They are the table's columns. */
  vectors: Vector[];
  at: number;
}

/** The rows of one operation, gathered into batches. Of a deleted row only the key is kept. */
class ChosenRows {
  count = 0;
  private readonly held = new HeldRows();
  private readonly builders: VectorBuilder[];
  private readonly isKept: boolean[];

  constructor(
    private readonly shape: Shape,
    private readonly operation: number,
  ) {
    this.builders = shape.columns.map(({ type }) => new VectorBuilder(type));
    this.isKept = shape.columns.map(({ name }) => operation !== OPERATIONS.delete || shape.key.includes(name));
  }

  add({ vectors, at }: StoredRow): void {
    let bytes = 0;
    for (const [index, builder] of this.builders.entries()) {
      if (this.isKept[index]) builder.addRow(vectors[index] as Vector, at);
      else builder.addCell(this.shape.columns[index]?.required ? filler(builder.type) : null);
      bytes += builder.bufferedBytes;
    }
    this.count++;
    if (bytes >= GATHERED_BYTES) this.flush();
  }

  *batches(): Generator<TableBatch> {
    const { columns, key } = this.shape;
    this.flush();
    for (const vectors of this.held.read(columns.map(({ type }) => type))) {
      const rowCount = vectors[0]?.length ?? 0;
      const operations = new Uint8Array(rowCount).fill(this.operation);
      yield { columns, vectors, rowCount, operations, isKeyed: key.length > 0 };
    }
  }

  /** It is then empty, and can be used again. */
  close(): void {
    for (const builder of this.builders) builder.clear();
    this.held.close();
    this.count = 0;
  }

  private flush(): void {
    if (this.builders[0]?.length) this.held.add(this.builders.map((builder) => builder.vector()));
    for (const builder of this.builders) builder.clear();
  }
}

export class Corrections {
  readonly deletes: ChosenRows;
  readonly upserts: ChosenRows;

  /** The shape's key is the one that Fabric knows. */
  constructor(shape: Shape) {
    this.deletes = new ChosenRows(shape, OPERATIONS.delete);
    this.upserts = new ChosenRows(shape, OPERATIONS.update);
  }

  get count(): number {
    return this.deletes.count + this.upserts.count;
  }

  /** Gives the staged files, in which the deletes come first. */
  async stage(store: TableStore): Promise<string[]> {
    const { deletes, upserts } = this;
    async function* batches(): AsyncGenerator<TableBatch> {
      yield* deletes.batches();
      yield* upserts.batches();
    }
    const files: string[] = [];
    await stageRows(store, batches(), files).catch(async (error: unknown) => {
      await store.tidy(files);
      throw error;
    });
    return files;
  }

  close(): void {
    this.deletes.close();
    this.upserts.close();
  }
}

/** Whether nothing has been published to the table since it was seen. */
export function isAsSeen(current: TableState | undefined, seen: TableState): current is TableState {
  return current?.seal === seen.seal && current?.nextFile === seen.nextFile;
}
