/** One event's columns and values. A single row is filled again for each event, so that none is allocated. */
import { JSON_NULL, JSON_OBJECT } from "../json/tape.js";
import { ABSENT, EventJson } from "./json.js";
import { Field } from "./paths.js";
import { Instant, textOrInstant, type Value } from "./values.js";

export type DiscardKind = "type_conflict" | "name_collision" | "column_limit" | "unfit_value";

/** A value that its column does not get as it was sent. It becomes a row of `rudder_discards`. */
export interface Discard {
  column: string;
  value: string;
  kind: DiscardKind;
  reason: string;
}

/** In place of a token, where the value is not in the event as it is. */
export const MADE = -2;

export class Row {
  private static lastNumber = 0;
  /** No two fillings of any row have the same. */
  number = 0;
  json: EventJson = new EventJson();
  /** Where the event lies in the bytes of `json`. */
  from = 0;
  to = 0;
  readonly fields: Field[] = [];
  /** Each field's value: a token of `json`, `MADE`, or `ABSENT` for a standard column that is empty. */
  readonly tokens: number[] = [];
  readonly made: Value[] = [];
  count = 0;
  /** The standard columns come first, and the `id` is the first of all. */
  standardCount = 0;
  /** With the context's after them, they are all that `tracks` takes. */
  sharedCount = 0;
  discards: Discard[] = [];
  receivedAt: Instant = new Instant(0);
  /** For a user's row, whose `id` is the user's. */
  messageId: string | undefined;

  /** Fills it as a row that is not an event's, from its columns' names and values. */
  fill(columns: Record<string, Value>, receivedAt: Instant): this {
    this.start(this.json, 0, 0);
    this.receivedAt = receivedAt;
    for (const [name, value] of Object.entries(columns)) this.standardValue(new Field(name), value);
    return this;
  }

  start(json: EventJson, from: number, to: number): void {
    this.from = from;
    this.to = to;
    this.number = ++Row.lastNumber;
    this.json = json;
    this.count = 0;
    this.sharedCount = 0;
    this.messageId = undefined;
    if (this.discards.length > 0) this.discards = [];
  }

  /** The `messageId`, or a record's own id. */
  get eventId(): string {
    return this.messageId ?? String(this.valueAt(0));
  }

  /** For a field that is not empty. Text in a standard column is never taken for a date. */
  valueAt(index: number): Value {
    const token = this.tokens[index] as number;
    if (token === MADE) return this.made[index] as Value;
    const value = this.json.valueAt(token);
    return typeof value === "string" && index >= this.standardCount ? textOrInstant(value) : value;
  }

  /** Takes the name even without a value, so that no key ever fills a standard column. */
  standard(field: Field, token: number): void {
    const { json } = this;
    const kind = json.kindAt(token);
    const isBlank = kind === JSON_NULL || json.isBlank(token);
    if (kind >= JSON_OBJECT && !isBlank) this.discard(field, json.jsonAt(token), "unfit_value", NOT_SCALAR);
    this.push(field, isBlank || kind >= JSON_OBJECT ? ABSENT : token);
    this.standardCount = this.count;
  }

  standardValue(field: Field, value: Value | undefined): void {
    const isBlank = value === undefined || value === "";
    const index = this.push(field, isBlank ? ABSENT : MADE);
    if (!isBlank) this.made[index] = value;
    this.standardCount = this.count;
  }

  /** Gives its index. */
  push(field: Field, token: number): number {
    const index = this.count++;
    field.rowNumber = this.number;
    field.index = index;
    // Storing a pointer costs more than reading one, and events are mostly alike.
    if (index >= this.fields.length || this.fields[index] !== field) this.fields[index] = field;
    this.tokens[index] = token;
    if (index >= this.made.length) this.made.push("");
    return index;
  }

  /** Moves a value into the place of the `id`. */
  takeAsId(index: number): void {
    this.messageId = this.eventId;
    this.tokens[0] = this.tokens[index] as number;
    this.made[0] = this.made[index] as Value;
    this.tokens[index] = ABSENT;
  }

  has(field: Field): boolean {
    return field.rowNumber === this.number;
  }

  discard(field: Field, value: string, kind: DiscardKind, reason: string): void {
    this.discards.push({ column: field.name, value, kind, reason });
  }
}

export const NOT_SCALAR = "not a string or a number";
