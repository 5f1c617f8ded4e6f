/** Turns an event into rows, by RudderStack's rules. Preview and load both use it. */
import { isNumberKind, isStringKind, JSON_ARRAY, JSON_ESCAPED, JSON_TRUE } from "../json/tape.js";
import type { EventStreamSettings } from "../manifest/events.js";
import { PlanCheck } from "../plan/check.js";
import type { Violation } from "../plan/violations.js";
import { isFromBot } from "./bots.js";
import { isFiltered } from "./consent.js";
import type { Arrival } from "./envelope.js";
import { Flattener, MAX_EVENT_KEYS } from "./flatten.js";
import { ABSENT } from "./json.js";
import { EVENT_TYPES, type EventType, type Message, Rejection } from "./message.js";
import { KEY, type Naming } from "./paths.js";
import type { Privacy } from "./privacy.js";
import { Row } from "./row.js";
import { addStandardColumns } from "./standard-columns.js";

export type TransformSettings = Pick<
  EventStreamSettings,
  "skipTracksTable" | "skipUsersTable" | "jsonPaths" | "consent" | "sources" | "plan"
> & { destinationId: string };

/** How a row meets one with the same `id`: an event never changes, a record is replaced, and a user is updated. */
export type RowKind = "event" | "record" | "user";

/** The row is valid only during the call. */
export type RowSink = (table: string, kind: RowKind, row: Row) => void;

export type Outcome = "stored" | "filtered" | Rejection;

export const NO_IDENTITY = "The event has neither a userId nor an anonymousId.";
export const EXTRACT_NOT_ALLOWED = "The source may not send extract events: its setting extract is off.";

const MAX_EVENT_COLUMNS = 1600;
const MAX_ID_LENGTH = 8000;
const ID_KEYS = [KEY.messageId, KEY.userId, KEY.recordId];
const OPTIONS = ["MICROSOFT_FABRIC", "options"];

interface TypeRule {
  /** Undefined where it is named after the event. */
  table: string | undefined;
  /** The parts whose keys name columns as they are. Where two have the same key, the first wins. */
  plain: number[];
  /** The parts that RudderStack leaves out for this type. Their columns start with the part's name. */
  prefixed: number[];
}

const { properties, userProperties, traits, category } = KEY;
const TYPE_RULES = new Map<EventType, TypeRule>([
  ["track", { table: undefined, plain: [userProperties, properties], prefixed: [traits] }],
  ["identify", { table: "identifies", plain: [traits, userProperties], prefixed: [properties] }],
  ["page", { table: "pages", plain: [properties], prefixed: [category, traits, userProperties] }],
  ["screen", { table: "screens", plain: [properties], prefixed: [category, traits, userProperties] }],
  ["group", { table: "groups", plain: [traits], prefixed: [properties] }],
  ["alias", { table: "aliases", plain: [traits], prefixed: [properties] }],
  ["extract", { table: undefined, plain: [properties], prefixed: [] }],
]);

/** What an event sets for itself. */
interface EventOptions {
  useBlendoCasing: boolean;
  skipReservedKeywordsEscaping: boolean;
  skipTracksTable: boolean;
  skipUsersTable: boolean;
  jsonPaths: string[];
}

function optionsOf(event: Message): EventOptions | undefined {
  const { json } = event;
  if (!json.isObject(event.find(KEY.integrations, OPTIONS))) return undefined;
  const option = (name: string): number => event.find(KEY.integrations, [...OPTIONS, name]);
  const isOn = (name: string): boolean => json.kindAt(option(name)) === JSON_TRUE;
  const paths = json.kindAt(option("jsonPaths")) === JSON_ARRAY ? json.inside(option("jsonPaths")) : [];
  return {
    useBlendoCasing: isOn("useBlendoCasing"),
    skipReservedKeywordsEscaping: isOn("skipReservedKeywordsEscaping"),
    skipTracksTable: isOn("skipTracksTable"),
    skipUsersTable: isOn("skipUsersTable"),
    jsonPaths: paths.filter((path) => isStringKind(json.kindAt(path))).map((path) => json.stringAt(path)),
  };
}

/** The paths that apply to a type, without the type in front. A short path is one of a track's properties. */
function jsonPathsFor(type: EventType, paths: string[]): ReadonlySet<string> | undefined {
  const own = paths.flatMap((path) => {
    const [first = "", ...rest] = path.trim().split(".");
    const full = first === type && rest.length > 1 ? [rest.join(".")] : [];
    return type === "track" ? [...full, `properties.${path.trim()}`] : full;
  });
  return own.length > 0 ? new Set(own) : undefined;
}

function nameOf(event: Message): string {
  const token = event.get(KEY.event);
  return event.json.isBlank(token) ? "" : event.json.repeatedTextAt(token);
}

function idProblem({ json }: Message, token: number): string | undefined {
  const kind = json.kindAt(token);
  const needsLook = kind === JSON_ESCAPED || json.byteLengthAt(token) > MAX_ID_LENGTH;
  if (!needsLook || !(isStringKind(kind) || isNumberKind(kind))) return undefined;
  const id = json.textAt(token);
  if (id.length > MAX_ID_LENGTH) return `An id is longer than ${MAX_ID_LENGTH} characters.`;
  return id.isWellFormed() ? undefined : "An id holds half of a surrogate pair.";
}

function problemOf(event: Message, type: EventType, arrival: Arrival): string | undefined {
  const { json } = event;
  if (type === "extract" && !arrival.source.mayExtract) return EXTRACT_NOT_ALLOWED;
  const context = event.get(KEY.context);
  if (!json.isObject(context) && !json.isBlank(context)) return "The event's context is not an object.";
  for (const key of ID_KEYS) {
    const problem = idProblem(event, event.get(key));
    if (problem) return problem;
  }
  if (type !== "extract") return event.hasIdentity ? undefined : NO_IDENTITY;
  if (!json.isId(event.get(KEY.recordId))) return "The extract event has no recordId.";
  return nameOf(event).trim() === "" ? "The extract event has no name." : undefined;
}

export class Transform {
  private readonly row = new Row();
  private readonly flattener: Flattener;
  private readonly privacy: Privacy | undefined;
  private readonly plan: PlanCheck | undefined;
  private readonly jsonPaths: Map<EventType, ReadonlySet<string> | undefined> | undefined;

  constructor(
    private readonly settings: TransformSettings,
    private readonly sink: RowSink,
    onViolation: (violation: Violation) => void = () => {},
    privacy?: Privacy,
  ) {
    this.privacy = privacy?.guardsValues ? privacy : undefined;
    this.flattener = new Flattener(this.row, this.privacy);
    this.plan = settings.plan && new PlanCheck(settings.plan, onViolation);
    if (settings.jsonPaths.length === 0) return;
    this.jsonPaths = new Map(EVENT_TYPES.map((type) => [type, jsonPathsFor(type, settings.jsonPaths)]));
  }

  /** Gives the sink each of the event's rows, or none. */
  apply(event: Message | Rejection, arrival: Arrival): Outcome {
    const { row, flattener, settings } = this;
    if (event instanceof Rejection) return event;
    if (!event.json.isObject(event.token)) return new Rejection("The event is not a JSON object.");
    if (isFiltered(event, settings.consent, arrival.source.name)) return "filtered";
    const { type, json } = event;
    if (type instanceof Rejection) return type;
    const rule = TYPE_RULES.get(type);
    if (!rule) return "filtered";
    const problem = problemOf(event, type, arrival);
    if (problem) return new Rejection(problem);
    const bots = settings.sources[arrival.source.name]?.bots ?? "keep";
    const isBot = bots !== "keep" && isFromBot(event);
    if (isBot && bots === "drop") return "filtered";
    const treatments = this.plan?.check(event, type, nameOf(event));
    if (treatments === "filtered" || treatments instanceof Rejection) return treatments;

    const options = optionsOf(event);
    const naming = event.names.naming(options?.useBlendoCasing === true, !options?.skipReservedKeywordsEscaping);
    row.start(json, json.starts[event.token] as number, json.ends[event.token] as number);
    addStandardColumns(row, naming.standard, event, type, arrival, settings.destinationId);
    const table = rule.table ?? this.addName(event, type, naming);
    const addsEvent = type === "screen" && !this.isScreenName(event, naming);
    this.privacy?.start(event);
    this.privacy?.guardStandard(row, naming);
    flattener.start(
      options ? jsonPathsFor(type, [...settings.jsonPaths, ...options.jsonPaths]) : this.jsonPaths?.get(type),
      treatments,
    );
    const [context, sharedContext] = [event.get(KEY.context), event.shared(KEY.context)];
    if (sharedContext !== ABSENT) flattener.addShared(event, sharedContext, context, naming.prefixed);
    flattener.add(context, naming.prefixed);
    if (isBot) flattener.force(event.names.field("context_is_bot"), true);
    row.sharedCount = row.count;
    const sharedDiscards = row.discards.length;
    for (const part of rule.plain) flattener.add(event.get(part), naming);
    for (const part of rule.prefixed) flattener.add(event.get(part), naming.prefixed);
    if (addsEvent) flattener.add(event.get(KEY.event), naming.prefixed);

    if (flattener.keyCount > MAX_EVENT_KEYS) return new Rejection(`The event has more than ${MAX_EVENT_KEYS} keys.`);
    if (row.count > MAX_EVENT_COLUMNS && json.textAt(event.get(KEY.channel)) !== "sources") {
      return new Rejection(`The event has ${row.count} columns, and the limit is ${MAX_EVENT_COLUMNS}.`);
    }
    this.sink(table, type === "extract" ? "record" : "event", row);
    if (type === "track" && !settings.skipTracksTable && !options?.skipTracksTable) {
      row.count = row.sharedCount;
      if (row.discards.length > 0) row.discards = row.discards.slice(0, sharedDiscards);
      this.sink("tracks", "event", row);
    } else if (type === "identify" && !settings.skipUsersTable && !options?.skipUsersTable) {
      const { index } = naming.standard.user_id;
      if (!json.isId(event.get(KEY.userId)) || row.tokens[index] === ABSENT) return "stored";
      row.takeAsId(index);
      this.sink("users", "user", row);
    }
    return "stored";
  }

  /** Gives the table that is named after the event. */
  private addName(event: Message, type: EventType, naming: Naming): string {
    const { row } = this;
    const fields = naming.standard;
    const text = nameOf(event);
    const names = naming.event(text);
    // Only a record has an `event` without its text.
    const token = event.get(KEY.event);
    if (type === "track" && isStringKind(event.json.kindAt(token))) row.standard(fields.event_text, token);
    else row.standardValue(fields.event_text, type === "track" ? text : undefined);
    row.standardValue(fields.event, type === "track" ? names.event : text);
    if (type === "track") row.standard(fields.record_id, event.get(KEY.recordId));
    return names.table;
  }

  /** Mobile SDKs repeat a screen's name in its `event`. */
  private isScreenName(event: Message, { standard }: Naming): boolean {
    const { index } = standard.name;
    return this.row.tokens[index] !== ABSENT && this.row.valueAt(index) === event.json.valueAt(event.get(KEY.event));
  }
}
