/** A file of Debezium messages: their values alone, or with their keys as tools that dump a topic write them. */
import { JsonFault, JsonScanner } from "../../../core/json/scanner.js";
import { isStringKind } from "../../../core/json/tape.js";
import type { DebeziumSettings } from "../../../core/manifest/debezium.js";
import type { FileFormat } from "../../../core/manifest/sources.js";
import type { Input } from "../../io/input.js";
import type { ChangeBatch, ChangeRows, TargetTable } from "../change-rows.js";
import { type JsonRecords, notJson, readRecords } from "../json/framing.js";
import { DebeziumDecoder, type DebeziumMessage } from "./decoder.js";
import { MessageParser } from "./parser.js";
import { changesNoRow, isDebeziumValue, isRow, unwrap } from "./shapes.js";

/** Besides the key and the value, these are all that such a record may have; with any other it is a row. */
const RECORD_PROPERTIES = /^(key|value|payload|topic|partition|offset|headers|broker|ts|tstype|timestamp(Type)?)$/;
/** How a message starts that is in no such record. */
const BARE = /^\{\s*"(before|after|schema)"/;

class MessageReader {
  private readonly scanner = new JsonScanner(1);
  private readonly parser = new MessageParser();

  messageAt({ bytes, starts, ends, lines }: JsonRecords, index: number): DebeziumMessage {
    const [start, end, at] = [starts[index] as number, ends[index] as number, lines[index] as number];
    const isBare = BARE.test(bytes.toString("latin1", start, start + 12));
    if (isBare || !this.isRecord(bytes, start, end)) return { value: this.parser.parse(bytes, start, end), at };
    const value = this.part("value");
    return { key: this.part("key"), value: value === undefined ? this.part("payload") : value, at };
  }

  private isRecord(bytes: Buffer, start: number, end: number): boolean {
    const { scanner } = this;
    scanner.scan(bytes, start, end);
    const names = scanner.paths.slice(1, scanner.count).map(({ name }) => name ?? "");
    return (
      names.some((name) => name === "key" || name === "topic") && names.every((name) => RECORD_PROPERTIES.test(name))
    );
  }

  /** Some tools write the key and the value as strings that hold JSON. */
  private part(name: string): unknown {
    const { scanner, parser } = this;
    const token = scanner.member(0, name);
    if (token < 0) return undefined;
    if (!isStringKind(scanner.kinds[token] as number)) {
      return parser.parse(scanner.bytes, scanner.starts[token], scanner.ends[token]);
    }
    const text = scanner.stringAt(token);
    return text.startsWith("{") ? parser.parse(Buffer.from(text)) : text;
  }
}

/** Looks at the first message that changes a row. Flattened rows show only by the transform's own properties. */
export async function holdsDebezium(input: Input, encoding: string | undefined): Promise<boolean> {
  const reader = new MessageReader();
  let hasMessages = false;
  for await (const records of readRecords(input, encoding)) {
    for (const index of records.lines.keys()) {
      try {
        const { value } = reader.messageAt(records, index);
        if (!changesNoRow(unwrap(value).payload)) {
          return isDebeziumValue(value) || (isRow(value) && ("__op" in value || "__deleted" in value));
        }
        // A record with no value at all may be a plain row, whose columns are named `key` or `topic`.
        hasMessages ||= value !== undefined;
      } catch {
        return false;
      }
    }
  }
  return hasMessages;
}

export function debeziumRows(
  input: Input,
  { encoding, cutFractions }: FileFormat,
  settings: DebeziumSettings,
  table: TargetTable,
): ChangeRows {
  const decoder = new DebeziumDecoder(settings, table);
  const reader = new MessageReader();
  async function* batches(): AsyncGenerator<ChangeBatch> {
    for await (const records of readRecords(input, encoding)) {
      const messages = records.lines.map((line, index) => {
        try {
          return reader.messageAt(records, index);
        } catch (error) {
          throw error instanceof JsonFault ? notJson(`${input.label}, line ${line}`, error, records.bytes) : error;
        }
      });
      const batch = decoder.decode(messages, input.label, "line");
      if (batch) yield batch;
    }
  }
  return {
    columns: [],
    batches: batches(),
    spelling: { decimalMark: ".", cutFractions },
    sparse: true,
    isMessages: true,
    skipped: () => decoder.takeSkipped(),
    key: () => decoder.messageKey,
  };
}
