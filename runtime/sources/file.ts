/** Chooses the reader for a file or for standard input. */
import type { FileHandle } from "node:fs/promises";
import { parseSettings } from "../../core/manifest/fields.js";
import { type FileFormat, type FileSource, fileSourceSchema } from "../../core/manifest/sources.js";
import { startsAsJson } from "../formats/text.js";
import { type OpenInput, openInput, readFromStart, unreadable } from "../io/input.js";
import { spill } from "../io/scratch.js";
import type { RowSource, Rows, SourceOptions } from "./source.js";

type Format = NonNullable<FileFormat["format"]>;

const FOREIGN_FORMATS: [start: string, name: string][] = [
  ["PK\x03\x04", "a ZIP archive or an Excel workbook"],
  ["\xd0\xcf\x11\xe0", "an Excel workbook"],
];

function formatOf({ path, encoding }: FileSource, { head, label }: OpenInput): Format {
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
  const { opened } = options;
  const input = await (opened ? readFromStart(opened.file, opened.label, options) : openInput(settings.path, options));
  const { label } = input;
  let scratch: FileHandle | undefined;
  const spilled = async (): Promise<FileHandle> => {
    scratch = await spill(input.bytes, options.scratchDir);
    return scratch;
  };
  const close = async (): Promise<void> => void (await Promise.all([input.close(), scratch?.close()]));
  const read = async (): Promise<Rows> => {
    switch (settings.format ?? formatOf(settings, input)) {
      case "parquet": {
        const file = input.file && !input.isCompressed ? input.file : await spilled();
        const { fileRanges, openParquet } = await import("../formats/parquet/read.js");
        return openParquet(await fileRanges(file), label, options);
      }
      case "json":
      case "jsonl":
        return (await import("../formats/json/read.js")).readJson(
          input.file ?? (await spilled()),
          label,
          settings.encoding,
          options,
        );
      default:
        return (await import("../formats/csv/read.js")).readCsv(input, settings, options.expectedColumns ?? []);
    }
  };
  try {
    const { columns, batches } = await read();
    return {
      label,
      columns,
      batches,
      spelling: { dateOrder: settings.dateOrder, decimalMark: settings.decimalMark },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
