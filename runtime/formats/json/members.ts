/** Scans records, and finds the column of each of their members. */
import { withRoom } from "../../../core/batch/bytes.js";
import type { KeyPath } from "../../../core/json/key-paths.js";
import { JsonFault, JsonScanner } from "../../../core/json/scanner.js";
import { JSON_OBJECT } from "../../../core/json/tape.js";
import type { RecordColumns } from "../records.js";
import { type JsonRecords, notJson } from "./framing.js";

export class RecordScanner {
  /** Its tokens from 1 on are the members. Each path remembers its column. */
  readonly tape: JsonScanner<number> = new JsonScanner(1);
  /** By token: the member's column, or -1 where a later member has the same name. */
  columnOf: Int32Array = new Int32Array(0);
  /** By column: the last member that was in it, and the number of that member's record. */
  private lastToken = new Int32Array(0);
  private lastRecord = new Float64Array(0);
  private recordCount = 0;

  constructor(private readonly columns: RecordColumns) {}

  scan({ bytes, starts, ends, lines }: JsonRecords, index: number): void {
    const { tape, columns } = this;
    const line = lines[index] as number;
    try {
      tape.scan(bytes, starts[index], ends[index]);
    } catch (error) {
      throw error instanceof JsonFault ? notJson(columns.where(line), error, bytes) : error;
    }
    if (tape.kinds[0] !== JSON_OBJECT) throw columns.notRecord(line);
    const { count, paths } = tape;
    if (count > this.columnOf.length) this.columnOf = withRoom(this.columnOf, count);
    const record = ++this.recordCount;
    for (let token = 1; token < count; token++) {
      const path = paths[token] as KeyPath<number>;
      const column = path.memo ?? this.learn(path, line);
      if (this.lastRecord[column] === record) {
        const earlier = this.lastToken[column] as number;
        if (paths[earlier]?.name !== path.name) throw columns.spelledTwice(line, column);
        this.columnOf[earlier] = -1;
      }
      this.lastRecord[column] = record;
      this.lastToken[column] = token;
      this.columnOf[token] = column;
    }
  }

  private learn(path: KeyPath<number>, line: number): number {
    const { tape, columns } = this;
    const name = path.name as string;
    const names = (): string[] => tape.paths.slice(1, tape.count).map((each) => each.name as string);
    path.memo = columns.known(name) ?? columns.indexOf(name, line, names());
    this.lastRecord = withRoom(this.lastRecord, path.memo + 1);
    this.lastToken = withRoom(this.lastToken, path.memo + 1);
    return path.memo;
  }
}
