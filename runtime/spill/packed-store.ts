import { ByteSink } from "../../core/batch/bytes.js";
import { packVectors, unpackVectors } from "../../core/batch/packing.js";
import type { Vector } from "../../core/batch/vector.js";
import type { ColumnType } from "../../core/column-types.js";
import { ScratchFile } from "../io/scratch.js";

export interface Extent {
  position: number;
  bytes: number;
}

/** Less than this never reaches the disk. */
const TAIL_BYTES = 2 ** 18;

/** Vectors in a scratch file. */
export class PackedStore {
  private readonly file = new ScratchFile();
  private readonly tail = new ByteSink();
  private readonly lent = new ByteSink();

  constructor(private readonly types: ColumnType[]) {}

  get bytes(): number {
    return this.file.size + this.tail.length;
  }

  add(vectors: Vector[]): Extent {
    const { file, tail, bytes: position } = this;
    packVectors(vectors, tail);
    if (tail.length >= TAIL_BYTES) {
      file.append(tail.bytes.subarray(0, tail.length));
      tail.clear();
    }
    return { position, bytes: this.bytes - position };
  }

  /** Valid until the next call. */
  read({ position, bytes }: Extent): Vector[] {
    const { file, tail, lent } = this;
    lent.reserve(bytes);
    if (position < file.size) file.read(lent.bytes, position, bytes);
    else tail.bytes.copy(lent.bytes, 0, position - file.size, position - file.size + bytes);
    return unpackVectors(lent.bytes.subarray(0, bytes), this.types);
  }

  close(): void {
    this.file.close();
  }
}
