/** Chooses the reader for a file or for standard input. */
import type { FileFormat, FileSource } from "../../core/manifest/sources.js";
import type { Spelling } from "../../core/values/cell.js";
import type { Rows } from "../formats/rows.js";
import { withNullsAs } from "../formats/table/nulls.js";
import { withFoundTypes, withTypeHints } from "../formats/table/text-types.js";
import { withoutTotalRow } from "../formats/table/total-row.js";
import { startsAsJson } from "../formats/text.js";
import { unreadable } from "../io/input.js";
import { Snapshot } from "../io/snapshot.js";
import type { RowSource, SourceOptions } from "./source.js";

type Format = NonNullable<FileFormat["format"]>;

export interface OpenFile extends RowSource {
  format: Format;
}

/** A CSV header may start with PARE too, but not with a control character after it. */
const isEncryptedParquet = (head: Buffer): boolean =>
  head.toString("latin1", 0, 4) === "PARE" && (head[4] === 0x15 || head[7] === 0);

function formatOf({ encoding }: FileSource, { head, label, name }: Snapshot): Format {
  const start = head.toString("latin1");
  if (start.startsWith("PK\x03\x04")) return "xlsx";
  if (start.startsWith("\xd0\xcf\x11\xe0"))
    throw unreadable(`${label} is an .xls workbook, or one with a password.`, "Save it as .xlsx without a password.");
  const extension = /\.(\w+)(?:\.gz)?$/.exec(name.toLowerCase())?.[1] ?? "";
  if (extension === "csv" || extension === "tsv") return "csv";
  if (extension === "xlsx") return "xlsx";
  if (["json", "jsonl", "ndjson"].includes(extension)) return "json";
  if (extension === "parquet" || start.startsWith("PAR1\x15") || isEncryptedParquet(head)) return "parquet";
  return startsAsJson(new TextDecoder(encoding).decode(head)) ? "json" : "csv";
}

async function readRows(
  snapshot: Snapshot,
  format: Format,
  settings: FileSource,
  options: SourceOptions,
): Promise<Rows> {
  const { label } = snapshot;
  switch (format) {
    case "parquet":
      return (await import("../formats/parquet/read.js")).readParquet(await snapshot.ranges(options), label, options);
    case "xlsx":
      return (await import("../formats/xlsx/read.js")).readXlsx(snapshot, settings, options);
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

export const spellingOf = ({ dateOrder, decimalMark, cutFractions }: FileFormat): Spelling => ({
  dateOrder,
  decimalMark,
  cutFractions,
});

export async function openFile(settings: FileSource, options: SourceOptions): Promise<OpenFile> {
  const snapshot = options.snapshot ?? (await Snapshot.open(settings, options));
  const close = async (): Promise<void> => (options.snapshot ? undefined : snapshot.close());
  const { nulls, inferTypes } = settings;
  const spelling = spellingOf(settings);
  const key = options.expectedColumns ?? [];
  try {
    const format = settings.format ?? formatOf(settings, snapshot);
    const open = async (): Promise<Rows> => withNullsAs(await readRows(snapshot, format, settings, options), nulls);
    const rows = await (inferTypes ? withFoundTypes(open, spelling, key) : withTypeHints(await open(), spelling, key));
    return { ...rows, format, label: snapshot.label, spelling, verify: () => snapshot.verify(), close };
  } catch (error) {
    await close();
    throw error;
  }
}
