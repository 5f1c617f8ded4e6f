/** Records as rows: their properties are the columns, and their values show the types. */
import { LosslessNumber } from "lossless-json";
import type { SourceColumn } from "../../core/batch/batch.js";
import { excerpt, type FabdestError } from "../../core/errors.js";
import { checkColumnCount } from "../../core/mapping/names.js";
import { TypeFinder } from "../../core/values/type-finder.js";
import { unreadable } from "../io/input.js";

/** Names that differ only in case are one column, unless the record that brings the second has both. */
export class RecordColumns {
  readonly names: string[] = [];
  readonly types: TypeFinder[] = [];
  /** Whether any column goes by more than one name. */
  hasAliases = false;
  private readonly indexes = new Map<string, number>();
  private readonly byLowerCase = new Map<string, number[]>();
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
    if (!isRecord) throw this.notRecord(position);
    const { names } = this;
    const row: unknown[] = new Array(names.length);
    let index = -1;
    for (const name in record) {
      // Properties mostly come in the same order.
      if (names[index + 1] === name) index++;
      else index = this.indexes.get(name) ?? this.indexOf(name, position, Object.keys(record));
      if (this.hasAliases && row[index] !== undefined) throw this.spelledTwice(position, index);
      row[index] = (record as Record<string, unknown>)[name];
    }
    return row;
  }

  known(name: string): number | undefined {
    return this.indexes.get(name);
  }

  /** Of a name that is not yet known. `others` are all the names in its record. */
  indexOf(name: string, position: number, others: string[]): number {
    const [alike, second] = this.byLowerCase.get(name.toLowerCase()) ?? [];
    if (alike === undefined || second !== undefined || others.some((other) => this.indexes.get(other) === alike)) {
      return this.add(name, position);
    }
    this.hasAliases = true;
    this.indexes.set(name, alike);
    return alike;
  }

  add(name: string, position: number): number {
    if (this.closedRemedy)
      throw unreadable(`${this.where(position)}: ${excerpt(name)} is not one of the columns.`, this.closedRemedy);
    const index = this.names.length;
    checkColumnCount(this.where(position), index + 1);
    this.indexes.set(name, index);
    this.byLowerCase.set(name.toLowerCase(), [...(this.byLowerCase.get(name.toLowerCase()) ?? []), index]);
    this.types.push(new TypeFinder());
    this.names.push(name);
    return index;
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

  notRecord(position: number): FabdestError {
    return unreadable(
      `${this.where(position)}: the record is not an object.`,
      "Give each row as an object with a property for each column.",
    );
  }

  spelledTwice(position: number, index: number): FabdestError {
    const problem = `${this.where(position)}: the record has ${excerpt(this.names[index] as string)} twice, in different letter case, and earlier records use these as one name.`;
    return unreadable(problem, "Rename one, or spell it alike in every record.");
  }
}
