/** The distinct texts of one column chunk, and the index of each value of its open page. */
import type { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { writeRleBitPackedHybrid } from "hyparquet-writer/src/encoding.js";
import { PlainValues } from "./plain-values.js";

const INDEX_BITS = 11;
const INDEX_MASK = 0x7ff;
const MAX_TEXTS = 1024;
const MAX_BYTES = 65_536;
/** Beyond these, each repeat pays for eight more texts. */
const TRIAL_TEXTS = 128;
/** Texts that differ only where the hash does not look end the dictionary, so that no search is long. */
const MAX_PROBES = 24;
/** From this length a piece of a string keeps the whole of that string in memory. */
const SLICED_FROM = 13;

/** Of 19 bits. A Map would read every character of each new string, which costs more than writing it out. */
function sampledHash(text: string): number {
  const { length } = text;
  if (length < 2) return length === 0 ? 0 : Math.imul(text.charCodeAt(0), 0x9e3779b1) >>> 13;
  const start = text.charCodeAt(0) + (text.charCodeAt(length >> 2) << 8) + (text.charCodeAt(length >> 1) << 16);
  const end = length + (text.charCodeAt(length - 2) << 8) + (text.charCodeAt(length - 1) << 16);
  return (Math.imul(start, 0x85ebca6b) + Math.imul(end, 0x9e3779b1)) >>> 13;
}

export class TextDictionary {
  /** Of the open page. */
  count = 0;
  /** Of the pages before it. */
  closedCount = 0;
  readonly texts: string[] = [];
  readonly values: PlainValues = new PlainValues("text", MAX_BYTES);
  private indexes = new Uint16Array(32);
  /** Open addressing by the hash's top bits: the hash and then one more than the index, or 0. */
  private slots: number[] = new Array(8).fill(0);
  private shift = 16;

  /** The texts are held as strings too. */
  get bufferedBytes(): number {
    return (this.values.length + this.count) * 2;
  }

  /** False, with none of them in the page, where the column repeats too little. */
  put(texts: string[]): boolean {
    this.reserve(texts.length);
    const { indexes, count } = this;
    for (let at = 0; at < texts.length; at++) {
      const index = this.indexOf(texts[at] as string);
      if (index < 0) {
        this.count = count;
        return false;
      }
      indexes[this.count++] = index;
    }
    return true;
  }

  /** For the next chunk. It keeps its buffers. */
  emptied(): this {
    this.count = 0;
    this.closedCount = 0;
    this.texts.length = 0;
    this.values.take();
    this.slots.fill(0);
    return this;
  }

  /** Ends the open page. */
  writeIndexes(body: ByteWriter): void {
    const bits = Math.max(32 - Math.clz32(this.texts.length - 1), 1);
    body.appendUint8(bits);
    writeRleBitPackedHybrid(body, this.indexes.subarray(0, this.count) as unknown as Uint32Array, bits);
    this.closedCount += this.count;
    this.count = 0;
  }

  private indexOf(text: string): number {
    const { slots, texts } = this;
    if (texts.length === 1 && texts[0] === text) return 0;
    const hash = sampledHash(text);
    for (let probes = 0, at = hash >> this.shift; probes < MAX_PROBES; probes++, at = (at + 1) & (slots.length - 1)) {
      const slot = slots[at] as number;
      if (slot === 0) return this.learn(text, hash, at);
      const index = (slot & INDEX_MASK) - 1;
      if (slot >> INDEX_BITS === hash && texts[index] === text) return index;
    }
    return -1;
  }

  private learn(text: string, hash: number, at: number): number {
    const { texts, values } = this;
    const repeats = this.closedCount + this.count - texts.length;
    const start = values.length;
    if (texts.length >= Math.min(TRIAL_TEXTS + repeats * 8, MAX_TEXTS) || start + text.length > MAX_BYTES) return -1;
    values.putText(text);
    this.slots[at] = (hash << INDEX_BITS) | texts.push(text.length < SLICED_FROM ? text : values.lastText(start));
    if (texts.length * 3 > this.slots.length) this.growSlots();
    return texts.length - 1;
  }

  private growSlots(): void {
    const slots: number[] = new Array(this.slots.length * 2).fill(0);
    this.shift--;
    for (const slot of this.slots) {
      if (slot === 0) continue;
      let at = slot >> (INDEX_BITS + this.shift);
      while (slots[at] !== 0) at = (at + 1) & (slots.length - 1);
      slots[at] = slot;
    }
    this.slots = slots;
  }

  private reserve(count: number): void {
    if (this.count + count <= this.indexes.length) return;
    const grown = new Uint16Array(Math.max(this.count + count, this.indexes.length * 4));
    grown.set(this.indexes);
    this.indexes = grown;
  }
}
