/** A data page: one entry for each row, or in a list for each member. An entry has a value, or levels that say why not. */
import { constantVector } from "../../../core/batch/builder.js";
import { type ByteSink, indexOfByte, withRoom } from "../../../core/batch/bytes.js";
import { sliceVector, takeVector } from "../../../core/batch/select.js";
import { NULL, type Vector } from "../../../core/batch/vector.js";
import type { Runs } from "./runs.js";

export interface PageRuns {
  repetitions: Runs | undefined;
  definitions: Runs | undefined;
  /** Where the values are a dictionary. */
  indexes: Runs | undefined;
}

export interface Entries {
  /** Which list each entry adds to, from the outside in. At 0 it starts a row. */
  repetitions: Uint8Array;
  /** How many of the optional and repeated things around each entry are there. */
  definitions: Uint8Array;
  /** Of the entries that have one. */
  values: Vector;
}

/** Pages are read one at a time, so they can share this. */
let sharedPlaces = new Int32Array(0);

export class DataPage {
  private nextValue = 0;

  /** An entry has a value at the level `fullDefinition`. */
  constructor(
    public left: number,
    private readonly values: Vector,
    private readonly fullDefinition: number,
    private readonly runs: PageRuns,
    /** Shared by the pages of a column. */
    private readonly room: ByteSink,
  ) {}

  /** The next rows of a flat column, valid until the next call. Text stays where it lies, in the page or in the dictionary. */
  read(count: number): Vector {
    const { values, runs } = this;
    const validity = runs.definitions && this.levels(runs.definitions, count);
    this.left -= count;
    if (!validity || indexOfByte(validity, count, NULL) < 0) return this.nextValues(count, this.room);
    let present = 0;
    for (let row = 0; row < count; row++) present += validity[row] as number;
    if (present === 0) return constantVector(values.type, null, count);
    const places = this.nextPlaces(present, count);
    // From the end, so that no place is written over before it has moved. A NULL takes that of a neighbour.
    for (let row = count - 1, from = present - 1; row > 0; row--) {
      places[row] = places[Math.max(from, 0)] as number;
      from -= validity[row] as number;
    }
    const taken = takeVector(values, places, this.room);
    return taken.with({ validity: taken.validity?.map((kind, row) => kind * (validity[row] as number)) ?? validity });
  }

  /** The next entries of a leaf within a list, map or struct. */
  readEntries(count: number): Entries {
    const repetitions = this.levels(this.runs.repetitions, count);
    const definitions = this.levels(this.runs.definitions, count);
    this.left -= count;
    let present = 0;
    for (let entry = 0; entry < count; entry++) if (definitions[entry] === this.fullDefinition) present++;
    return { repetitions, definitions, values: this.nextValues(present) };
  }

  private levels(runs: Runs | undefined, count: number): Uint8Array {
    const levels = new Uint8Array(count);
    runs?.read(levels, count);
    return levels;
  }

  private nextValues(count: number, room?: ByteSink): Vector {
    if (this.runs.indexes) return takeVector(this.values, this.nextPlaces(count, count), room);
    const first = this.advance(count);
    return sliceVector(this.values, first, first + count);
  }

  /** An array of `length` that starts with where the next `count` values are. */
  private nextPlaces(count: number, length: number): Int32Array {
    sharedPlaces = withRoom(sharedPlaces, length);
    const places = sharedPlaces.subarray(0, length);
    if (this.runs.indexes) {
      this.runs.indexes.read(places, count);
      const limit = this.values.length;
      for (let at = 0; at < count; at++)
        if ((places[at] as number) >>> 0 >= limit) throw new Error("a page lacks a value");
    } else for (let at = 0, first = this.advance(count); at < count; at++) places[at] = first + at;
    return places;
  }

  private advance(count: number): number {
    this.nextValue += count;
    if (this.nextValue > this.values.length) throw new Error("a page lacks a value");
    return this.nextValue - count;
  }
}
