/** The options of every command that reads rows from a file. */
import { type Command, InvalidArgumentError, Option } from "commander";
import type { FileFormat, FileSource } from "../core/manifest/sources.js";
import { given } from "./arguments.js";

export interface SourceOptions extends Omit<FileFormat, "nulls"> {
  null?: string[];
  /** T-SQL types by column name. */
  column?: Record<string, string>;
}

function addColumn(text: string, columns: Record<string, string> = {}): Record<string, string> {
  const colon = text.lastIndexOf(":");
  const name = text.slice(0, Math.max(colon, 0)).trim();
  if (name === "") throw new InvalidArgumentError("Write NAME:TYPE, such as 'amount:decimal(18,2)'.");
  if (Object.hasOwn(columns, name)) throw new InvalidArgumentError("That column already has a type.");
  return { ...columns, [name]: text.slice(colon + 1).trim() };
}

/** A tab is hard to type in a shell. */
const parseDelimiter = (text: string): string => (/^(tab|\\t)$/i.test(text) ? "\t" : text);

export function encodingOption(): Option {
  return new Option("--encoding <name>", "of a text file, such as utf-16le or windows-1252 (default: utf-8)");
}

export function withSourceOptions(command: Command): Command {
  const formats = ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"];
  return command
    .optionsGroup("Reading the file:")
    .option("--column <name:type>", "a column's T-SQL type, such as 'amount:decimal(18,2)'; repeatable", addColumn)
    .addOption(new Option("--format <format>", "where the name and content do not show it").choices(formats))
    .option("--sheet <name>", "of a workbook")
    .addOption(encodingOption())
    .option("--delimiter <char>", "between CSV fields, or `tab` (default: found from the header)", parseDelimiter)
    .option("--escape <char>", "the CSV escape character, such as a backslash (default: none)")
    .option("--quotes", "take a quoted TSV value even where its lines look like rows")
    .option("--no-quotes", "read quotes as plain text")
    .option("--header-line <number>", "the CSV line that names the columns (default: found)", Number)
    .addOption(
      new Option("--total-row <action>", "for a last row of totals (default: refused)").choices(["skip", "keep"]),
    )
    .option("--null <text>", "a value that means NULL, such as NaN; repeatable", (text: string, all: string[] = []) => [
      ...all,
      text,
    ])
    .option("--infer-types", "make new CSV columns numbers or dates where every value allows it")
    .option("--cut-fractions", "cut off digits of a second that a column has no room for")
    .addOption(new Option("--date-order <order>", "settles 03/04/2026").choices(["dmy", "mdy"]))
    .addOption(new Option("--decimal-mark <mark>", "settles 1,234").choices([".", ","]))
    .optionsGroup("Options:");
}

export function fileFormatOf(options: SourceOptions): FileFormat {
  const { format, sheet, encoding, delimiter, quotes, headerLine, totalRow } = options;
  const { null: nulls, inferTypes, cutFractions, dateOrder, decimalMark } = options;
  const layout = { format, sheet, encoding, delimiter, escape: options.escape, quotes, headerLine, totalRow };
  return given({ ...layout, nulls, inferTypes, cutFractions, dateOrder, decimalMark });
}

export function fileSourceOf(path: string, options: SourceOptions): FileSource {
  return { kind: "file", path, ...fileFormatOf(options) };
}
