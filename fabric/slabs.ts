/**
 * Memory that is filled, emptied and filled again. New buffers would live long enough to reach V8's old heap, where
 * 60 MB or more of dead ones gather between collections.
 */
const FIRST_SLAB_BYTES = 16 * 1024;
const LARGEST_SLAB_BYTES = 256 * 1024;

export class Slabs {
  bytes = 0;
  private readonly slabs: Buffer[] = [];
  private index = 0;
  private used = 0;

  /** Copies the parts, and gives the pieces that hold them until `empty`. */
  keep(parts: Uint8Array[]): Buffer[] {
    const { index, used } = this;
    for (const part of parts) this.append(part);
    return this.piecesFrom(index, used);
  }

  append(part: Uint8Array): void {
    for (let done = 0; done < part.length; ) {
      const slab = this.slabWithRoom();
      const bytes = Math.min(part.length - done, slab.length - this.used);
      slab.set(part.subarray(done, done + bytes), this.used);
      done += bytes;
      this.used += bytes;
    }
    this.bytes += part.length;
  }

  /** All that it holds, or what came after this place. */
  piecesFrom(index = 0, start = 0): Buffer[] {
    const held = this.slabs.slice(index, this.index + 1);
    return held
      .map((slab, at) => slab.subarray(at === 0 ? start : 0, at === held.length - 1 ? this.used : slab.length))
      .filter(({ length }) => length > 0);
  }

  empty(): void {
    this.bytes = 0;
    this.index = 0;
    this.used = 0;
  }

  private slabWithRoom(): Buffer {
    if (this.used === this.slabs[this.index]?.length) {
      this.index++;
      this.used = 0;
    }
    const slab =
      this.slabs[this.index] ??
      Buffer.allocUnsafeSlow(Math.min(FIRST_SLAB_BYTES * 4 ** this.index, LARGEST_SLAB_BYTES));
    this.slabs[this.index] = slab;
    return slab;
  }
}
