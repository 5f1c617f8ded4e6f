/** The part of a text that a scanner is working on, as valid UTF-8 in one reused buffer. */
import { isUtf8 } from "node:buffer";
import { TextDecoder } from "node:util";
import { ByteSink, viewOf } from "../../core/batch/bytes.js";
import { displayCount } from "../../core/display.js";
import { FabdestError } from "../../core/errors.js";
import { parseSettings } from "../../core/manifest/fields.js";
import { encodingField } from "../../core/manifest/sources.js";
import { type Input, unreadable } from "../io/input.js";
import { ENCODING_REMEDY } from "./text.js";

/** Of one line, CSV row or JSON record. It is twice what Fabric holds in one value. */
const MAX_RECORD_BYTES = 32_000_000;
/** After the text, so that a scanner may end its last line and read whole words. */
const SPARE_BYTES = 16;
const LINE_FEED = 10;
const BYTE_ORDER_MARK = Buffer.from("\ufeff");

export function countByte(bytes: Buffer, byte: number, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at++) if (bytes[at] === byte) count++;
  return count;
}

function notValid(label: string, line: number, encoding: string): FabdestError {
  return unreadable(`${label}, line ${line}: the bytes are not valid ${encoding}.`, ENCODING_REMEDY);
}

const countLines = (text: string): number => text.split("\n").length - 1;

async function* asUtf8({ label, bytes }: Input, decoder: TextDecoder): AsyncGenerator<Buffer> {
  let line = 1;
  const recode = (chunk?: Buffer): Buffer => {
    try {
      const recoded = Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
      line += countByte(recoded, LINE_FEED, 0, recoded.length);
      return recoded;
    } catch {
      // The chunk may start inside a character, which is not the fault.
      const lenient = new TextDecoder(decoder.encoding).decode(chunk).replace(line > 1 ? /^\ufffd{1,3}/ : "", "");
      const before = lenient.slice(0, Math.max(lenient.indexOf("\ufffd"), 0));
      throw notValid(label, line + countLines(before), decoder.encoding);
    }
  };
  for await (const chunk of bytes) yield recode(chunk);
  yield recode();
}

/** Leaves out a last character that may not be whole yet. */
function wholeCharactersEnd(bytes: Buffer, start: number, end: number): number {
  let at = end;
  while (at > start && at > end - 3 && ((bytes[at - 1] as number) & 0xc0) === 0x80) at--;
  return at > start && (bytes[at - 1] as number) >= 0xc0 ? at - 1 : end;
}

export class TextWindow {
  readonly label: string;
  /** The text runs from 0 to here, without a byte-order mark. Its reader may change what it has passed. */
  end = 0;
  /** No more comes after `end`. */
  isLast = false;
  private readonly sink = new ByteSink();
  private readonly chunks: AsyncIterator<Buffer>;
  private isAtStart = true;

  /** `tooLongRemedy` goes with the error for a record over the limit. */
  constructor(
    input: Input,
    encoding: string | undefined,
    private readonly tooLongRemedy: string,
  ) {
    const decoder = new TextDecoder(parseSettings(encodingField, encoding ?? "utf-8", "the encoding"), { fatal: true });
    this.label = input.label;
    this.chunks = (decoder.encoding === "utf-8" ? input.bytes : asUtf8(input, decoder))[Symbol.asyncIterator]();
  }

  get bytes(): Buffer {
    return this.sink.bytes;
  }

  get view(): DataView {
    return this.sink.view;
  }

  /**
   * Drops the text before `from`, where `line` starts, and reads on. What is kept must be part of one record. It reads
   * at least as much again, so that scanning a long record anew after each call takes linear time.
   */
  async advance(from: number, line: number, wantedBytes = 1): Promise<void> {
    const { sink } = this;
    const kept = this.end - from;
    if (kept > MAX_RECORD_BYTES) {
      const problem = `${this.label}, line ${line}: the record is over ${displayCount(MAX_RECORD_BYTES)} bytes.`;
      throw new FabdestError("LIMIT_EXCEEDED", problem, this.tooLongRemedy);
    }
    sink.bytes.copyWithin(0, from, sink.length);
    sink.length -= from;
    const wanted = Math.min(Math.max(kept * 2, wantedBytes), MAX_RECORD_BYTES) + 4;
    do await this.read();
    while (!this.isLast && sink.length < wanted);
    if (this.isAtStart && BYTE_ORDER_MARK.equals(sink.bytes.subarray(0, Math.min(sink.length, 3)))) {
      sink.bytes.copyWithin(0, 3, sink.length);
      sink.length -= 3;
    }
    this.isAtStart = false;
    this.end = this.isLast ? sink.length : wholeCharactersEnd(sink.bytes, kept, sink.length);
    if (!isUtf8(sink.bytes.subarray(kept, this.end))) throw notValid(this.label, this.firstBadLine(line), "utf-8");
  }

  /** Adds a byte after the last window's text, such as a line break that it lacks. */
  endWith(byte: number): void {
    this.sink.bytes[this.end++] = byte;
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }

  private async read(): Promise<void> {
    const { done, value } = await this.chunks.next();
    this.sink.reserve((done ? 0 : value.length) + SPARE_BYTES);
    if (done) this.isLast = true;
    else this.sink.append(viewOf(value), 0, value.length);
  }

  private firstBadLine(firstLine: number): number {
    const text = this.bytes.subarray(0, this.end);
    for (let line = firstLine, start = 0; ; line++) {
      const end = text.indexOf(LINE_FEED, start) + 1;
      if (end === 0 || !isUtf8(text.subarray(start, end))) return line;
      start = end;
    }
  }
}
