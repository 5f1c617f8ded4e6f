/** Lists, maps and structs as JSON text, written a row at a time from the levels of their leaves. */
import { VectorBuilder } from "../../../core/batch/builder.js";
import { cellAt } from "../../../core/batch/cells.js";
import { NUMBER, type Vector } from "../../../core/batch/vector.js";
import { MAX_VALUE_BYTES, TEXT } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { Cell } from "../../../core/values/cell.js";
import { formatCell } from "../../../core/values/convert.js";
import { type Chunk, dataPages } from "./chunk.js";
import { type RowsAtHand, rowsIn } from "./column.js";
import type { DataPage, Entries } from "./page.js";
import { type Leaf, leavesOf, type Nesting } from "./schema.js";

const ENTRIES_PER_READ = 4096;
const RUN_BYTES = 2 ** 20;
const RUN_ROWS = 8192;

class TooLong extends Error {}

function jsonOf(values: Vector, row: number): string {
  const cell = cellAt(values, row) as Exclude<Cell, null>;
  const { name } = values.type;
  // JSON has no NaN or infinity, so they are strings, as Spark writes them.
  if (name === "float" || name === "real")
    return Object.is(cell, -0) ? "-0" : Number.isFinite(cell) ? `${cell}` : `"${cell}"`;
  const text = formatCell(values.type, cell);
  const isString = typeof cell === "string" ? values.validity?.[row] !== NUMBER : /^(date|varbinary)/.test(name);
  return isString ? JSON.stringify(text) : text;
}

/** Walks one leaf's entries. A row may run over several pages, so all of it is fetched before it is walked. */
class LeafWalker {
  private readonly pages: AsyncIterator<DataPage, undefined>;
  private page: DataPage | undefined;
  /** The first is being walked. */
  private readonly fetched: Entries[] = [];
  private entry = 0;
  private value = 0;
  /** Of the fetched entries that are still to be walked. */
  private rowStarts = 0;
  private hasEnded = false;

  constructor(chunk: Chunk) {
    this.pages = dataPages(chunk);
  }

  get hasRow(): boolean {
    return this.rowStarts > 1 || this.hasEnded;
  }

  get definition(): number {
    const entries = this.fetched[0];
    if (!entries) throw new Error("a column has fewer values than the file has rows");
    return entries.definitions[this.entry] as number;
  }

  /** After the last entry it is 0, as if another row began. */
  get repetition(): number {
    return this.fetched[0]?.repetitions[this.entry] ?? 0;
  }

  async fetchRow(): Promise<void> {
    while (!this.hasRow) {
      if (this.fetched.length * ENTRIES_PER_READ > MAX_VALUE_BYTES * 2) throw new TooLong();
      if (this.page?.left) {
        const entries = this.page.readEntries(Math.min(this.page.left, ENTRIES_PER_READ));
        for (const repetition of entries.repetitions) if (repetition === 0) this.rowStarts++;
        this.fetched.push(entries);
      } else {
        this.page = (await this.pages.next()).value;
        this.hasEnded = !this.page;
      }
    }
  }

  /** Passes an entry without a value. */
  skip(): void {
    const entries = this.fetched[0];
    if (!entries) throw new Error("a column has fewer values than the file has rows");
    if (entries.repetitions[this.entry] === 0) this.rowStarts--;
    if (++this.entry < entries.repetitions.length) return;
    this.fetched.shift();
    [this.entry, this.value] = [0, 0];
  }

  take({ definition }: Leaf): string {
    if (this.definition !== definition) throw new Error("the parts of a nested value disagree");
    const json = jsonOf((this.fetched[0] as Entries).values, this.value++);
    this.skip();
    return json;
  }
}

/** Gives a function that writes the next value of this shape. */
function writerOf(shape: Nesting, cursors: Map<Leaf, LeafWalker>): () => string {
  const own = leavesOf(shape).map((leaf) => cursors.get(leaf) as LeafWalker);
  const first = own[0] as LeafWalker;
  /** What is NULL or empty has one entry in each leaf below it. */
  const absent = (json: string): string => {
    for (const cursor of own) cursor.skip();
    return json;
  };
  const repeating = (levels: { definition: number; repetition: number }, member: () => string) => (): string => {
    if (first.definition < levels.definition) return absent("");
    let json = member();
    while (first.repetition === levels.repetition) {
      json += `,${member()}`;
      if (json.length > MAX_VALUE_BYTES) throw new TooLong();
    }
    return json;
  };
  switch (shape.kind) {
    case "leaf":
      return () => first.take(shape);
    case "optional": {
      const inner = writerOf(shape.inner, cursors);
      return () => (first.definition < shape.definition ? absent("null") : inner());
    }
    case "list": {
      const members = repeating(shape, writerOf(shape.member, cursors));
      return () => `[${members()}]`;
    }
    case "map": {
      const [key, value] = [writerOf(shape.key, cursors), shape.value && writerOf(shape.value, cursors)];
      const quoted = (json: string): string => (json.startsWith('"') ? json : JSON.stringify(json));
      const entries = repeating(shape, () => `${quoted(key())}:${value?.() ?? "null"}`);
      return () => `{${entries()}}`;
    }
    case "struct": {
      const fields = shape.fields.map(([name, field], at) => ({
        head: `${at === 0 ? "" : ","}${JSON.stringify(name)}:`,
        write: writerOf(field, cursors),
      }));
      return () => `${fields.reduce((json, { head, write }) => json + head + write(), "{")}}`;
    }
  }
}

/** `chunks` are those of the shape's leaves, in one row group. */
export async function* nestedRows(
  shape: Nesting,
  chunks: Chunk[],
  rowCount: number,
  label: string,
): AsyncGenerator<RowsAtHand, undefined> {
  const cursors = new Map(chunks.map((chunk) => [chunk.leaf, new LeafWalker(chunk)]));
  const all = [...cursors.values()];
  const write = writerOf(shape, cursors);
  try {
    for (let done = 0; done < rowCount; ) {
      const texts = new VectorBuilder(TEXT);
      for (; done < rowCount && texts.length < RUN_ROWS && texts.bufferedBytes < RUN_BYTES; done++) {
        for (const cursor of all) if (!cursor.hasRow) await cursor.fetchRow();
        if (all.some((cursor) => cursor.repetition !== 0)) throw new Error("the parts of a nested value disagree");
        const json = write();
        texts.addCell(json === "null" ? null : json);
      }
      yield rowsIn(texts.vector());
    }
  } catch (error) {
    if (!(error instanceof TooLong)) throw error;
    const problem = `${label}, column ${excerpt(chunks[0]?.leaf.path[0] ?? "")}: a value takes more than 16 MB as JSON.`;
    throw new FabdestError("LIMIT_EXCEEDED", problem, "Fabric cannot store it. Export the file without that value.");
  }
}
