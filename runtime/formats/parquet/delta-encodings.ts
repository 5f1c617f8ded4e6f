/** Parquet's three encodings by differences. They have nothing to do with Delta tables. */
import { copyBytes, viewOf } from "../../../core/batch/bytes.js";
import { bitsAt } from "./runs.js";

/** Runs of bytes that follow each other. After the last start comes the last end. */
export interface JoinedRuns {
  bytes: Buffer;
  starts: Int32Array;
}

/** What shared prefixes may grow to. */
const MAX_JOINED_BYTES = 2 ** 30;

class BlockDecoder {
  offset = 0;

  constructor(private readonly page: Buffer) {}

  /** Each integer as one word, or as its low and its high word. Sums wrap around, as the writer's differences did. */
  integers(most: number, words: number): Int32Array {
    const [blockLength, partCount, count] = [this.size(), this.size(), this.size()];
    const partLength = blockLength / partCount;
    if (!(count <= most && partLength > 0 && partLength % 8 === 0))
      throw new Error("a page has blocks of no possible size");
    const { page } = this;
    const values = new Int32Array(count * words);
    let [low, high] = this.signed();
    const store = (index: number): void => {
      values[index * words] = low;
      if (words === 2) values[index * 2 + 1] = high;
    };
    if (count > 0) store(0);
    for (let index = 1; index < count; ) {
      const [leastLow, leastHigh] = this.signed();
      const widthsAt = this.skip(partCount);
      for (let part = 0; part < partCount && index < count; part++) {
        const width = page[widthsAt + part] as number;
        if (width > 64) throw new Error("a page has values of no possible width");
        const end = Math.min(index + partLength, count);
        let bit = this.skip(Math.ceil(((end - index) * width) / 8)) * 8;
        // The last part is padded to its full length.
        this.offset = bit / 8 + (partLength * width) / 8;
        for (; index < end; index++, bit += width) {
          const sum = (low >>> 0) + (leastLow >>> 0) + (bitsAt(page, bit, Math.min(width, 32)) >>> 0);
          const upper = width > 32 ? bitsAt(page, bit + 32, width - 32) : 0;
          high = (high + leastHigh + upper + Math.floor(sum / 2 ** 32)) | 0;
          low = sum | 0;
          store(index);
        }
      }
    }
    return values;
  }

  /** Gives where the skipped bytes start. */
  private skip(length: number): number {
    this.offset += length;
    if (this.offset > this.page.length) throw new Error("a page lacks a value");
    return this.offset - length;
  }

  private unsigned(): bigint {
    let value = 0n;
    for (let shift = 0n, byte = 128; byte >= 128 && shift < 70n; shift += 7n) {
      byte = this.page[this.skip(1)] as number;
      value |= BigInt(byte & 127) << shift;
    }
    return value;
  }

  private size(): number {
    return Number(this.unsigned());
  }

  private signed(): [low: number, high: number] {
    const zigzag = this.unsigned();
    const value = (zigzag >> 1n) ^ -(zigzag & 1n);
    return [Number(BigInt.asIntN(32, value)), Number(BigInt.asIntN(32, value >> 32n))];
  }
}

/** Gives them as a PLAIN page has them. `width` is 4 or 8. */
export function deltaIntegers(page: Buffer, most: number, width: number): Buffer {
  return Buffer.from(new BlockDecoder(page).integers(most, width / 4).buffer);
}

function startsOf(lengths: Int32Array, mostBytes: number): Int32Array {
  const starts = new Int32Array(lengths.length + 1);
  for (let index = 0, total = 0; index < lengths.length; index++) {
    total += (lengths[index] as number) >>> 0;
    if (total > mostBytes) throw new Error("a page's values are longer than it can hold");
    starts[index + 1] = total;
  }
  return starts;
}

/** All lengths, and then all bytes. */
export function deltaLengthRuns(page: Buffer, most: number): JoinedRuns {
  const decoder = new BlockDecoder(page);
  const lengths = decoder.integers(most, 1);
  const rest = page.subarray(decoder.offset);
  const starts = startsOf(lengths, rest.length);
  return { bytes: rest.subarray(0, starts.at(-1)), starts };
}

/** How many bytes each run shares with the one before it, and then the rest of each. */
export function deltaRuns(page: Buffer, most: number): JoinedRuns {
  const decoder = new BlockDecoder(page);
  const shared = decoder.integers(most, 1);
  const rests = deltaLengthRuns(page.subarray(decoder.offset), most);
  if (rests.starts.length !== shared.length + 1) throw new Error("a page lacks a value");
  const restAt = (index: number): number => rests.starts[index] as number;
  const lengths = shared.map((length, index) => length + restAt(index + 1) - restAt(index));
  const starts = startsOf(lengths, MAX_JOINED_BYTES);
  const bytes = Buffer.allocUnsafe(starts.at(-1) as number);
  const [view, restView] = [viewOf(bytes), viewOf(rests.bytes)];
  for (let index = 0, previous = 0; index < shared.length; index++) {
    const [start, length] = [starts[index] as number, shared[index] as number];
    if (length >>> 0 > start - previous) throw new Error("a value shares more than the one before it has");
    copyBytes(view, previous, previous + length, view, start);
    copyBytes(restView, restAt(index), restAt(index + 1), view, start + length);
    previous = start;
  }
  return { bytes, starts };
}
