/** Objects as rows: their properties are the columns, and their values show the types. */
import { LosslessNumber } from "lossless-json";
import { excerpt } from "../../core/errors.js";
import { TypeFinder } from "../../core/values/type-finder.js";
import { unreadable } from "../io/input.js";
import { checkColumnCount } from "../sources/column-names.js";
import type { SourceColumn } from "../sources/source.js";

export class RecordColumns {
  readonly names: string[] = [];
  private readonly indexes = new Map<string, number>();
  readonly types: TypeFinder[] = [];
  /** Set once every column is known: what to do about any other property. */
  private closedRemedy: string | undefined;

  /** `unit` is what the positions count: `line`, `row`. */
  constructor(
    private readonly label: string,
    private readonly unit: string,
  ) {}

  /** The record's values, in the order in which their columns first appeared. */
  rowOf(record: unknown, position: number): unknown[] {
    const isRecord =
      typeof record === "object" &&
      record !== null &&
      !(Symbol.iterator in record) &&
      !(record instanceof LosslessNumber);
    if (!isRecord) {
      throw unreadable(
        `${this.where(position)}: the record is not an object.`,
        "Give each row as an object with a property for each column.",
      );
    }
    const { names } = this;
    const row: unknown[] = new Array(names.length);
    let index = -1;
    for (const name in record) {
      // Properties mostly come in the same order.
      index = names[index + 1] === name ? index + 1 : (this.indexes.get(name) ?? this.add(name, position));
      row[index] = (record as Record<string, unknown>)[name];
    }
    return row;
  }

  add(name: string, position: number): number {
    if (this.closedRemedy)
      throw unreadable(`${this.where(position)}: ${excerpt(name)} is not one of the columns.`, this.closedRemedy);
    checkColumnCount(this.where(position), this.names.length + 1);
    this.indexes.set(name, this.names.length);
    this.types.push(new TypeFinder());
    return this.names.push(name) - 1;
  }

  seeTypes(row: unknown[]): void {
    for (let index = 0; index < row.length; index++) (this.types[index] as TypeFinder).see(row[index]);
  }

  close(remedy: string): SourceColumn[] {
    this.closedRemedy = remedy;
    return this.names.map((name, index) => ({ name, type: this.types[index]?.type }));
  }

  where(position: number): string {
    return `${this.label}, ${this.unit} ${position}`;
  }
}
