/** A message's key or value, from its bytes. */
import { JsonScanner } from "../../../core/json/scanner.js";
import { jsonValueAt, parseJsonBytes } from "../../../core/json/values.js";
import { isRow } from "./shapes.js";

/** A topic of many tables, with their keys and notices, takes turns among a few. */
const KEPT_SCHEMAS = 16;
const CLOSE_OBJECT = 0x7d;

/** Most of a message is its schema, which is the same again and again, so that is parsed once. */
export class MessageParser {
  private readonly scanner = new JsonScanner(1);
  /** Each with all the bytes before its payload. Newest first. */
  private readonly schemas: { start: Buffer; schema: unknown }[] = [];

  /** The bytes are valid UTF-8. It throws a `SyntaxError`. */
  parse(bytes: Buffer, start = 0, end: number = bytes.length): unknown {
    const known = this.schemas.find(
      (each) => end - start > each.start.length && each.start.compare(bytes, start, start + each.start.length) === 0,
    );
    if (known && bytes[end - 1] === CLOSE_OBJECT) {
      try {
        return { schema: known.schema, payload: parseJsonBytes(bytes, start + known.start.length, end - 1) };
      } catch {
        // More may follow the payload. If not, the whole gives the fault's position.
      }
    }
    const message = parseJsonBytes(bytes, start, end);
    if (!known && isRow(message) && isRow(message.schema) && isRow(message.payload)) this.learn(bytes, start, end);
    return message;
  }

  private learn(bytes: Buffer, start: number, end: number): void {
    const { scanner } = this;
    scanner.scan(bytes, start, end);
    if (scanner.count !== 3 || scanner.member(0, "payload") !== 2) return;
    this.schemas.unshift({
      start: Buffer.from(bytes.subarray(start, scanner.starts[2])),
      schema: jsonValueAt(scanner, 1),
    });
    this.schemas.splice(KEPT_SCHEMAS);
  }
}
