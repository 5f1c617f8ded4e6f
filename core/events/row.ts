/** One event's columns and values. A single row is filled again for each event, so that none is allocated. */
import { Field, type Path } from "./paths.js";
import {
  Instant,
  isBlank,
  isNumber,
  isObject,
  type JsonObject,
  jsonText,
  textOrInstant,
  type Value,
} from "./values.js";

export type DiscardKind = "type_conflict" | "name_collision" | "column_limit" | "unfit_value";

/** A value that its column does not get as it was sent. It becomes a row of `rudder_discards`. */
export interface Discard {
  column: string;
  value: string;
  kind: DiscardKind;
  reason: string;
}

/** Objects below this depth are kept as JSON text. */
const MAX_FLATTENED_DEPTH = 64;
/** Blank values and objects count too. Past it, nothing more of the event is looked at. */
export const MAX_EVENT_KEYS = 20_000;

/** SDKs that spread a string into an object give `{"0":"a","1":"b"}`. */
function spreadString(object: JsonObject): string | undefined {
  const first = object[0] === undefined ? 1 : 0;
  if (object[first] === undefined) return undefined;
  const entries = Object.entries(object);
  const isSpread = entries.every(
    ([key, value], index) => key === String(first + index) && typeof value === "string" && value.length === 1,
  );
  return isSpread && entries.length > 1 ? entries.map(([, char]) => char).join("") : undefined;
}

/** RudderStack visits keys in sorted order, and the last one wins. */
function sortsLast(path: Path, other: Path): boolean {
  const [keys, others] = [path.keys, other.keys];
  const at = keys.findIndex((key, index) => key !== others[index]);
  return at >= 0 && (at >= others.length || (keys[at] as string) > (others[at] as string));
}

export class Row {
  readonly fields: Field[] = [];
  /** Undefined where a standard column is empty. */
  readonly values: (Value | undefined)[] = [];
  count = 0;
  keyCount = 0;
  /** The `messageId`, or a record's own id. */
  eventId = "";
  /** The standard columns come first, and the `id` is the first of all. */
  standardCount = 0;
  discards: Discard[] = [];
  receivedAt: Instant = new Instant(0);
  /** Paths such as `properties.cart` whose values are kept whole. */
  jsonPaths: ReadonlySet<string> | undefined;
  /** Where each value came from; undefined for a standard column. */
  private readonly origins: (Path | undefined)[] = [];
  private static rowNumber = 0;

  /** A row that is not an event's, from its columns' names and values. */
  static of(columns: Record<string, Value | undefined>, receivedAt: Instant): Row {
    const row = new Row();
    row.start(receivedAt);
    for (const [name, value] of Object.entries(columns)) row.standard(new Field(name), value);
    return row;
  }

  start(receivedAt: Instant): void {
    Row.rowNumber++;
    this.count = 0;
    this.keyCount = 0;
    this.receivedAt = receivedAt;
    if (this.discards.length > 0) this.discards = [];
  }

  /** Takes the name even without a value, so that no key ever fills a standard column. */
  standard(field: Field, value: unknown): void {
    if (typeof value === "string") this.push(field, value.length === 0 ? undefined : value, undefined);
    else if (typeof value !== "object" || value instanceof Instant || isNumber(value)) {
      this.push(field, value as Value | undefined, undefined);
    } else {
      if (!isBlank(value)) this.discard(field, jsonText(value), "unfit_value", "not a string or a number");
      this.push(field, undefined, undefined);
    }
    this.standardCount = this.count;
  }

  set(field: Field, value: Value | undefined): void {
    this.values[field.index] = value;
  }

  discard(field: Field, value: string, kind: DiscardKind, reason: string): void {
    this.discards.push({ column: field.name, value, kind, reason });
  }

  /** Adds a value or, for an object, all that it holds. Of two parts of an event, the one added first wins a name. */
  add(path: Path, value: unknown, depth = 0): void {
    if (value === null || value === undefined || (typeof value === "string" && value.length === 0)) return;
    if (this.jsonPaths?.has(path.dotted)) {
      if (!isBlank(value) && !(isObject(value) && Object.keys(value).length === 0)) this.place(path, jsonText(value));
    } else if (typeof value === "string") this.place(path, textOrInstant(value));
    else if (typeof value !== "object") this.place(path, value as Value);
    else if (isObject(value) && depth < MAX_FLATTENED_DEPTH) this.addObject(path, value, depth);
    else if (!isObject(value) && !Array.isArray(value)) this.place(path, value as Value);
    else if (!isBlank(value)) this.place(path, jsonText(value));
  }

  private addObject(path: Path, object: JsonObject, depth: number): void {
    const isTraits = path.key === "traits" && (depth === 0 || (depth === 1 && path.part === "context"));
    const text = isTraits ? spreadString(object) : undefined;
    if (text !== undefined) {
      this.place(path, text);
      return;
    }
    let child: Path | undefined;
    for (const key in object) {
      if (++this.keyCount > MAX_EVENT_KEYS) return;
      child = path.childAfter(child, key);
      this.add(child, object[key], depth + 1);
    }
  }

  private place(path: Path, value: Value): void {
    const field = path.field;
    if (field.rowNumber === Row.rowNumber) this.collide(path, field, value);
    else this.push(field, value, path);
  }

  private push(field: Field, value: Value | undefined, origin: Path | undefined): void {
    const index = this.count++;
    field.rowNumber = Row.rowNumber;
    field.index = index;
    this.fields[index] = field;
    this.values[index] = value;
    this.origins[index] = origin;
  }

  private collide(path: Path, field: Field, value: Value): void {
    const held = this.values[field.index];
    if (held !== undefined && String(held) === String(value)) return;
    const holder = this.origins[field.index];
    const isSamePart = holder?.part === path.part;
    if (!isSamePart && path.prefixed !== path) {
      this.place(path.prefixed, value);
      return;
    }
    const wins = holder !== undefined && isSamePart && sortsLast(path, holder);
    const loser = (wins ? holder : path).dotted.slice(0, 200).toWellFormed();
    this.discard(
      field,
      String(wins ? held : value),
      "name_collision",
      `the column of ${loser} is taken by another key`,
    );
    if (!wins) return;
    this.values[field.index] = value;
    this.origins[field.index] = path;
  }
}
