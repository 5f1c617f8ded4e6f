/** Rows from JSON Lines or a JSON array. The file is read twice: first for its columns and types. */
import type { Batch, SourceColumn } from "../../../core/batch/batch.js";
import { ByteSink, viewOf } from "../../../core/batch/bytes.js";
import { NUMBER, VALUE } from "../../../core/batch/vector.js";
import { excerpt } from "../../../core/errors.js";
import { appendUnescaped } from "../../../core/json/strings.js";
import { isNumberKind, JSON_ESCAPED, JSON_NULL, JSON_OBJECT, JSON_STRING, JSON_TRUE } from "../../../core/json/tape.js";
import { compactJsonAt } from "../../../core/json/values.js";
import type { FileFormat } from "../../../core/manifest/sources.js";
import { halfSurrogate, valueUnreadable } from "../../../core/values/cell.js";
import type { TypeFinder } from "../../../core/values/type-finder.js";
import type { InputOptions, Progress } from "../../io/input.js";
import type { Snapshot } from "../../io/snapshot.js";
import { Grid } from "../grid.js";
import { RecordColumns } from "../records.js";
import type { Rows } from "../rows.js";
import { NullSpellings } from "../table/nulls.js";
import { type JsonRecords, readRecords } from "./framing.js";
import { RecordScanner } from "./members.js";

function seeTypes({ tape, columnOf }: RecordScanner, finders: TypeFinder[], nulls: NullSpellings): void {
  const { count, kinds, starts, ends, bytes, view } = tape;
  for (let token = 1; token < count; token++) {
    const column = columnOf[token] as number;
    const kind = kinds[token] as number;
    if (column < 0 || kind === JSON_NULL) continue;
    const finder = finders[column] as TypeFinder;
    if (finder.kind === "text") continue;
    const start = starts[token] as number;
    const end = ends[token] as number;
    if (kind === JSON_ESCAPED ? nulls.texts.includes(tape.stringAt(token)) : nulls.has(view, start, end)) continue;
    if (isNumberKind(kind)) finder.seeJsonNumber(bytes, start, end);
    else finder.seeKind(kind <= JSON_TRUE ? "bit" : "text");
  }
}

/** Lays records out as vectors of text, over a copy of their bytes and after it the values that had to be rewritten. */
class RecordTable {
  private readonly grid: Grid;
  private readonly sink = new ByteSink();

  constructor(
    private readonly scanner: RecordScanner,
    private readonly found: RecordColumns,
    private readonly columns: SourceColumn[],
  ) {
    this.grid = Grid.forBatches(columns.length);
  }

  *batches(records: JsonRecords): Generator<Batch> {
    const { grid, sink, columns } = this;
    const { bytes, ends, lines } = records;
    sink.clear();
    sink.append(viewOf(bytes), 0, ends.at(-1) as number);
    for (let first = 0; first < lines.length; first += grid.height) {
      const at = lines.slice(first, first + grid.height);
      grid.validity.fill(0);
      for (let row = 0; row < at.length; row++) {
        this.scanner.scan(records, first + row);
        this.place(row, at[row] as number);
      }
      const vectors = columns.map((_, column) => grid.vector(column, at.length, sink));
      yield { columns, vectors, rowCount: at.length, origins: { unit: "line", at } };
    }
  }

  private place(row: number, line: number): void {
    const { tape, columnOf } = this.scanner;
    const { starts, ends, validity, height } = this.grid;
    const { kinds, count } = tape;
    for (let token = 1; token < count; token++) {
      const column = columnOf[token] as number;
      const kind = kinds[token] as number;
      if (column < 0 || kind === JSON_NULL) continue;
      const index = column * height + row;
      validity[index] = isNumberKind(kind) ? NUMBER : VALUE;
      if (kind <= JSON_STRING || (kind >= JSON_OBJECT && tape.compact[token] === 1)) {
        starts[index] = tape.starts[token] as number;
        ends[index] = tape.ends[token] as number;
      } else {
        starts[index] = this.sink.length;
        this.rewrite(token, line);
        ends[index] = this.sink.length;
      }
    }
  }

  private rewrite(token: number, line: number): void {
    const {
      sink,
      scanner: { tape },
    } = this;
    if (tape.kinds[token] !== JSON_ESCAPED) sink.appendText(compactJsonAt(tape, token));
    else if (!appendUnescaped(tape.bytes, tape.starts[token] as number, tape.ends[token] as number, sink)) {
      const where = `${this.found.where(line)}, column ${excerpt(tape.paths[token]?.name ?? "")}`;
      throw valueUnreadable(where, halfSurrogate());
    }
  }
}

export async function readJson(
  snapshot: Snapshot,
  format: FileFormat,
  { onProgress, signal }: InputOptions,
): Promise<Rows> {
  const read = (pass: 0 | 1): AsyncGenerator<JsonRecords> => {
    const halved = ({ done, total = 0, unit }: Progress): void =>
      onProgress?.({ done: (pass * total + done) / 2, total, unit });
    return readRecords(snapshot.read({ signal, onProgress: halved }), format.encoding);
  };
  const found = new RecordColumns(snapshot.label, "line");
  const scanner = new RecordScanner(found);
  const nulls = new NullSpellings(format.nulls ?? []);
  for await (const records of read(0)) {
    for (let index = 0; index < records.lines.length; index++) {
      scanner.scan(records, index);
      seeTypes(scanner, found.types, nulls);
    }
  }
  const columns = found.close("The file changed while it was read. Run this again.");
  async function* batches(): AsyncGenerator<Batch> {
    const table = new RecordTable(scanner, found, columns);
    for await (const records of read(1)) yield* table.batches(records);
  }
  return { columns, batches: batches() };
}
