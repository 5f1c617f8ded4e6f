/** Rows from JSON Lines or a JSON array. The file is read twice: first for its columns and types. */
import { messageOf, printable } from "../../../core/errors.js";
import { parseJson } from "../../../core/values/json.js";
import { type InputOptions, type Progress, unreadable } from "../../io/input.js";
import type { Snapshot } from "../../io/snapshot.js";
import type { RowBatch, Rows } from "../../sources/source.js";
import { RecordColumns } from "../records.js";
import { ENCODING_REMEDY } from "../text.js";
import { knownRecordTest } from "./known.js";
import { type JsonRecords, jsonRecords } from "./records.js";

/** Parsed records. Making the test costs as much as parsing hundreds. */
const FIRST_TEST_AFTER = 1000;

export async function readJson(
  snapshot: Snapshot,
  encoding: string | undefined,
  { onProgress, signal }: InputOptions,
): Promise<Rows> {
  const columns = new RecordColumns(snapshot.label, "line");
  const parse = (text: string, line: number): unknown => {
    try {
      return parseJson(text);
    } catch (error) {
      const remedy = text.includes("\0")
        ? ENCODING_REMEDY
        : "If the file was cut off, get it again; else correct the record.";
      throw unreadable(
        `${columns.where(line)}: the record cannot be read as JSON: ${printable(messageOf(error))}.`,
        remedy,
      );
    }
  };
  const rowOf = (text: string, line: number): unknown[] => columns.rowOf(parse(text, line), line);
  async function* read(pass: 0 | 1): AsyncGenerator<JsonRecords> {
    const halved = ({ done, total = 0, unit }: Progress): void =>
      onProgress?.({ done: (pass * total + done) / 2, total, unit });
    yield* jsonRecords(snapshot.read({ signal, onProgress: halved }), encoding);
  }

  let isKnown = (_: string): boolean => false;
  let [parsed, nextTest] = [0, FIRST_TEST_AFTER];
  for await (const { texts, lines } of read(0)) {
    for (const [index, text] of texts.entries()) {
      if (isKnown(text)) continue;
      columns.seeTypes(rowOf(text, lines[index] as number));
      if (++parsed < nextTest) continue;
      isKnown = knownRecordTest(columns.names, columns.types);
      nextTest *= 2;
    }
  }

  async function* batches(): AsyncGenerator<RowBatch> {
    // Sparse records are short, and their rows are not.
    const step = Math.ceil(2 ** 16 / Math.max(columns.names.length, 16));
    for await (const { texts, lines } of read(1)) {
      for (let start = 0; start < texts.length; start += step) {
        const lineOf = (index: number): number => lines[start + index] as number;
        const rows = texts.slice(start, start + step).map((text, index) => rowOf(text, lineOf(index)));
        yield { rows, locate: (index) => `line ${lineOf(index)}` };
      }
    }
  }
  return { columns: columns.close("The file changed while it was read. Run this again."), batches: batches() };
}
