/** Chooses the reader for a file or for standard input. */
import { parseSettings } from "../../core/manifest/fields.js";
import { type FileFormat, type FileSource, fileSourceSchema } from "../../core/manifest/sources.js";
import { startsAsJson } from "../formats/text.js";
import { unreadable } from "../io/input.js";
import { Snapshot } from "../io/snapshot.js";
import type { RowSource, Rows, SourceOptions } from "./source.js";

type Format = NonNullable<FileFormat["format"]>;

const FOREIGN_FORMATS: [start: string, name: string][] = [
  ["PK\x03\x04", "a ZIP archive or an Excel workbook"],
  ["\xd0\xcf\x11\xe0", "an Excel workbook"],
];

function formatOf({ path, encoding }: FileSource, { head, label }: Snapshot): Format {
  const start = head.toString("latin1");
  const foreign = FOREIGN_FORMATS.find(([magic]) => start.startsWith(magic));
  if (foreign) throw unreadable(`${label} is ${foreign[1]}.`, "Unpack it, or save the sheet as CSV UTF-8.");
  const extension = /\.(\w+)(?:\.gz)?$/.exec(path.toLowerCase())?.[1] ?? "";
  if (extension === "csv" || extension === "tsv") return "csv";
  if (["json", "jsonl", "ndjson"].includes(extension)) return "json";
  if (extension === "parquet" || start.startsWith("PAR1\x15")) return "parquet";
  return startsAsJson(new TextDecoder(encoding).decode(head)) ? "json" : "csv";
}

export async function openFile(given: FileSource, options: SourceOptions): Promise<RowSource> {
  const settings = parseSettings(fileSourceSchema, given, "the source");
  const snapshot = options.snapshot ?? (await Snapshot.open(settings, options));
  const { label } = snapshot;
  const close = async (): Promise<void> => (options.snapshot ? undefined : snapshot.close());
  const read = async (): Promise<Rows> => {
    switch (settings.format ?? formatOf(settings, snapshot)) {
      case "parquet": {
        const { size, read } = await snapshot.ranges(options);
        const slice = async (start: number, end = size): Promise<ArrayBuffer> => {
          const bytes = new Uint8Array(end - start);
          const length = await read(bytes, start);
          return length === bytes.length ? bytes.buffer : bytes.buffer.slice(0, length);
        };
        return (await import("../formats/parquet/read.js")).openParquet({ byteLength: size, slice }, label, options);
      }
      case "json":
      case "jsonl":
        return (await import("../formats/json/read.js")).readJson(snapshot, settings.encoding, options);
      default: {
        const { readCsv } = await import("../formats/csv/read.js");
        return readCsv(snapshot.readLast(options), settings, options.expectedColumns ?? []);
      }
    }
  };
  try {
    const { columns, batches } = await read();
    const spelling = { dateOrder: settings.dateOrder, decimalMark: settings.decimalMark };
    return { label, columns, batches, spelling, verify: () => snapshot.verify(), close };
  } catch (error) {
    await close();
    throw error;
  }
}
