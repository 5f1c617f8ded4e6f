/** Short runs of bytes, a word at a time. For these a call into Node costs more than the work. */
import { Buffer } from "node:buffer";

/** From this length, a call into Node is quicker than a loop. */
const LONG_RUN = 160;
const LONG_TEXT = 32;

export const NO_BYTES: Buffer = Buffer.alloc(0);

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Among the first `length`. A buffer's search is many times quicker than a typed array's. */
export function indexOfByte(bytes: Uint8Array, length: number, byte: number): number {
  return Buffer.from(bytes.buffer, bytes.byteOffset, length).indexOf(byte);
}

function copyLongRun(from: DataView, start: number, end: number, to: DataView, at: number): void {
  const run = new Uint8Array(from.buffer, from.byteOffset + start, end - start);
  new Uint8Array(to.buffer, to.byteOffset, to.byteLength).set(run, at);
}

/** The two runs must not overlap. */
export function copyBytes(from: DataView, start: number, end: number, to: DataView, at: number): void {
  const length = end - start;
  if (length < 4) {
    for (let done = 0; done < length; done++) to.setUint8(at + done, from.getUint8(start + done));
  } else if (length < LONG_RUN) {
    for (let done = 0; done < length - 4; done += 4) to.setInt32(at + done, from.getInt32(start + done, true), true);
    to.setInt32(at + length - 4, from.getInt32(end - 4, true), true);
  } else copyLongRun(from, start, end, to, at);
}

export function sameBytes(a: DataView, startA: number, b: DataView, startB: number, length: number): boolean {
  if (length < 4) {
    for (let done = 0; done < length; done++) if (a.getUint8(startA + done) !== b.getUint8(startB + done)) return false;
    return true;
  }
  for (let done = 0; done < length - 4; done += 4) {
    if (a.getInt32(startA + done, true) !== b.getInt32(startB + done, true)) return false;
  }
  return a.getInt32(startA + length - 4, true) === b.getInt32(startB + length - 4, true);
}

export function mixHash(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

export function hashBytes(view: DataView, start: number, end: number, seed: number): number {
  let hash = mixHash(seed, end - start);
  let at = start;
  for (; at + 4 <= end; at += 4) hash = mixHash(hash, view.getInt32(at, true));
  let rest = 0;
  for (; at < end; at++) rest = (rest << 8) | view.getUint8(at);
  return mixHash(hash, rest);
}

/** Bytes that grow at their end. `bytes` and `view` change when it grows. */
export class ByteSink {
  length = 0;
  bytes: Buffer = NO_BYTES;
  view: DataView = NO_VIEW;

  /** Makes room for this many more. */
  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.grow(count);
  }

  append(from: DataView, start: number, end: number): void {
    this.reserve(end - start);
    copyBytes(from, start, end, this.view, this.length);
    this.length += end - start;
  }

  /** As UTF-8. */
  appendText(text: string): void {
    const { length } = text;
    this.reserve(length < 1024 ? length * 3 : Buffer.byteLength(text));
    const { bytes, length: start } = this;
    let allBits = length < LONG_TEXT ? 0 : 128;
    for (let index = 0; index < length && allBits < 128; index++) {
      const code = text.charCodeAt(index);
      allBits |= code;
      bytes[start + index] = code;
    }
    this.length += allBits < 128 ? length : bytes.write(text, start);
  }

  /** Empties it. A buffer that has grown past `keptBytes`, as for one long value, is let go. */
  clear(keptBytes: number = Number.POSITIVE_INFINITY): void {
    this.length = 0;
    if (this.bytes.length > keptBytes) [this.bytes, this.view] = [NO_BYTES, NO_VIEW];
  }

  private grow(count: number): void {
    const grown = Buffer.allocUnsafe(Math.max(this.length + count, this.bytes.length * 2, 64));
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
    this.view = viewOf(grown);
  }
}

const NO_VIEW = viewOf(NO_BYTES);

/** The same array if it has room for `length`, else a longer copy. */
export function withRoom<T extends Uint8Array | Uint16Array | Int32Array | Float64Array>(array: T, length: number): T {
  if (length <= array.length) return array;
  const grown = new (array.constructor as new (length: number) => T)(Math.max(length, array.length * 2, 16));
  grown.set(array);
  return grown;
}
