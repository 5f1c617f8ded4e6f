/** Remembers the column of each path of keys, so that a name is converted once and not for every event. */
import type { Tape } from "../json/tape.js";
import { columnName, eventNames, type NameStyle, type Stem, shorten, stemOf } from "./names.js";

const TOP_LEVEL_FIELDS = [
  ...["batch", "writeKey", "fabdestHashed", "type", "event", "name", "category", "channel", "request_ip"],
  ...["messageId", "userId", "anonymousId", "recordId", "groupId", "previousId"],
  ...["receivedAt", "sentAt", "originalTimestamp", "timestamp"],
  ...["context", "integrations", "properties", "userProperties", "traits"],
] as const;

/** A number for each top-level field that is read. */
export const KEY = Object.fromEntries(TOP_LEVEL_FIELDS.map((name, index) => [name, index])) as Record<
  (typeof TOP_LEVEL_FIELDS)[number],
  number
>;

export const FIELD_TAGS = 1024;

/** A column's name, shared by all paths that lead to it. */
export class Field {
  private static count = 0;
  /** A quick guess at which field it is: only one in `FIELD_TAGS` has the same. */
  readonly tag: number = Field.count++ % FIELD_TAGS;
  /** The number of the last row that held it, and its place there. */
  rowNumber = 0;
  index = 0;

  constructor(readonly name: string) {}
}

/** A key of an event, under the keys that lead to it. */
export class Path {
  /** For a top-level field that is read: its `KEY`. */
  readonly key: number | undefined;
  /** The top-level field that it is in, such as `properties`. */
  readonly part: string;
  /** Its field under the first naming that was asked for, which for most keys is the only one, and under others. */
  private naming: Naming | undefined;
  private ownField: Field | undefined;
  private others: Map<Naming, Field> | undefined;
  /** Kept for its children: without the part's name, and with it. */
  private stems: [Stem | undefined, Stem | undefined] | undefined;
  private ownDotted: string | undefined;

  constructor(
    readonly name: string,
    readonly parent: Path | undefined,
  ) {
    this.key = !parent && Object.hasOwn(KEY, name) ? KEY[name as keyof typeof KEY] : undefined;
    this.part = parent?.part ?? name;
  }

  /** From the part's name on, each cut to what a name can show. */
  get keys(): string[] {
    const keys = this.parent?.keys ?? [];
    keys.push(shorten(this.name));
    return keys;
  }

  /** Such as `properties.cart`, cut short where it is very long. */
  get dotted(): string {
    this.ownDotted ??= shorten(this.parent ? `${this.parent.dotted}.${shorten(this.name)}` : this.name);
    return this.ownDotted;
  }

  field(naming: Naming): Field {
    return naming === this.naming ? (this.ownField as Field) : this.otherField(naming);
  }

  private otherField(naming: Naming): Field {
    const field = this.others?.get(naming) ?? naming.fieldOf(this.stem(naming.isPrefixed));
    if (this.naming) this.others = (this.others ?? new Map<Naming, Field>()).set(naming, field);
    else [this.naming, this.ownField] = [naming, field];
    return field;
  }

  stem(isPrefixed: boolean): Stem {
    const { parent } = this;
    if (!parent || !(parent.parent || isPrefixed)) return stemOf(this.name);
    const which = isPrefixed ? 1 : 0;
    parent.stems ??= [undefined, undefined];
    parent.stems[which] ??= parent.stem(isPrefixed);
    return stemOf(this.name, parent.stems[which]);
  }
}

/** The path of an object's member. It stays with the scanner's own path for that key. */
export function pathAt(tape: Tape<Path>, token: number, parent: Path | undefined): Path {
  const scanned = tape.paths[token] as Tape<Path>["paths"][number];
  scanned.memo ??= new Path(scanned.name ?? "", parent);
  return scanned.memo;
}

const STANDARD_COLUMNS = [
  ...["id", "received_at", "uuid_ts", "sent_at", "original_timestamp", "timestamp"],
  ...["anonymous_id", "user_id", "channel", "context_request_ip", "context_passed_ip", "context_ip"],
  ...["event", "event_text", "record_id", "name", "group_id", "previous_id"],
] as const;
/** Keys of the context that the stream's settings fill. */
const SETUP_KEYS = ["sourceId", "sourceType", "destinationId", "destinationType"] as const;
export type StandardFields = Record<(typeof STANDARD_COLUMNS)[number] | (typeof SETUP_KEYS)[number], Field>;

/** One way from keys to columns: a style, and whether the part's name starts the column's. */
export class Naming {
  readonly standard: StandardFields;
  /** The name that each has before any is renamed. */
  readonly standardSources: Map<Field, string> = new Map();
  /** The same style with the part's name in front: `properties_id` for `id`. */
  readonly prefixed: Naming;
  private readonly events = new Map<string, { table: string; event: string }>();

  constructor(
    private readonly names: Names,
    private readonly style: NameStyle,
    readonly isPrefixed: boolean,
  ) {
    this.prefixed = isPrefixed ? this : new Naming(names, style, true);
    const sources = new Map<string, string>([
      ...STANDARD_COLUMNS.map((name) => [name, name] as const),
      ...SETUP_KEYS.map((key) => [key, columnName(stemOf(key, stemOf("context")), style)] as const),
    ]);
    const taken = new Set(sources.values());
    const fields = [...sources].map(([key, source]) => {
      // Two standard columns cannot yield to each other.
      const field = names.field(taken.has(names.newName(source)) ? source : names.newName(source));
      taken.add(field.name);
      this.standardSources.set(field, source);
      return [key, field];
    });
    this.standard = Object.fromEntries(fields) as StandardFields;
  }

  fieldOf(stem: Stem): Field {
    return this.names.field(this.names.newName(columnName(stem, this.style)));
  }

  event(text: string): { table: string; event: string } {
    const known = this.events.get(text);
    if (known) return known;
    const names = eventNames(text, this.style);
    this.names.weight += 1 + (text.length >> 6);
    this.events.set(text, names);
    return names;
  }
}

const MAX_WEIGHT = 50_000;

/** The names of one scanner's paths. */
export class Names {
  /** About how many it has had to work out. */
  weight = 0;
  private readonly fields = new Map<string, Field>();
  private readonly namings: Naming[] = [];

  constructor(readonly newName: (column: string) => string = (column) => column) {}

  get isFull(): boolean {
    return this.weight > MAX_WEIGHT;
  }

  naming(blendo: boolean, escapesReserved: boolean): Naming {
    const index = (blendo ? 2 : 0) + (escapesReserved ? 0 : 1);
    this.namings[index] ??= new Naming(this, { blendo, escapesReserved }, false);
    return this.namings[index];
  }

  field(name: string): Field {
    this.weight++;
    const field = this.fields.get(name) ?? new Field(name);
    this.fields.set(name, field);
    return field;
  }
}
