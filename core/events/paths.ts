/** Remembers the column of each path of keys, so that a name is converted once and not for every event. */
import { columnName, eventNames, type NameStyle, type Stem, shorten, stemOf } from "./names.js";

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

export class Path {
  private children: Map<string, Path> | undefined;
  private ownField: Field | undefined;
  private ownDotted: string | undefined;
  private childrenStem: Stem | undefined;
  /** What came first in this object the last time, and what came after this key. It saves most look-ups. */
  private firstChild: Path | undefined;
  private follower: Path | undefined;

  constructor(
    private readonly names: NameCache,
    /** The part of the event, such as `properties`. */
    readonly part: string,
    /** Whether the part's name starts the column's. */
    private readonly isPrefixed: boolean,
    private readonly parent?: Path,
    readonly key: string = part,
  ) {}

  /** As `child`, for the key that comes after that of `previous`. */
  childAfter(previous: Path | undefined, key: string): Path {
    const expected = previous ? previous.follower : this.firstChild;
    if (expected?.key === key) return expected;
    const child = this.child(key);
    if (previous) previous.follower = child;
    else this.firstChild = child;
    return child;
  }

  private child(key: string): Path {
    let child = this.children?.get(key);
    if (child) return child;
    child = new Path(this.names, this.part, this.isPrefixed, this, key);
    this.children ??= new Map();
    this.children.set(key, child);
    this.names.count(key);
    return child;
  }

  /** From the part's name on, each cut to what a name can show. */
  get keys(): string[] {
    const keys = this.parent?.keys ?? [];
    keys.push(shorten(this.key));
    return keys;
  }

  /** Such as `properties.cart`, cut short where it is very long. */
  get dotted(): string {
    this.ownDotted ??= shorten(this.parent ? `${this.parent.dotted}.${shorten(this.key)}` : this.key);
    return this.ownDotted;
  }

  get field(): Field {
    this.ownField ??= this.names.fieldOf(this.stem());
    return this.ownField;
  }

  private stem(): Stem {
    const { parent } = this;
    if (!parent || !(parent.parent || this.isPrefixed)) return stemOf(this.key);
    parent.childrenStem ??= parent.stem();
    return stemOf(this.key, parent.childrenStem);
  }

  /** The same keys with the part's name in front: `properties_id` for `id`. */
  get prefixed(): Path {
    return this.parent ? this.parent.prefixed.child(this.key) : this.names.root(this.part, true);
  }
}

/** Keys that never repeat, such as order numbers, must not fill the memory. */
const MAX_WEIGHT = 50_000;

const STANDARD_COLUMNS = [
  ...["id", "received_at", "uuid_ts", "sent_at", "original_timestamp", "timestamp"],
  ...["anonymous_id", "user_id", "channel", "context_request_ip", "context_passed_ip", "context_ip"],
  ...["event", "event_text", "record_id", "name", "group_id", "previous_id"],
] as const;
/** Keys of the context that the stream's settings fill. */
const SETUP_KEYS = ["sourceId", "sourceType", "destinationId", "destinationType"] as const;
export type StandardFields = Record<(typeof STANDARD_COLUMNS)[number] | (typeof SETUP_KEYS)[number], Field>;

export class NameCache {
  readonly standard: StandardFields;
  private readonly roots = [new Map<string, Path>(), new Map<string, Path>()] as const;
  private readonly fields = new Map<string, Field>();
  private readonly events = new Map<string, { table: string; event: string }>();
  private weight = 0;

  constructor(readonly style: NameStyle) {
    this.standard = Object.fromEntries([
      ...STANDARD_COLUMNS.map((name) => [name, this.field(name)]),
      ...SETUP_KEYS.map((key) => [key, this.fieldOf(stemOf(key, stemOf("context")))]),
    ]) as StandardFields;
  }

  get isFull(): boolean {
    return this.weight > MAX_WEIGHT;
  }

  count(key: string): void {
    this.weight += 1 + (key.length >> 6);
  }

  root(part: string, isPrefixed: boolean): Path {
    const roots = this.roots[isPrefixed ? 1 : 0];
    return roots.get(part) ?? remember(roots, part, new Path(this, part, isPrefixed));
  }

  private field(name: string): Field {
    return this.fields.get(name) ?? remember(this.fields, name, new Field(name));
  }

  fieldOf(stem: Stem): Field {
    return this.field(columnName(stem, this.style));
  }

  event(text: string): { table: string; event: string } {
    const known = this.events.get(text);
    if (known) return known;
    this.count(text);
    return remember(this.events, text, eventNames(text, this.style));
  }
}

function remember<T>(cache: Map<string, T>, key: string, value: T): T {
  cache.set(key, value);
  return value;
}
