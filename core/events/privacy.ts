/** Applies a stream's column rules to an event's values, before a row, a discard or a payload can have them. */
import { isStringKind, JSON_ARRAY, JSON_NULL, JSON_OBJECT, JSON_TRUE } from "../json/tape.js";
import { type Hasher, isHash } from "../privacy/hash.js";
import { maskedAddresses } from "./addresses.js";
import { EventColumnRules, type EventRuleSettings, type RuleAction, snakeName } from "./column-rules.js";
import { ABSENT, type EventJson, objectJson } from "./json.js";
import type { Message } from "./message.js";
import { type Field, KEY, type Naming, type Path, pathAt } from "./paths.js";
import { MADE, type Row } from "./row.js";

export const OMITTED: unique symbol = Symbol("omitted");
/** In place of what cannot be taken apart by key, and so might hold anything. */
export const WITHHELD = "(withheld by the stream's column rules)";

/** A rejected event's payload says so, so that loading it does not hash its values again. */
export const hasHashes = (event: Message): boolean => event.json.kindAt(event.get(KEY.fabdestHashed)) === JSON_TRUE;

export class Privacy {
  readonly rules: EventColumnRules;
  private keepsHashes = false;
  private readonly standardActions = new WeakMap<Naming, Map<Field, RuleAction>>();

  /** There is a hasher where anything is to be hashed. */
  constructor(
    private readonly settings: EventRuleSettings,
    readonly hasher: Hasher | undefined,
  ) {
    this.rules = new EventColumnRules(settings);
  }

  /** Whether any value can be changed or left out. */
  get guardsValues(): boolean {
    const { omit, hash, maskIp } = this.settings;
    return maskIp || omit.length + hash.length > 0;
  }

  start(event: Message): void {
    this.keepsHashes = hasHashes(event);
  }

  /** What takes the text's place, or undefined where it stays. */
  guardText(action: RuleAction, text: string): string | undefined | typeof OMITTED {
    if (action === "omit") return OMITTED;
    if (action === "hash") return this.keepsHashes && isHash(text) ? text : (this.hasher as Hasher).of(text);
    return action === "mask" ? maskedAddresses(text) : undefined;
  }

  /** The row has only its standard columns so far. */
  guardStandard(row: Row, naming: Naming): void {
    const actions = this.actionsOf(naming);
    for (const [field, action] of actions) {
      if (!row.has(field) || row.tokens[field.index] === ABSENT) continue;
      const text = this.guardText(action, String(row.valueAt(field.index)));
      if (text !== undefined) row.tokens[field.index] = text === OMITTED ? ABSENT : MADE;
      if (typeof text === "string") row.made[field.index] = text;
    }
    if (row.discards.length === 0) return;
    const byName = new Map([...actions].map(([{ name }, action]) => [name, action]));
    row.discards = row.discards.flatMap((discard) => {
      const guarded = this.guardText(byName.get(discard.column) ?? "keep", discard.value);
      if (guarded === OMITTED) return [];
      return { ...discard, value: guarded ?? (/^[[{]/.test(discard.value) ? WITHHELD : discard.value) };
    });
  }

  /** As `guardText`, for a value that gets a column. `text` stands for it already, as its JSON or a joined string. */
  guardValue(
    json: EventJson,
    token: number,
    path: Path,
    isPrefixed: boolean,
    text?: string,
  ): string | undefined | typeof OMITTED {
    const action = this.rules.ofPath(path, isPrefixed);
    const isContainer = json.kindAt(token) >= JSON_OBJECT;
    if (action === "omit") return OMITTED;
    if (action === "hash")
      return this.guardText(action, isContainer ? (text ?? json.jsonAt(token)) : String(json.valueAt(token)));
    const isJson = text === undefined ? isContainer : !isContainer || /^[[{]/.test(text);
    if (isJson) return this.guardedJson(json, token, path, isPrefixed, true);
    const mayBeAddress = action === "mask" && isStringKind(json.kindAt(token));
    return (mayBeAddress ? maskedAddresses(json.stringAt(token)) : undefined) ?? text;
  }

  /** A value's JSON, or undefined where it is omitted. In JSON that is kept whole, a rule also names a key by itself. */
  guardedJson(
    json: EventJson,
    token: number,
    path: Path,
    isPrefixed: boolean,
    isWhole: boolean,
    isKey = false,
  ): string | undefined {
    const own = this.rules.ofPath(path, isPrefixed);
    const byKey = isKey && own !== "omit" ? this.rules.ofColumn(snakeName(path.name)) : "keep";
    const action = byKey === "omit" || byKey === "hash" ? byKey : own;
    const kind = json.kindAt(token);
    if (action === "omit") return undefined;
    if (kind === JSON_OBJECT && (action !== "hash" || !isWhole)) {
      const members = json.inside(token).map((member): [string, string | undefined] => {
        const child = pathAt(json, member, path);
        return [child.name, this.guardedJson(json, member, child, isPrefixed, isWhole, isWhole)];
      });
      return objectJson(members);
    }
    if (kind === JSON_ARRAY && action !== "hash") {
      return `[${json
        .inside(token)
        .map((element) => this.guardedJson(json, element, path, isPrefixed, true))
        .join()}]`;
    }
    const isGuarded = action === "hash" ? kind !== JSON_NULL && !json.isBlank(token) : isStringKind(kind);
    const text = isGuarded ? this.guardText(action, String(json.valueAt(token))) : undefined;
    return typeof text === "string" ? JSON.stringify(text) : json.jsonAt(token);
  }

  private actionsOf(naming: Naming): Map<Field, RuleAction> {
    const known = this.standardActions.get(naming);
    if (known) return known;
    const all = [...naming.standardSources].map(([field, name]) => [field, this.rules.ofStandard(name)] as const);
    const actions = new Map(all.filter(([, action]) => action !== "keep"));
    this.standardActions.set(naming, actions);
    return actions;
  }
}
