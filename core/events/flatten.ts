/** Gives each value of an event's parts, such as its `properties`, a column of the row. */
import { isStringKind, JSON_NULL, JSON_OBJECT } from "../json/tape.js";
import type { Treatments } from "../plan/check.js";
import { ABSENT, type EventJson } from "./json.js";
import type { Message } from "./message.js";
import { type Field, type Naming, type Path, pathAt } from "./paths.js";
import { OMITTED, type Privacy } from "./privacy.js";
import { MADE, type Row } from "./row.js";
import { Instant, textOrInstant, type Value } from "./values.js";

/** Objects below this depth are kept as JSON text. */
const MAX_FLATTENED_DEPTH = 64;
/** Blank values and objects count too. Past it, nothing more of the event is looked at. */
export const MAX_EVENT_KEYS = 20_000;

/** SDKs that spread a string into an object give `{"0":"a","1":"b"}`. */
function spreadString(json: EventJson, object: number): string | undefined {
  const first = object + 1;
  if (first === json.nexts[object] || !isStringKind(json.kindAt(first)) || !/^\d/.test(json.nameAt(first)))
    return undefined;
  const named = json.named(object);
  const start = named.has("0") ? 0 : 1;
  const tokens = Array.from(named, (_, index) => named.get(String(start + index)) ?? ABSENT);
  const chars = tokens.map((token) => (isStringKind(json.kindAt(token)) ? json.stringAt(token) : ""));
  return chars.length > 1 && chars.every((char) => char.length === 1) ? chars.join("") : undefined;
}

/** RudderStack visits keys in sorted order, and the last one wins. So does the last of a key that is repeated. */
function sortsLast(path: Path, other: Path): boolean {
  const [keys, others] = [path.keys, other.keys];
  const at = keys.findIndex((key, index) => key !== others[index]);
  if (at < 0) return keys.length === others.length;
  return at >= others.length || (keys[at] as string) > (others[at] as string);
}

function isSame(held: Value, value: Value): boolean {
  const isStandardTime = held instanceof Instant && held.sent === undefined;
  return isStandardTime && value instanceof Instant ? held.micros === value.micros : String(held) === String(value);
}

export class Flattener {
  keyCount = 0;
  /** Paths such as `properties.cart` whose values are kept whole. */
  private jsonPaths: ReadonlySet<string> | undefined;
  private treatments: Treatments | undefined;
  /** For each of the row's values but the standard ones: the token that it came from. */
  private readonly origins: number[] = [];

  constructor(
    private readonly row: Row,
    private readonly privacy: Privacy | undefined,
  ) {}

  start(jsonPaths: ReadonlySet<string> | undefined, treatments: Treatments | undefined): void {
    this.treatments = treatments;
    this.keyCount = 0;
    this.jsonPaths = jsonPaths;
  }

  /** Adds a value or, for an object, all that it holds. Of two parts of an event, the one added first wins a name. */
  add(token: number, naming: Naming, parent?: Path, depth = 0): void {
    const { json } = this.row;
    const kind = json.kindAt(token);
    if (kind === JSON_NULL || json.starts[token] === json.ends[token]) return;
    const path = pathAt(json, token, parent);
    const treatment = this.treatments?.get(token);
    if (treatment === "omit") return;
    if (treatment === "whole" || this.jsonPaths?.has(path.dotted)) {
      const isEmpty = json.isBlank(token) || (kind === JSON_OBJECT && json.nexts[token] === token + 1);
      if (!isEmpty) this.place(path, naming, token, json.jsonAt(token));
    } else if (kind < JSON_OBJECT) this.place(path, naming, token);
    else if (kind === JSON_OBJECT && depth < MAX_FLATTENED_DEPTH) this.addObject(path, naming, token, depth);
    else if (!json.isBlank(token)) this.place(path, naming, token);
  }

  /** Gives the column this value, whatever the event says. */
  force(field: Field, value: Value): void {
    this.set(this.row.has(field) ? field.index : this.row.push(field, MADE), ABSENT, value);
  }

  /** Adds what a batch's object holds and its event's object does not override. */
  addShared(event: Message, shared: number, own: number, naming: Naming, parent?: Path, depth = 0): void {
    const { json } = event;
    if (event.yieldsTo(shared, own)) this.add(shared, naming, parent, depth);
    else if (json.isObject(shared) && json.isObject(own)) {
      const [path, owns] = [pathAt(json, shared, parent), json.named(own)];
      for (const member of json.inside(shared)) {
        if (++this.keyCount > MAX_EVENT_KEYS) return;
        this.addShared(event, member, owns.get(json.nameAt(member)) ?? ABSENT, naming, path, depth + 1);
      }
    }
  }

  private addObject(path: Path, naming: Naming, object: number, depth: number): void {
    const { json } = this.row;
    const isTraits = depth < 2 && path.name === "traits" && (depth === 0 || path.part === "context");
    const text = isTraits ? spreadString(json, object) : undefined;
    if (text !== undefined) {
      this.place(path, naming, object, text);
      return;
    }
    const { nexts } = json;
    for (let member = object + 1; member < (nexts[object] as number); member = nexts[member] as number) {
      if (++this.keyCount > MAX_EVENT_KEYS) return;
      this.add(member, naming, path, depth + 1);
    }
  }

  /** `given` stands for the token's value. */
  private place(path: Path, naming: Naming, token: number, given?: string): void {
    const { row, privacy } = this;
    const text = privacy ? privacy.guardValue(row.json, token, path, naming.isPrefixed, given) : given;
    if (text === OMITTED) return;
    const field = path.field(naming);
    if (!row.has(field)) this.set(row.push(field, token), token, text);
    else if (!this.collide(path, naming, field, token, text)) this.place(path, naming.prefixed, token, given);
  }

  private set(index: number, token: number, text: Value | undefined): void {
    const { row, origins } = this;
    while (origins.length <= index) origins.push(ABSENT);
    origins[index] = token;
    row.tokens[index] = text === undefined ? token : MADE;
    if (text !== undefined) row.made[index] = text;
  }

  /** False where the value should try again, with its part's name in front. */
  private collide(path: Path, naming: Naming, field: Field, token: number, text: string | undefined): boolean {
    const { row } = this;
    const { json } = row;
    const { index } = field;
    if (row.tokens[index] === token && text === undefined) return true;
    const held = row.tokens[index] === ABSENT ? undefined : row.valueAt(index);
    const value = text ?? json.valueAt(token);
    if (held !== undefined && isSame(held, typeof value === "string" ? textOrInstant(value) : value)) return true;
    const holder = index < row.standardCount ? undefined : json.paths[this.origins[index] as number]?.memo;
    const isSamePart = holder?.part === path.part;
    if (!isSamePart && !naming.isPrefixed) return false;
    const wins = holder !== undefined && isSamePart && sortsLast(path, holder);
    const loser = (wins ? holder : path).dotted.slice(0, 200).toWellFormed();
    row.discard(field, String(wins ? held : value), "name_collision", `the column of ${loser} is taken by another key`);
    if (wins) this.set(index, token, text);
    return true;
  }
}
