/** One event of a scanned record. A single message is pointed at each event in turn, so that none is allocated. */
import { excerpt } from "../errors.js";
import { JSON_NULL } from "../json/tape.js";
import { ABSENT, type EventJson, objectJson } from "./json.js";
import { KEY, type Names, type Path, pathAt } from "./paths.js";

export const SDK_TYPES = ["track", "identify", "page", "screen", "group", "alias"] as const;
export const EVENT_TYPES = [...SDK_TYPES, "extract", "merge"] as const;
export type EventType = (typeof EVENT_TYPES)[number];

const TYPES = new Map<string, EventType>(EVENT_TYPES.map((type) => [type, type]));

/** An event that can make no rows. It is kept, with this message as its reason. */
export class Rejection {
  constructor(readonly reason: string) {}
}

/** Gives a value's JSON, or undefined to leave it out. */
type Writer = (token: number, path: Path) => string | undefined;

export class Message {
  /** The event itself, which need not be an object. */
  token: number = ABSENT;
  /** What its request's path named, which overrides its own `type`. */
  private givenType: string | undefined;
  /** The body that holds it, where that is a batch. */
  private batch: Message | undefined;
  private readonly tokens = new Int32Array(Object.keys(KEY).length);

  constructor(
    readonly json: EventJson,
    readonly names: Names,
  ) {}

  point(token: number, batch?: Message, givenType?: string): void {
    const { json, tokens } = this;
    const { nexts } = json;
    this.token = token;
    this.batch = batch;
    this.givenType = givenType;
    for (let key = 0; key < tokens.length; key++) tokens[key] = ABSENT;
    if (!json.isObject(token)) return;
    for (let member = token + 1; member < (nexts[token] as number); member = nexts[member] as number) {
      const { key } = pathAt(json, member, undefined);
      if (key !== undefined) tokens[key] = member;
    }
    if (batch && json.kindAt(this.get(KEY.sentAt)) === JSON_NULL) tokens[KEY.sentAt] = batch.get(KEY.sentAt);
  }

  /** The token of a top-level field, by its `KEY`. */
  get(key: number): number {
    return this.tokens[key] as number;
  }

  /** The batch's own `context` or `integrations`, which apply to its events. */
  shared(key: number): number {
    const token = this.batch ? this.batch.get(key) : ABSENT;
    return this.json.isObject(token) ? token : ABSENT;
  }

  /** A value within `context` or `integrations`: the event's own, or else its batch's. */
  find(key: number, keys: readonly string[]): number {
    const own = this.json.follow(this.get(key), keys);
    return this.batch && this.json.kindAt(own) === JSON_NULL ? this.json.follow(this.shared(key), keys) : own;
  }

  /** Whether a value of the batch applies as it is, where the event has this one in its place. */
  yieldsTo(shared: number, own: number): boolean {
    return this.json.isObject(shared) ? this.json.isBlank(own) : this.json.kindAt(own) === JSON_NULL;
  }

  get type(): EventType | Rejection {
    const token = this.get(KEY.type);
    const sent = this.givenType ?? this.json.repeatedTextAt(token);
    const type = TYPES.get(sent) ?? TYPES.get(sent.toLowerCase());
    if (type) return type;
    if (token === ABSENT) return new Rejection("The event has no type.");
    return new Rejection(`The type ${excerpt(this.json.textAt(token))} is unknown.`);
  }

  get hasIdentity(): boolean {
    return this.json.isId(this.get(KEY.anonymousId)) || this.json.isId(this.get(KEY.userId));
  }

  /** The JSON of each top-level field, with what the request adds, so that the event can stand alone. */
  fields(write: Writer = (token) => this.json.jsonAt(token)): Map<string, string | undefined> {
    const { json } = this;
    const fieldAt = (token: number): string | undefined => write(token, pathAt(json, token, undefined));
    const fields = new Map([...json.named(this.token)].map(([name, token]) => [name, fieldAt(token)]));
    if (this.givenType) fields.set("type", JSON.stringify(this.givenType));
    for (const name of ["context", "integrations"] as const) {
      const shared = this.shared(KEY[name]);
      if (shared !== ABSENT) fields.set(name, this.mergedJson(shared, this.get(KEY[name]), undefined, write));
    }
    if (this.get(KEY.sentAt) !== ABSENT) fields.set("sentAt", fieldAt(this.get(KEY.sentAt)));
    return fields;
  }

  private mergedJson(shared: number, own: number, parent: Path | undefined, write: Writer): string | undefined {
    const { json } = this;
    const token = shared !== ABSENT && this.yieldsTo(shared, own) ? shared : own;
    const path = pathAt(json, token, parent);
    if (!json.isObject(shared) || !json.isObject(own)) return write(token, path);
    const [shareds, owns] = [json.named(shared), json.named(own)];
    const names = [...new Set([...shareds.keys(), ...owns.keys()])];
    return objectJson(
      names.map((name) => [name, this.mergedJson(shareds.get(name) ?? ABSENT, owns.get(name) ?? ABSENT, path, write)]),
    );
  }
}
