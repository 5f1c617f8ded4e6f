/** The distinct texts of one column chunk, and the index of each value of its open page. */

import { ByteSink, sameBytes, withRoom } from "../../core/batch/bytes.js";
import type { Vector } from "../../core/batch/vector.js";
import type { ByteWriter } from "./hyparquet.js";

const MAX_TEXTS = 1024;
const MAX_BYTES = 65_536;
/** Beyond these, each repeat pays for eight more texts. */
const TRIAL_TEXTS = 128;
/** Texts that differ only where the hash does not look end the dictionary, so that no search is long. */
const MAX_PROBES = 24;
/** A text's entry is its length, two of its words, and where it starts. Up to eight bytes, the words are all of it. */
const ENTRY_WORDS = 4;
const NO_ENTRIES = new Int32Array(0);
const NO_INDEXES = new Uint16Array(0);

/** By a count of bytes: the bits of a word that they fill. */
const MASKS = Int32Array.of(0, 0xff, 0xffff, 0xffffff, -1, -1, -1, -1, -1);

/** Up to four bytes at the end of the view, where a whole word cannot be read. */
function shortWord(view: DataView, start: number, length: number): number {
  let word = 0;
  for (let at = Math.min(length, 4) - 1; at >= 0; at--) word = (word << 8) | view.getUint8(start + at);
  return word;
}

/** It reads three words, however long the text is. */
function sampledHash(view: DataView, start: number, length: number, first: number, last: number): number {
  const middle = length > 8 ? view.getInt32(start + (length >> 1) - 2, true) : 0;
  return Math.imul(first + length, 0x9e3779b1) ^ Math.imul(last, 0x85ebca6b) ^ Math.imul(middle, 0xc2b2ae35);
}

export class TextDictionary {
  /** Values of the open page. */
  count = 0;
  /** Values of the pages before it. */
  closedCount = 0;
  textCount = 0;
  /** The texts, as in the dictionary's page. */
  private readonly sink = new ByteSink();
  private entries = NO_ENTRIES;
  private indexes = NO_INDEXES;
  /** Open addressing by the hash's top bits: one more than the text's index, or 0. */
  private slots = new Uint16Array(16);
  private shift = 28;

  get bufferedBytes(): number {
    return this.sink.length + this.textCount * ENTRY_WORDS * 4 + this.count * 2;
  }

  texts(): Buffer {
    return this.sink.bytes.subarray(0, this.sink.length);
  }

  /** Takes the rows but for the NULLs, or none where the column repeats too little. Gives the first row not taken. */
  put({ view, starts, ends, validity, length }: Vector, from: number): number {
    const indexes = withRoom(this.indexes, this.count + length - from);
    this.indexes = indexes;
    const lastWhole = view.byteLength - 8;
    let { count } = this;
    for (let row = from; row < length; row++) {
      if (validity !== undefined && validity[row] === 0) continue;
      const start = starts[row] as number;
      const size = (ends[row] as number) - start;
      let first: number;
      let last: number;
      if (size > 8) {
        first = view.getInt32(start, true);
        last = view.getInt32(start + size - 4, true);
      } else if (start <= lastWhole) {
        // Masks spare a branch on the length, which a column of short codes would defeat.
        first = view.getInt32(start, true) & (MASKS[size] as number);
        last = view.getInt32(start + 4, true) & (MASKS[(size - 4) & ~((size - 4) >> 31)] as number);
      } else {
        first = shortWord(view, start, size);
        last = shortWord(view, start + 4, size - 4);
      }
      const index = this.indexOf(view, start, size, first, last, count);
      if (index < 0) return from;
      indexes[count++] = index;
    }
    this.count = count;
    return length;
  }

  /** For the next chunk. It keeps its buffers. */
  emptied(): this {
    this.count = 0;
    this.closedCount = 0;
    this.textCount = 0;
    this.sink.clear();
    this.slots.fill(0);
    return this;
  }

  /** Ends the open page: its indexes as one repeated run if there is one text, else as one bit-packed run. */
  writeIndexes(body: ByteWriter): void {
    const { count, indexes } = this;
    const bits = Math.max(32 - Math.clz32(this.textCount - 1), 1);
    this.closedCount += count;
    this.count = 0;
    body.appendUint8(bits);
    if (this.textCount === 1) {
      body.appendVarInt(count << 1);
      body.appendUint8(0);
      return;
    }
    const groups = (count + 7) >> 3;
    body.appendVarInt((groups << 1) | 1);
    body.appendBytes(packBits(indexes, count, bits).subarray(0, groups * bits));
  }

  /** `count` is that of the open page's values so far. */
  private indexOf(view: DataView, start: number, length: number, first: number, last: number, count: number): number {
    const { slots, entries } = this;
    let slot = sampledHash(view, start, length, first, last) >>> this.shift;
    for (let probes = 0; probes < MAX_PROBES; probes++, slot = (slot + 1) & (slots.length - 1)) {
      const index = (slots[slot] as number) - 1;
      if (index < 0) return this.hasRoom(length, count) ? this.learn(view, start, length, first, last, slot) : -1;
      const at = index * ENTRY_WORDS;
      if (entries[at] !== length || entries[at + 1] !== first || entries[at + 2] !== last) continue;
      if (
        length <= 8 ||
        sameBytes(view, start + 4, this.sink.view, (entries[at + 3] as number) + 4, (length - 5) & ~3)
      ) {
        return index;
      }
    }
    return -1;
  }

  private hasRoom(length: number, count: number): boolean {
    const repeats = this.closedCount + count - this.textCount;
    return this.textCount < Math.min(TRIAL_TEXTS + repeats * 8, MAX_TEXTS) && this.sink.length + length <= MAX_BYTES;
  }

  private learn(view: DataView, start: number, length: number, first: number, last: number, slot: number): number {
    const { sink, textCount } = this;
    sink.reserve(4);
    sink.view.setInt32(sink.length, length, true);
    sink.length += 4;
    this.entries = withRoom(this.entries, (textCount + 1) * ENTRY_WORDS);
    this.entries.set([length, first, last, sink.length], textCount * ENTRY_WORDS);
    sink.append(view, start, start + length);
    this.slots[slot] = ++this.textCount;
    if (this.textCount * 8 > this.slots.length) this.growSlots();
    return textCount;
  }

  private growSlots(): void {
    const { entries } = this;
    const slots = new Uint16Array(this.slots.length * 2);
    this.shift--;
    for (let index = 0, at = 0; index < this.textCount; index++, at += ENTRY_WORDS) {
      const word = (offset: number): number => entries[at + offset] as number;
      let slot = sampledHash(this.sink.view, word(3), word(0), word(1), word(2)) >>> this.shift;
      while (slots[slot] !== 0) slot = (slot + 1) & (slots.length - 1);
      slots[slot] = index + 1;
    }
    this.slots = slots;
  }
}

/** Pages are closed one at a time, so they can share this. */
const packed = new ByteSink();

/** Followed by enough zeros to fill the last group of eight. Valid until the next call. */
function packBits(values: Uint16Array, count: number, bits: number): Buffer {
  packed.reserve(count * 2 + 32);
  const { view, bytes } = packed;
  let at = 0;
  let pending = 0;
  let pendingBits = 0;
  for (let index = 0; index < count; index++) {
    pending |= (values[index] as number) << pendingBits;
    pendingBits += bits;
    if (pendingBits < 16) continue;
    view.setUint16(at, pending, true);
    at += 2;
    pending >>>= 16;
    pendingBits -= 16;
  }
  view.setUint16(at, pending, true);
  return bytes.fill(0, at + 2, at + 32);
}
