/** The rows that a deletion vector takes out of a data file. */

import { readFile } from "node:fs/promises";
import { crc32 } from "node:zlib";
import { z } from "zod";

const integer = z.coerce.number().int();

export const descriptorSchema = z.object({
  storageType: z.enum(["u", "i", "p"]),
  pathOrInlineDv: z.string(),
  offset: integer.nullish(),
  sizeInBytes: integer,
  cardinality: integer,
});
export type Descriptor = z.infer<typeof descriptorSchema>;

const FORMAT_VERSION = 1;
const DIGITS = [..."0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"];

function z85ToHex(text: string): string {
  return text.replace(/.{5}/g, (group) => {
    let word = 0;
    for (const character of group) word = word * DIGITS.length + DIGITS.indexOf(character);
    return word.toString(16).padStart(8, "0");
  });
}

async function storedBytes(vector: Descriptor, localPath: (path: string) => string): Promise<Buffer> {
  const { storageType, pathOrInlineDv: text, sizeInBytes } = vector;
  if (storageType === "i") return Buffer.from(z85ToHex(text), "hex").subarray(0, sizeInBytes);
  if (storageType === "p") throw new Error("the emulator does not follow a deletion vector's absolute path");
  const id = z85ToHex(text.slice(-20));
  const uuid = [id.slice(0, 8), id.slice(8, 12), id.slice(12, 16), id.slice(16, 20), id.slice(20)].join("-");
  const file = await readFile(localPath(`${text.slice(0, -20)}/deletion_vector_${uuid}.bin`));
  const start = (vector.offset ?? 0) + 4;
  const bytes = file.subarray(start, start + file.readInt32BE(start - 4));
  if (
    file[0] !== FORMAT_VERSION ||
    bytes.length !== sizeInBytes ||
    crc32(bytes) !== file.readUInt32BE(start + sizeInBytes)
  ) {
    throw new Error("a deletion vector is damaged");
  }
  return bytes;
}

/** Adds the members of the 32-bit Roaring bitmap that starts the bytes, and gives its length. */
function listMembers(bytes: Buffer, base: number, members: number[]): number {
  const mayHaveRuns = bytes.readUInt16LE(0) === 12347;
  if (!mayHaveRuns && bytes.readUInt32LE(0) !== 12346) throw new Error("a deletion vector is no Roaring bitmap");
  const containers = mayHaveRuns ? bytes.readUInt16LE(2) + 1 : bytes.readUInt32LE(4);
  const keys = mayHaveRuns ? 4 + Math.ceil(containers / 8) : 8;
  let at = keys + containers * (mayHaveRuns && containers < 4 ? 4 : 8);
  const isSet = (start: number, bit: number): boolean => (bytes.readUInt8(start + (bit >> 3)) >> (bit % 8)) % 2 === 1;
  for (let container = 0; container < containers; container++) {
    const first = base + bytes.readUInt16LE(keys + container * 4) * 2 ** 16;
    const cardinality = bytes.readUInt16LE(keys + container * 4 + 2) + 1;
    if (mayHaveRuns && isSet(4, container)) {
      const end = at + 2 + bytes.readUInt16LE(at) * 4;
      for (at += 2; at < end; at += 4) {
        for (let step = 0; step <= bytes.readUInt16LE(at + 2); step++)
          members.push(first + bytes.readUInt16LE(at) + step);
      }
    } else if (cardinality <= 4096) {
      for (const end = at + cardinality * 2; at < end; at += 2) members.push(first + bytes.readUInt16LE(at));
    } else {
      for (let bit = 0; bit < 2 ** 16; bit++) if (isSet(at, bit)) members.push(first + bit);
      at += 2 ** 13;
    }
  }
  return at;
}

/** Counted from 0. Throws where the vector is damaged, or in a form that is not emulated. */
export async function deletedPositions(vector: Descriptor, localPath: (path: string) => string): Promise<number[]> {
  const bytes = await storedBytes(vector, localPath);
  if (bytes.readUInt32LE(0) !== 1681511377) throw new Error("a deletion vector is not in the portable format");
  const positions: number[] = [];
  for (let buckets = bytes.readBigUInt64LE(4), at = 12; buckets > 0n; buckets--) {
    at += 4 + listMembers(bytes.subarray(at + 4), bytes.readUInt32LE(at) * 2 ** 32, positions);
  }
  if (positions.length !== vector.cardinality) throw new Error("a deletion vector differs from its cardinality");
  return positions;
}
