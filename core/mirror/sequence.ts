/** Keeps a change from overwriting one with a higher sequence number, in its own file or in the table. */
import { type Batch, locate } from "../batch/batch.js";
import { cellAt } from "../batch/cells.js";
import type { Vector } from "../batch/vector.js";
import { excerpt, FabdestError } from "../errors.js";
import { UnfitValue } from "../values/cell.js";
import { LOG_POSITION_COLUMN } from "./change-columns.js";
import { codeAt, filterRows, rowRefused } from "./operations.js";
import { RowHashes } from "./row-hashes.js";

/** Some sources number by a timestamp with a fraction. */
const FRACTION_DIGITS = 9;
/** As a spreadsheet saves a whole number. */
const GROUPED = /^\d{1,3}(?:[.,'’\s]\d{3})+$/;

/** Comparable, and exact at any length. Undefined for text that is no number. */
function sequenceValue(text: string | undefined = ""): bigint | undefined {
  if (/^0x[\da-f]+$/i.test(text)) return BigInt(text);
  const digits = GROUPED.test(text) ? text.replace(/\D/g, "") : text;
  const [, whole, fraction = ""] = /^(\d+)(?:[.,](\d*))?$/.exec(digits) ?? [];
  return whole === undefined
    ? undefined
    : BigInt(whole + fraction.padEnd(FRACTION_DIGITS, "0").slice(0, FRACTION_DIGITS));
}

/** SQL Server's log positions come as bytes, in Base64, or in hex with or without `0x`. */
function logPositionAt(vector: Vector, row: number): string {
  const cell = cellAt(vector, row);
  const text = cell instanceof Uint8Array ? Buffer.from(cell).toString("hex") : codeAt(vector, row);
  const digits = text.endsWith("==") ? Buffer.from(text, "base64").toString("hex") : text.replace(/^0x|:/gi, "");
  return digits && `0x${digits}`;
}

/** Thrown by a `Sequence` that was told that the numbers rise. */
export class OutOfSequence extends Error {}

export interface Sequencing {
  /** Of the source, and of the table. */
  label: string;
  table: string;
  /** The highest number that the table has taken. */
  published: string | undefined;
  /** Numbers that only rise need no memory of each key. */
  assumesRising: boolean;
}

export class Sequence {
  /** As the source wrote it. */
  highest: string | undefined;
  private highestValue = -1n;
  private readonly floor: bigint;
  private readonly byKey = new Map<string, bigint>();
  private readonly keys = new RowHashes();

  constructor(private readonly job: Sequencing) {
    this.floor = sequenceValue(job.published) ?? -1n;
  }

  /** The rows that no earlier row of their key has overtaken. `numbers` is the source's column `name`. */
  newest<B extends Batch>(batch: B, key: Vector[], numbers: Vector, name: string): B {
    const { assumesRising } = this.job;
    const textAt = name.toLowerCase() === LOG_POSITION_COLUMN ? logPositionAt : codeAt;
    if (!assumesRising) this.keys.fill(key, batch.rowCount);
    return filterRows(batch, (row) => {
      const text = textAt(numbers, row);
      const value = sequenceValue(text);
      if (text === "") return true;
      if (value === undefined) {
        const unfit = new UnfitValue(`has the ${name} ${excerpt(text)}, which is no number`, "Write all its digits.");
        throw rowRefused(this.job.label, locate(batch, row), unfit);
      }
      if (value < this.floor) throw this.tooOld(locate(batch, row), name, text);
      if (value >= this.highestValue) [this.highest, this.highestValue] = [text, value];
      else if (assumesRising) throw new OutOfSequence();
      if (assumesRising) return true;
      const id = this.keys.textAt(row);
      if (value < (this.byKey.get(id) ?? 0n)) return false;
      this.byKey.set(id, value);
      return true;
    });
  }

  /** Which keys the newer changes touched is not known, so the file can be neither applied nor left out. */
  private tooOld(where: string, name: string, text: string): FabdestError {
    const { label, table, published = "" } = this.job;
    const problem = `${label}, ${where}: ${name} is ${excerpt(text)}, but ${table} has changes up to ${excerpt(published)}, which it could overwrite.`;
    const remedy =
      "Remove the file. If the table lacks its changes, `fabdest verify --repair` brings them from a full extract. If the numbers have begun anew, rebuild the table with --rebuild; if they do so in every file, --omit their column.";
    return new FabdestError("CHANGE_REFUSED", problem, remedy);
  }
}
