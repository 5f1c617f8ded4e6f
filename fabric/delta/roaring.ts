/** A set of row numbers, from the 64-bit Roaring bitmap in which Delta stores it. All numbers are little-endian. */

const PORTABLE_MAGIC = 1_681_511_377;
/** Its bitmaps have a length each, and their place says which rows they cover. */
const OLDER_MAGIC = 1_681_511_376;
const WITHOUT_RUNS = 12_346;
const WITH_RUNS = 12_347;
const BLOCK_ROWS = 65_536;
const BLOCK_BYTES = BLOCK_ROWS / 8;
const MAX_LISTED_ROWS = 4096;

export class RowSet {
  size = 0;
  /** A bit for each row, by block. */
  private readonly blocks = new Map<number, Uint8Array>();
  private position = 0;

  /** Throws where the bytes are no such bitmap. */
  constructor(private readonly bytes: Buffer) {
    const magic = this.next(4);
    if (magic !== PORTABLE_MAGIC && magic !== OLDER_MAGIC) throw new Error("its format is unknown");
    const count = this.next(4);
    if (magic === PORTABLE_MAGIC) this.position += 4;
    for (let index = 0; index < count; index++) {
      const highBitsOrLength = this.next(4);
      this.readBitmap((magic === PORTABLE_MAGIC ? highBitsOrLength : index) * BLOCK_ROWS);
    }
  }

  has(row: number): boolean {
    const byte = this.blocks.get(Math.floor(row / BLOCK_ROWS))?.[(row % BLOCK_ROWS) >> 3] ?? 0;
    return (byte & (1 << (row & 7))) !== 0;
  }

  private next(byteCount: number): number {
    this.position += byteCount;
    return this.bytes.readUIntLE(this.position - byteCount, byteCount);
  }

  private readBitmap(firstBlock: number): void {
    const cookie = this.next(4);
    const hasRuns = (cookie & 0xffff) === WITH_RUNS;
    if (!hasRuns && cookie !== WITHOUT_RUNS) throw new Error("its format is unknown");
    const count = hasRuns ? (cookie >>> 16) + 1 : this.next(4);
    const runFlags = hasRuns ? Array.from({ length: Math.ceil(count / 8) }, () => this.next(1)) : [];
    const heads: { key: number; rows: number }[] = [];
    while (heads.length < count) heads.push({ key: this.next(2), rows: this.next(2) + 1 });
    // The blocks' offsets are not needed to read them in order.
    if (!hasRuns || count >= 4) this.position += count * 4;
    for (const [index, { key, rows }] of heads.entries()) {
      const isRuns = ((runFlags[index >> 3] ?? 0) & (1 << (index & 7))) !== 0;
      this.blocks.set(firstBlock + key, this.readBlock(rows, isRuns));
      this.size += rows;
    }
  }

  private readBlock(rows: number, isRuns: boolean): Uint8Array {
    if (!isRuns && rows > MAX_LISTED_ROWS) return Uint8Array.from({ length: BLOCK_BYTES }, () => this.next(1));
    const bits = new Uint8Array(BLOCK_BYTES);
    for (let left = isRuns ? this.next(2) : rows; left > 0; left--) {
      const first = this.next(2);
      const last = isRuns ? first + this.next(2) : first;
      for (let row = first; row <= last; row++) bits[row >> 3] = (bits[row >> 3] as number) | (1 << (row & 7));
    }
    return bits;
  }
}
