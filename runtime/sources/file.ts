/** Chooses the reader for a file or for standard input. */
import { parseSettings } from "../../core/manifest/fields.js";
import { type FileFormat, type FileSource, fileSourceSchema } from "../../core/manifest/sources.js";
import type { Rows } from "../formats/rows.js";
import { withNullsAs } from "../formats/table/nulls.js";
import { withFoundTypes, withTypeHints } from "../formats/table/text-types.js";
import { withoutTotalRow } from "../formats/table/total-row.js";
import { startsAsJson } from "../formats/text.js";
import { unreadable } from "../io/input.js";
import { Snapshot } from "../io/snapshot.js";
import type { RowSource, SourceOptions } from "./source.js";

type Format = NonNullable<FileFormat["format"]>;

const FOREIGN_FORMATS: [start: string, name: string][] = [
  ["PK\x03\x04", "a ZIP archive or an Excel workbook"],
  ["\xd0\xcf\x11\xe0", "an Excel workbook"],
];

/** A CSV header may start with PARE too, but not with a control character after it. */
const isEncryptedParquet = (head: Buffer): boolean =>
  head.toString("latin1", 0, 4) === "PARE" && (head[4] === 0x15 || head[7] === 0);

function formatOf({ path, encoding }: FileSource, { head, label }: Snapshot): Format {
  const start = head.toString("latin1");
  const foreign = FOREIGN_FORMATS.find(([magic]) => start.startsWith(magic));
  if (foreign) throw unreadable(`${label} is ${foreign[1]}.`, "Unpack it, or save the sheet as CSV UTF-8.");
  const extension = /\.(\w+)(?:\.gz)?$/.exec(path.toLowerCase())?.[1] ?? "";
  if (extension === "csv" || extension === "tsv") return "csv";
  if (["json", "jsonl", "ndjson"].includes(extension)) return "json";
  if (extension === "parquet" || start.startsWith("PAR1\x15") || isEncryptedParquet(head)) return "parquet";
  return startsAsJson(new TextDecoder(encoding).decode(head)) ? "json" : "csv";
}

async function readRows(snapshot: Snapshot, settings: FileSource, options: SourceOptions): Promise<Rows> {
  const { label } = snapshot;
  switch (settings.format ?? formatOf(settings, snapshot)) {
    case "parquet":
      return (await import("../formats/parquet/read.js")).readParquet(await snapshot.ranges(options), label, options);
    case "json":
    case "jsonl":
      return (await import("../formats/json/read.js")).readJson(snapshot, settings, options);
    default: {
      const input = settings.inferTypes ? snapshot.read(options) : snapshot.readLast(options);
      const { readCsv } = await import("../formats/csv/read.js");
      return withoutTotalRow(await readCsv(input, settings, options.expectedColumns ?? []), label, settings);
    }
  }
}

export async function openFile(given: FileSource, options: SourceOptions): Promise<RowSource> {
  const settings = parseSettings(fileSourceSchema, given, "the source");
  const snapshot = options.snapshot ?? (await Snapshot.open(settings, options));
  const close = async (): Promise<void> => (options.snapshot ? undefined : snapshot.close());
  const { dateOrder, decimalMark, cutFractions, nulls, inferTypes } = settings;
  const spelling = { dateOrder, decimalMark, cutFractions };
  const key = options.expectedColumns ?? [];
  const open = async (): Promise<Rows> => withNullsAs(await readRows(snapshot, settings, options), nulls);
  try {
    const rows = await (inferTypes ? withFoundTypes(open, spelling, key) : withTypeHints(await open(), spelling, key));
    return { ...rows, label: snapshot.label, spelling, verify: () => snapshot.verify(), close };
  } catch (error) {
    await close();
    throw error;
  }
}
