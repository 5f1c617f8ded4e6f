/** Whether a file is one that was published, with more rows at its end. */
import type { Batch } from "../batch/batch.js";
import type { PublishedFile, RowPrint } from "./published-files.js";
import { hashText, mixHigh, mixLow, RowHashes } from "./row-hashes.js";

/**
 * - `grown`: it starts with all the rows that the file of its name had.
 * - `copied`: it starts with all the rows of some other file.
 * - `edited`: it has rows of the file of its name, but does not start with them all.
 */
export type Kinship = { kind: "none" } | { kind: "grown" | "copied" | "edited"; file: PublishedFile; rows: number };

/** Takes one file's rows in order, and compares them with the prints of published files. */
export class RowPrinter {
  private readonly hashes = new RowHashes();
  private readonly namesake: PublishedFile | undefined;
  private readonly ends = { count: 0, first: "", last: "" };
  private high = 0;
  private low = 0;
  /** The files with the same first row that are still to be compared, shortest last. */
  private candidates: PublishedFile[] = [];
  private longest: PublishedFile | undefined;
  /** The namesake's first and last rows, by the low halves of their hashes, until they turn up. */
  private readonly sought: Map<number, string>;

  constructor(
    private readonly published: PublishedFile[],
    name: string,
  ) {
    this.namesake = published.findLast((file) => file.name === name);
    const { first, last } = this.namesake?.rows ?? {};
    this.sought = new Map([first ?? [], last ?? []].flat().map((hash) => [lowHalf(hash), hash]));
  }

  /** Whether the rows so far may be a published file's. It is known from the first row on. */
  get startsAsPublished(): boolean {
    return this.published.some(({ rows }) => rows?.first === this.ends.first);
  }

  add({ vectors, rowCount, operations }: Pick<Batch, "vectors" | "rowCount" | "operations">): void {
    if (rowCount === 0) return;
    const { hashes, ends, sought } = this;
    hashes.fill(vectors, rowCount);
    if (ends.count === 0) this.begin(hashes.textAt(0));
    for (let row = 0; row < rowCount; row++) {
      const low = hashes.low[row] as number;
      this.high = mixHigh(mixHigh(this.high, operations?.[row] ?? 0), hashes.high[row] as number);
      this.low = mixLow(this.low, low);
      ends.count++;
      if (sought.size > 0 && sought.has(low) && sought.get(low) === hashes.textAt(row)) sought.delete(low);
      while (this.candidates.length > 0 && this.candidates.at(-1)?.rows?.count === ends.count) {
        const file = this.candidates.pop();
        if (file?.rows?.all === hashText(this.high, this.low)) this.longest = file;
      }
    }
    ends.last = hashes.textAt(rowCount - 1);
  }

  print(): RowPrint | undefined {
    return this.ends.count === 0 ? undefined : { ...this.ends, all: hashText(this.high, this.low) };
  }

  /** Once all rows have been added. */
  kinship(): Kinship {
    const { longest, namesake } = this;
    if (longest?.rows) {
      const isOwn = longest.rows.all === namesake?.rows?.all;
      return { kind: isOwn ? "grown" : "copied", file: longest, rows: longest.rows.count };
    }
    const isEdited = namesake?.rows && (namesake.rows.first === this.ends.first || this.sought.size === 0);
    return isEdited ? { kind: "edited", file: namesake, rows: 0 } : { kind: "none" };
  }

  private begin(first: string): void {
    this.ends.first = first;
    const count = ({ rows }: PublishedFile): number => rows?.count ?? 0;
    const alike = this.published.filter(({ rows }) => rows?.first === first);
    this.candidates = alike.sort((a, b) => count(a) - count(b)).reverse();
  }
}

const lowHalf = (hash: string): number => Number.parseInt(hash.slice(8), 16) | 0;
