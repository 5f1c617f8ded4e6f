import type { FabdestError } from "../../../core/errors.js";
import { unreadable } from "../../io/input.js";
import { type Footer, parseFooter } from "./library.js";
import type { FileWindow } from "./window.js";

/** The footer's length and the magic. */
const TAIL_BYTES = 8;
/** Enough for most footers, so that one read will do. */
const FIRST_READ_BYTES = 2 ** 17;

/** `what` is the file, or one of its columns. */
export function encrypted(what: string): FabdestError {
  return unreadable(`${what} is encrypted, with Parquet's modular encryption.`, "Have it exported without encryption.");
}

export async function readFooter(window: FileWindow, size: number, label: string): Promise<Footer> {
  const tail = await window.bytes(Math.max(size - FIRST_READ_BYTES, 0), size);
  const magic = tail.subarray(-4).toString("latin1");
  if (magic === "PARE") throw encrypted(label);
  if (magic !== "PAR1" || size < TAIL_BYTES) throw new Error("it does not end as a Parquet file does");
  return parseFooter(await window.bytes(size - TAIL_BYTES - tail.readUInt32LE(tail.length - TAIL_BYTES), size));
}
