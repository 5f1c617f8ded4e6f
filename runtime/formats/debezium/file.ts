/** A file of Debezium messages: their values alone, or with their keys as tools that dump a topic write them. */
import { messageOf, printable } from "../../../core/errors.js";
import { parseJson } from "../../../core/json/values.js";
import type { DebeziumSettings } from "../../../core/manifest/debezium.js";
import { type Input, unreadable } from "../../io/input.js";
import type { ChangeBatch, ChangeRows, ReadRequest } from "../../sources/change-source.js";
import { jsonRecords } from "../json/records.js";
import { DebeziumDecoder, type DebeziumMessage } from "./decoder.js";
import { changesNoRow, isDebeziumValue, isRow, unwrap } from "./shapes.js";

/** Besides the key and the value, these are all that such a record may have; with any other it is a row. */
const RECORD_PROPERTIES = /^(key|value|payload|topic|partition|offset|headers|broker|ts|tstype|timestamp(Type)?)$/;

function messageIn(text: string, at: number): DebeziumMessage {
  const record = parseJson(text) as Record<string, unknown> | null;
  const isKeyed = typeof record === "object" && record !== null && ("key" in record || "topic" in record);
  if (!isKeyed || !Object.keys(record).every((name) => RECORD_PROPERTIES.test(name))) return { value: record, at };
  const parsed = (part: unknown): unknown =>
    typeof part === "string" && part.startsWith("{") ? parseJson(part) : part;
  return { key: parsed(record.key), value: parsed(record.value ?? record.payload), at };
}

/** Looks at the first message that changes a row. Flattened rows show only by the transform's own properties. */
export async function holdsDebezium(input: Input, encoding: string | undefined): Promise<boolean> {
  let hasMessages = false;
  for await (const { texts } of jsonRecords(input, encoding)) {
    for (const text of texts) {
      try {
        const { value } = messageIn(text, 0);
        if (!changesNoRow(unwrap(value).payload)) {
          return isDebeziumValue(value) || (isRow(value) && ("__op" in value || "__deleted" in value));
        }
        hasMessages = true;
      } catch {
        return false;
      }
    }
  }
  return hasMessages;
}

export function debeziumRows(
  input: Input,
  encoding: string | undefined,
  settings: DebeziumSettings,
  request: ReadRequest,
): ChangeRows {
  const decoder = new DebeziumDecoder(settings, request);
  const read = (text: string, line: number): DebeziumMessage => {
    try {
      return messageIn(text, line);
    } catch (error) {
      const problem = `${input.label}, line ${line}: the message is not JSON: ${messageOf(error)}.`;
      throw unreadable(printable(problem), "If the file was cut off, get it again; else correct it.");
    }
  };
  async function* batches(): AsyncGenerator<ChangeBatch> {
    for await (const { texts, lines } of jsonRecords(input, encoding)) {
      const messages = texts.map((text, index) => read(text, lines[index] as number));
      const batch = decoder.decode(messages, input.label, "line");
      if (batch) yield batch;
    }
  }
  return {
    columns: [],
    batches: batches(),
    spelling: { decimalMark: "." },
    sparse: true,
    isMessages: true,
    skipped: () => decoder.takeSkipped(),
    key: () => decoder.messageKey,
  };
}
