/** Bytes to text. */
import { displayCount } from "../../core/display.js";
import { FabdestError } from "../../core/errors.js";
import { parseSettings } from "../../core/manifest/fields.js";
import { encodingField } from "../../core/manifest/sources.js";
import { type Input, unreadable } from "../io/input.js";

/** Of one line, CSV row or JSON record. It is twice what Fabric holds in one value. */
export const MAX_RECORD_CHARS = 32_000_000;

/** What is made from this much text dies young and stays in the processor's cache. V8 maps memory for a longer string. */
const PIECE_BYTES = 58 * 1024;

export const ENCODING_REMEDY =
  "Save it as UTF-8, or name its encoding, such as --encoding windows-1252 or --encoding utf-16le (encoding).";

export function countOf(text: string, char: string): number {
  let count = 0;
  for (let at = text.indexOf(char); at >= 0; at = text.indexOf(char, at + 1)) count++;
  return count;
}

/** With an object, or an array of them. A CSV header may start with a bracket too. */
export function startsAsJson(head: string): boolean {
  return /^\s*(?:\{\s*["}]|\[\s*[{\]])/.test(head);
}

export function recordTooLong(label: string, line: number, remedy: string): FabdestError {
  const limit = displayCount(MAX_RECORD_CHARS);
  return new FabdestError("LIMIT_EXCEEDED", `${label}, line ${line}: the record is over ${limit} characters.`, remedy);
}

/** The text in pieces, without a byte-order mark. Bytes that the encoding does not allow are refused. */
export async function* decodeText({ label, bytes }: Input, encoding = "utf-8"): AsyncGenerator<string> {
  const decoder = new TextDecoder(parseSettings(encodingField, encoding, "the encoding"), { fatal: true });
  let line = 1;
  const decode = (piece?: Buffer): string => {
    try {
      return decoder.decode(piece, { stream: piece !== undefined });
    } catch {
      // The piece may start inside a character, which is not the fault.
      const lenient = new TextDecoder(encoding).decode(piece).replace(line > 1 ? /^\ufffd{1,3}/ : "", "");
      line += countOf(lenient.slice(0, Math.max(lenient.indexOf("\ufffd"), 0)), "\n");
      throw unreadable(`${label}, line ${line}: the bytes are not valid ${decoder.encoding}.`, ENCODING_REMEDY);
    }
  };
  for await (const chunk of bytes) {
    for (let start = 0; start < chunk.length; start += PIECE_BYTES) {
      const text = decode(chunk.subarray(start, start + PIECE_BYTES));
      line += countOf(text, "\n");
      if (text !== "") yield text;
    }
  }
  decode();
}
