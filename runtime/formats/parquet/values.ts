/** The values of one page of a flat column. Each is made when it is asked for, so that it dies young. */
import type { ParquetType, SchemaElement } from "hyparquet";
import { readPlain } from "hyparquet/src/plain.js";
import { decodeUtf8, type Reading, type Stored, storedValue } from "./types.js";

export interface Values {
  count: number;
  /** They are all ASCII text. */
  isAscii?: boolean | undefined;
  at(index: number): unknown;
}

const LENGTH_BYTES = 4;

export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

function checkRoom(bytes: Uint8Array, needed: number): void {
  if (needed > bytes.length) throw new Error("a page lacks a value");
}

/** Where the length of each value stands, and then where the last value ends. */
function placesOf(bytes: Uint8Array, count: number): Int32Array {
  checkRoom(bytes, count * LENGTH_BYTES);
  const view = viewOf(bytes);
  const places = new Int32Array(count + 1);
  for (let index = 1, at = 0; index <= count; index++) {
    at += LENGTH_BYTES + view.getUint32(at, true);
    checkRoom(bytes, at);
    places[index] = at;
  }
  return places;
}

/** Turns places in UTF-8 into places in the text that it decodes to. */
function countUnits(bytes: Uint8Array, places: Int32Array): void {
  for (let index = 1, at = 0, units = 0; index < places.length; index++) {
    for (const end = places[index] as number; at < end; at++) {
      const byte = bytes[at] as number;
      if ((byte & 0xc0) !== 0x80) units += byte >= 0xf0 ? 2 : 1;
    }
    places[index] = units;
  }
}

/** The page is decoded in one call, after its lengths are overwritten with zeros. */
function plainTexts(page: Uint8Array, count: number): Values {
  const places = placesOf(page, count);
  const bytes = page.subarray(0, places[count]);
  const view = viewOf(bytes);
  for (let index = 0; index < count; index++) view.setUint32(places[index] as number, 0);
  const text = decodeUtf8(bytes);
  const isAscii = text.length === bytes.length;
  if (!isAscii) countUnits(bytes, places);
  return { count, isAscii, at: (index) => text.slice((places[index] as number) + LENGTH_BYTES, places[index + 1]) };
}

/** Of values that the library has decoded. */
export function decodedValues(stored: ArrayLike<Stored>, reading: Reading): Values {
  return { count: stored.length, at: (index) => storedValue(stored[index] as Stored, reading) };
}

/** Of PLAIN bytes. The library would make a view of each value that is bytes, which costs more than all the rest. */
export function plainValues(bytes: Uint8Array, count: number, element: SchemaElement, reading: Reading): Values {
  const { type, type_length: width } = element;
  const { unpack, read } = reading;
  if (type === "BYTE_ARRAY" && unpack === decodeUtf8) return plainTexts(bytes, count);
  if (type === "FIXED_LEN_BYTE_ARRAY" && width && unpack && read) {
    checkRoom(bytes, count * width);
    return { count, at: (index) => read(unpack(bytes, index * width, (index + 1) * width) as Stored) };
  }
  return decodedValues(readPlain({ view: viewOf(bytes), offset: 0 }, type as ParquetType, count, width), reading);
}
