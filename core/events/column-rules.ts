/** Which of a stream's `omit`, `hash`, `rename` and `maskIp` a column or a key of an event is under. */
import type { ColumnRuleSettings } from "../manifest/privacy.js";
import { ColumnRules, isPattern } from "../privacy/column-rules.js";
import { columnName, type NameStyle, stemOf } from "./names.js";
import type { Path } from "./paths.js";

export type EventRuleSettings = ColumnRuleSettings & { maskIp: boolean };

/** From the mildest to the strictest. */
const ACTIONS = ["keep", "mask", "hash", "omit"] as const;
export type RuleAction = (typeof ACTIONS)[number];

const strictest = (actions: RuleAction[]): RuleAction =>
  ACTIONS.findLast((action) => actions.includes(action)) ?? "keep";

/** Loads go by these, so no rule touches them. */
const FIXED = new Set(["received_at", "uuid_ts", "timestamp", "sent_at", "original_timestamp", "event", "event_text"]);
/** Repeats and erasure go by these. */
const IDS = new Set(["id", "user_id", "anonymous_id", "previous_id"]);
/** Top-level fields that are instructions, and make no column. */
const INSTRUCTIONS = new Set(["type", "integrations", "fabdest_hashed"]);
/** Names under which the same value is stored. */
const SAME_VALUE = new Map([
  ["context_ip", ["context_request_ip", "context_passed_ip"]],
  ["context_request_ip", ["context_ip"]],
  ["context_passed_ip", ["context_ip"]],
  ["request_ip", ["context_request_ip", "context_ip"]],
]);
const VERSION = /(?<!con)version|build(?!ing|er)/;
const ADDRESS = /(?:^|_)ip(?:s|v[46])?(?:_|$)|addr/;
/** In such a column `5.6.0.1` is a version, and no IP address. */
const holdsVersion = (column: string): boolean => VERSION.test(column) && !ADDRESS.test(column);
const SNAKE: NameStyle = { blendo: false, escapesReserved: true };
/** An event chooses its own style, which must not take it out from under a rule. */
const STYLES: NameStyle[] = [SNAKE, { blendo: false, escapesReserved: false }, { blendo: true, escapesReserved: true }];

export const snakeName = (key: string): string => columnName(stemOf(key), SNAKE);

/** What is wrong with a rule that names a column which it cannot have. Patterns pass over those. */
export function eventRuleProblem({ omit, hash, rename }: ColumnRuleSettings): string | undefined {
  const among = (names: string[], ...sets: Set<string>[]): string | undefined =>
    names.find((name) => !isPattern(name) && sets.some((set) => set.has(snakeName(name))));
  const kept = among(omit, FIXED, new Set(["id"])) ?? among(hash, FIXED);
  if (kept) return `Events cannot be loaded without their ${kept} as it is`;
  const named = among(Object.entries(rename).flat(), FIXED, IDS);
  return named && `No column of events can be renamed from or to ${named}`;
}

export class EventColumnRules {
  private readonly rules: ColumnRules;
  /** Without the part's name in front, and with it. */
  private readonly byPath = [new WeakMap<Path, RuleAction>(), new WeakMap<Path, RuleAction>()] as const;

  constructor(private readonly settings: EventRuleSettings) {
    this.rules = new ColumnRules(settings);
  }

  /** In lower snake case, as every column of events is. */
  newName(column: string): string {
    const { name } = this.rules.ruleFor(column);
    if (name === column || FIXED.has(column) || IDS.has(column)) return column;
    return columnName(stemOf(name), { blendo: false, escapesReserved: false });
  }

  ofColumn(column: string): RuleAction {
    const actions = [column, ...(SAME_VALUE.get(column) ?? [])].map((name) => this.rules.ruleFor(name).action);
    return strictest([...actions, this.settings.maskIp && !holdsVersion(column) ? "mask" : "keep"]);
  }

  ofStandard(column: string): RuleAction {
    if (column === "id") return this.rules.ruleFor(column).action === "hash" ? "hash" : "keep";
    return FIXED.has(column) ? "keep" : this.ofColumn(column);
  }

  /** A key is under the rule of each column that it could have, and of each object that it is in. */
  ofPath(path: Path, isPrefixed: boolean): RuleAction {
    const known = this.byPath[isPrefixed ? 1 : 0];
    const action = known.get(path) ?? this.workOut(path, isPrefixed);
    known.set(path, action);
    return action;
  }

  private workOut(path: Path, isPrefixed: boolean): RuleAction {
    if (!path.parent) {
      const name = snakeName(path.name);
      return INSTRUCTIONS.has(name) ? "keep" : this.ofStandard(name === "message_id" ? "id" : name);
    }
    if (path.part === "integrations") return "keep";
    const stems = [...(path.part === "context" ? [] : [false]), ...(isPrefixed ? [true] : [])].map((each) =>
      path.stem(each),
    );
    const names = stems.flatMap((stem) => STYLES.map((style) => columnName(stem, style)));
    // SDKs copy a user's traits into the context.
    const traits = names.flatMap((name) => /^context_traits_(.+)/.exec(name)?.[1] ?? []);
    const inherited = this.ofPath(path.parent, isPrefixed);
    return strictest([
      ...[...names, ...traits].map((name) => this.ofColumn(name)),
      inherited === "mask" ? "keep" : inherited,
    ]);
  }
}
