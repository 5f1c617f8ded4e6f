/** The XML parts of a workbook, which is a ZIP archive. Every size is bounded before it is unpacked. */
import { Readable } from "node:stream";
import { crc32 } from "node:zlib";
import { SaxesParser } from "saxes";
import yauzl from "yauzl";
import { displayBytes } from "../../../core/display.js";
import { FabdestError, messageOf, printable } from "../../../core/errors.js";
import { type ByteRanges, unreadable } from "../../io/input.js";

/** Tags come without their prefix, which some writers add. */
export interface XmlReader {
  open(tag: string, attributes: Record<string, string>): void;
  text?(text: string): void;
  close?(tag: string): void;
}

const MAX_PARTS = 20_000;
/** A sheet of real cells packs to about a tenth, and one of identical cells to a fortieth. */
const MAX_RATIO = 100;
const ANY_RATIO_BYTES = 2 ** 24;
/** A cell holds 32,767 characters, and each may be written as an escape. */
export const MAX_TEXT_CHARS = 2 ** 20;
const MAX_DEPTH = 100;
const READ_BYTES = 2 ** 16;

class RangeReader extends yauzl.RandomAccessReader {
  constructor(private readonly ranges: ByteRanges) {
    super();
  }

  override _readStreamForRange(start: number, end: number): Readable {
    const { read } = this.ranges;
    async function* chunks(): AsyncGenerator<Buffer> {
      for (let position = start; position < end; position += READ_BYTES) {
        const chunk = Buffer.allocUnsafe(Math.min(READ_BYTES, end - position));
        yield chunk.subarray(0, await read(chunk, position));
      }
    }
    return Readable.from(chunks(), { objectMode: false });
  }
}

const withoutPrefix = (name: string): string => name.slice(name.indexOf(":") + 1);

export class Archive {
  private constructor(
    readonly label: string,
    private readonly zip: yauzl.ZipFile,
    private readonly parts: Map<string, yauzl.Entry>,
  ) {}

  static async open(ranges: ByteRanges, label: string): Promise<Archive> {
    try {
      const zip = await yauzl.fromRandomAccessReaderPromise(new RangeReader(ranges), ranges.size, { autoClose: false });
      if (zip.entryCount > MAX_PARTS) throw oversized(label, `has over ${MAX_PARTS} parts`);
      const parts = new Map<string, yauzl.Entry>();
      for await (const entry of zip.eachEntry()) {
        const { fileName, compressedSize, uncompressedSize } = entry;
        if (uncompressedSize > Math.max(ANY_RATIO_BYTES, Math.min(compressedSize, ranges.size) * MAX_RATIO))
          throw oversized(label, `would unpack ${displayBytes(compressedSize)} to ${displayBytes(uncompressedSize)}`);
        parts.set(fileName.toLowerCase(), entry);
      }
      return new Archive(label, zip, parts);
    } catch (error) {
      throw damaged(label, error);
    }
  }

  /** In bytes when unpacked. Undefined where there is no such part. */
  sizeOf(name: string): number | undefined {
    return this.parts.get(name.toLowerCase())?.uncompressedSize;
  }

  /** Feeds a part to the reader, and pauses after each piece with the number of bytes so far. */
  async *scan(name: string, reader: XmlReader): AsyncGenerator<number> {
    const parser = new SaxesParser({ position: false, xmlns: false });
    const decoder = new TextDecoder("utf-8", { fatal: true });
    let [depth, untaggedBytes, bytes, checksum] = [0, 0, 0, 0];
    parser.on("doctype", () => parser.fail("it has a DOCTYPE"));
    parser.on("opentag", (tag) => {
      untaggedBytes = 0;
      if (++depth > MAX_DEPTH) throw oversized(this.label, `nests over ${MAX_DEPTH} tags`);
      reader.open(withoutPrefix(tag.name), tag.attributes);
    });
    parser.on("closetag", (tag) => {
      depth--;
      reader.close?.(withoutPrefix(tag.name));
    });
    for (const event of ["text", "cdata"] as const) parser.on(event, (text) => reader.text?.(text));
    try {
      const entry = this.parts.get(name.toLowerCase());
      if (!entry) throw new Error(`it lacks the part ${name}`);
      for await (const chunk of (await this.zip.openReadStreamPromise(entry)) as AsyncIterable<Buffer>) {
        untaggedBytes += chunk.length;
        if (untaggedBytes > MAX_TEXT_CHARS) throw oversized(this.label, "has a text that no cell can hold");
        checksum = crc32(chunk, checksum);
        parser.write(decoder.decode(chunk, { stream: true }));
        bytes += chunk.length;
        yield bytes;
      }
      if (checksum !== entry.crc32) throw new Error(`the checksum of ${name} is wrong`);
      parser.close();
    } catch (error) {
      throw damaged(this.label, error);
    }
  }

  async read(name: string, reader: XmlReader): Promise<void> {
    for await (const _ of this.scan(name, reader));
  }
}

export function oversized(label: string, what: string): FabdestError {
  return new FabdestError(
    "LIMIT_EXCEEDED",
    `${label} ${what}.`,
    "If it is a real workbook, save its sheet as CSV UTF-8.",
  );
}

function damaged(label: string, error: unknown): FabdestError {
  if (error instanceof FabdestError) return error;
  const problem = `${label} cannot be read as a workbook: ${printable(messageOf(error)).replace(/\.$/, "")}.`;
  return unreadable(problem, "If it was cut off or damaged, get it again.", error);
}
