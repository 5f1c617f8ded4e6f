/** Where a sync or a mirror reads its rows. */
import { z } from "zod";
import { locationShape } from "./stores.js";

function isEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

/** How the bytes of a text file spell its characters. */
export const encodingField = z.string().refine(isEncoding, "Name an encoding such as utf-8, utf-16le or windows-1252");

const character = z.string().regex(/^[^"\r\n]$/, "Give one character, other than a double quote or a line break");

/** How a file is read. Every setting may be left out. */
export const fileFormatSchema = z.strictObject({
  /** Default: by the file's name, else by how it starts. `json` and `jsonl` both read JSON Lines and a JSON array. */
  format: z.enum(["csv", "tsv", "json", "jsonl", "parquet", "xlsx"]).optional(),
  /** Of a workbook: a name, or a number. It may be left out where only one has rows. */
  sheet: z.string().min(1).optional(),
  /** Default `utf-8`. Also `utf-16le`, `windows-1252`, `shift_jis` and the other labels of the Encoding Standard. */
  encoding: encodingField.optional(),
  /** CSV. Default: the comma, semicolon, tab or bar that the header uses. */
  delimiter: character.optional(),
  /** CSV. A character, such as a backslash, that makes the next quote, delimiter or itself plain text. Default: none. */
  escape: character.optional(),
  /** CSV. `false` reads quotes as plain text. `true` takes a quoted value of a TSV even where its lines look like rows. */
  quotes: z.boolean().optional(),
  /** CSV. The line that names the columns, counted from 1. Default: the first that is not empty or a title. */
  headerLine: z.int().min(1).max(1000).optional(),
  /** What to do with a last row such as `Total,,15.00`. Without it, such a row is refused. */
  totalRow: z.enum(["skip", "keep"]).optional(),
  /** Values that mean NULL, such as `\N` or `NaN`, in any column. */
  nulls: z.array(z.string()).max(100).optional(),
  /** CSV. New columns are numbers or dates where every value allows it, not text. The file is then read twice. */
  inferTypes: z.boolean().optional(),
  /** Cuts off digits of a second that a column has no room for, and counts them. Without it, they are refused. */
  cutFractions: z.boolean().optional(),
  /** Settles 03/04/2026. Without it, such a date is refused. */
  dateOrder: z.enum(["dmy", "mdy"]).optional(),
  /** Settles 1,234. Without it, such a number is refused. */
  decimalMark: z.enum([".", ","]).optional(),
});
export type FileFormat = z.output<typeof fileFormatSchema>;

export const fileSourceSchema = z.strictObject({
  kind: z.literal("file"),
  ...locationShape,
  ...fileFormatSchema.shape,
  /** A run waits until the file has been still for this long. Default: 5 under a schedule, else 0. */
  settleSeconds: z.number().min(0).max(3600).optional(),
});
export type FileSource = z.output<typeof fileSourceSchema>;
