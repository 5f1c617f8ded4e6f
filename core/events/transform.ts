/** Turns an event into rows, by RudderStack's rules. Preview and load both use it. */
import type { EventStreamSettings } from "../manifest/events.js";
import { isFiltered } from "./consent.js";
import {
  type Arrival,
  correctedTime,
  EVENT_TYPES,
  type EventType,
  EXTRACT_NOT_ALLOWED,
  hasIdentity,
  isId,
  messageIdOf,
  NO_IDENTITY,
  Rejection,
  readEventTime,
  receivedTime,
  typeOf,
} from "./envelope.js";
import { type Field, NameCache, type StandardFields } from "./paths.js";
import { MAX_EVENT_KEYS, Row } from "./row.js";
import { type Instant, isBlank, isNumber, isObject, type JsonObject, jsonText, type Value } from "./values.js";

export type TransformSettings = Pick<
  EventStreamSettings,
  "skipTracksTable" | "skipUsersTable" | "jsonPaths" | "consent"
> & { destinationId: string };

/** How a row meets one with the same `id`: an event never changes, a record is replaced, and a user is updated. */
export type RowKind = "event" | "record" | "user";

/** The row is valid only during the call. */
export type RowSink = (table: string, kind: RowKind, row: Row) => void;

export type Outcome = "stored" | "filtered" | Rejection;

const MAX_EVENT_COLUMNS = 1600;
const MAX_ID_LENGTH = 8000;
const NO_OPTIONS: JsonObject = {};

interface Layout {
  table: string;
  /** The parts whose keys name columns as they are. Where two have the same key, the first wins. */
  plain: string[];
  /** The parts that RudderStack leaves out for this type. Their columns start with the part's name. */
  prefixed: string[];
  /** The type's own standard column, and the event's field that fills it. */
  own?: [column: keyof StandardFields, key: string];
}

const PAGE_PARTS = { plain: ["properties"], prefixed: ["category", "traits", "userProperties"] };
const LAYOUTS: Record<Exclude<EventType, "merge">, Layout> = {
  track: { table: "tracks", plain: ["userProperties", "properties"], prefixed: ["traits"] },
  identify: { table: "identifies", plain: ["traits", "userProperties"], prefixed: ["properties"] },
  page: { table: "pages", ...PAGE_PARTS },
  screen: { table: "screens", ...PAGE_PARTS },
  group: { table: "groups", plain: ["traits"], prefixed: ["properties"], own: ["group_id", "groupId"] },
  alias: { table: "aliases", plain: ["traits"], prefixed: ["properties"], own: ["previous_id", "previousId"] },
  extract: { table: "", plain: ["properties"], prefixed: [] },
};

function optionsOf({ integrations }: JsonObject): JsonObject {
  const own = isObject(integrations) ? integrations.MICROSOFT_FABRIC : undefined;
  return isObject(own) && isObject(own.options) ? own.options : NO_OPTIONS;
}

/** The paths that apply to a type, without the type in front. A short path is one of a track's properties. */
function jsonPathsFor(type: EventType, paths: unknown[]): ReadonlySet<string> | undefined {
  const own = paths.flatMap((path) => {
    if (typeof path !== "string") return [];
    const [first = "", ...rest] = path.trim().split(".");
    const full = first === type && rest.length > 1 ? [rest.join(".")] : [];
    return type === "track" ? [...full, `properties.${path.trim()}`] : full;
  });
  return own.length > 0 ? new Set(own) : undefined;
}

function nameOf({ event }: JsonObject): string {
  return typeof event === "string" ? event : isBlank(event) ? "" : jsonText(event);
}

function timeIn(row: Row, field: Field, value: unknown): Instant | undefined {
  if (isBlank(value)) return undefined;
  const instant = readEventTime(value);
  if (instant) return instant;
  row.discard(field, typeof value === "string" ? value : jsonText(value), "unfit_value", "not a time, or ambiguous");
  return undefined;
}

function isLong(id: unknown): boolean {
  return (typeof id === "string" || isNumber(id)) && String(id).length > MAX_ID_LENGTH;
}

function problemOf(event: JsonObject, type: EventType): string | undefined {
  if (!isBlank(event.context) && !isObject(event.context)) return "The event's context is not an object.";
  if (isLong(event.messageId) || isLong(event.userId) || isLong(event.recordId)) {
    return `An id is longer than ${MAX_ID_LENGTH} characters.`;
  }
  if ([event.messageId, event.userId, event.recordId].some((id) => typeof id === "string" && !id.isWellFormed())) {
    return "An id holds half of a surrogate pair.";
  }
  if (type !== "extract") return hasIdentity(event) ? undefined : NO_IDENTITY;
  if (!isId(event.recordId)) return "The extract event has no recordId.";
  return nameOf(event).trim() === "" ? "The extract event has no name." : undefined;
}

export class Transform {
  private readonly row = new Row();
  /** One for each combination of the two naming options. */
  private readonly caches: NameCache[] = [];
  private readonly jsonPaths: Map<EventType, ReadonlySet<string> | undefined> | undefined;

  constructor(
    private readonly settings: TransformSettings,
    private readonly sink: RowSink,
  ) {
    if (settings.jsonPaths.length === 0) return;
    this.jsonPaths = new Map(EVENT_TYPES.map((type) => [type, jsonPathsFor(type, settings.jsonPaths)]));
  }

  /** Gives the sink each of the event's rows, or none. */
  apply(event: unknown, arrival: Arrival): Outcome {
    if (event instanceof Rejection) return event;
    if (!isObject(event)) return new Rejection("The event is not a JSON object.");
    if (isFiltered(event, this.settings.consent, arrival.source.name)) return "filtered";
    const type = typeOf(event);
    if (type instanceof Rejection) return type;
    if (type === "merge") return "filtered";
    if (type === "extract" && !arrival.source.mayExtract) return new Rejection(EXTRACT_NOT_ALLOWED);
    const problem = problemOf(event, type);
    if (problem) return new Rejection(problem);

    const { row, settings } = this;
    const options = optionsOf(event);
    const names = this.namesFor(options);
    const layout = LAYOUTS[type];
    row.jsonPaths = Array.isArray(options.jsonPaths)
      ? jsonPathsFor(type, [...settings.jsonPaths, ...options.jsonPaths])
      : this.jsonPaths?.get(type);
    this.addStandardColumns(event, type, arrival, names);
    row.add(names.root("context", true), event.context);
    const [sharedCount, sharedDiscards] = [row.count, row.discards.length];
    for (const part of layout.plain) this.addPart(event[part], names, part, false);
    for (const part of layout.prefixed) this.addPart(event[part], names, part, true);
    if (type === "screen" && event.event !== row.values[names.standard.name.index]) {
      row.add(names.root("event", true), event.event);
    }
    if (row.keyCount > MAX_EVENT_KEYS) return new Rejection(`The event has more than ${MAX_EVENT_KEYS} keys.`);
    if (row.count > MAX_EVENT_COLUMNS && event.channel !== "sources") {
      return new Rejection(`The event has ${row.count} columns, and the limit is ${MAX_EVENT_COLUMNS}.`);
    }

    const isNamed = type === "track" || type === "extract";
    this.sink(isNamed ? names.event(nameOf(event)).table : layout.table, type === "extract" ? "record" : "event", row);
    if (type === "track" && !settings.skipTracksTable && options.skipTracksTable !== true) {
      row.count = sharedCount;
      if (row.discards.length > 0) row.discards = row.discards.slice(0, sharedDiscards);
      this.sink(layout.table, "event", row);
    } else if (type === "identify" && !settings.skipUsersTable && options.skipUsersTable !== true) {
      if (!isId(event.userId)) return "stored";
      row.set(names.standard.id, event.userId as Value);
      row.set(names.standard.user_id, undefined);
      this.sink("users", "user", row);
    }
    return "stored";
  }

  private addPart(value: unknown, names: NameCache, part: string, isPrefixed: boolean): void {
    if (value !== undefined) this.row.add(names.root(part, isPrefixed), value);
  }

  private namesFor(options: JsonObject): NameCache {
    const blendo = options.useBlendoCasing === true;
    const escapesReserved = options.skipReservedKeywordsEscaping !== true;
    const index = (blendo ? 2 : 0) + (escapesReserved ? 0 : 1);
    const known = this.caches[index];
    const names = known && !known.isFull ? known : new NameCache({ blendo, escapesReserved });
    this.caches[index] = names;
    return names;
  }

  private addStandardColumns(event: JsonObject, type: keyof typeof LAYOUTS, arrival: Arrival, names: NameCache): void {
    const { row } = this;
    const fields = names.standard;
    row.start(arrival.receivedAt);
    const stated = arrival.keepsReceivedAt ? timeIn(row, fields.received_at, event.receivedAt) : arrival.receivedAt;
    const received = stated ?? receivedTime(event, arrival);
    row.receivedAt = received;
    const id = type === "extract" ? event.recordId : messageIdOf(event, arrival);
    row.eventId = String(id);
    row.standard(fields.id, id);
    if (
      type !== "extract" &&
      !isId(event.messageId) &&
      typeof event.messageId !== "string" &&
      !isBlank(event.messageId)
    ) {
      row.discard(fields.id, jsonText(event.messageId), "unfit_value", "not a string or a number");
    }
    row.standard(fields.received_at, received);
    row.standard(fields.uuid_ts, undefined);
    row.standard(fields.sourceId, arrival.source.id);
    row.standard(fields.sourceType, arrival.source.type);
    row.standard(fields.destinationId, this.settings.destinationId);
    row.standard(fields.destinationType, "MICROSOFT_FABRIC");
    if (type === "extract") {
      row.standard(fields.event, nameOf(event));
      // Being empty, it tells a record's row from a track's.
      row.standard(fields.event_text, undefined);
      return;
    }

    const sent = timeIn(row, fields.sent_at, event.sentAt);
    const original = timeIn(row, fields.original_timestamp, event.originalTimestamp);
    row.standard(fields.sent_at, sent ?? received);
    row.standard(fields.original_timestamp, original ?? received);
    row.standard(
      fields.timestamp,
      timeIn(row, fields.timestamp, event.timestamp) ?? correctedTime(received, stated && sent, original),
    );
    row.standard(fields.anonymous_id, event.anonymousId);
    row.standard(fields.user_id, event.userId);
    row.standard(fields.channel, event.channel);
    const requestIp = isBlank(event.request_ip) ? arrival.ip : event.request_ip;
    const passedIp = isObject(event.context) && typeof event.context.ip !== "object" ? event.context.ip : undefined;
    row.standard(fields.context_request_ip, requestIp);
    row.standard(fields.context_passed_ip, passedIp);
    row.standard(fields.context_ip, isBlank(passedIp) ? requestIp : passedIp);

    const { own } = LAYOUTS[type];
    if (own) row.standard(fields[own[0]], event[own[1]]);
    else if (type === "track") {
      const name = nameOf(event);
      row.standard(fields.event_text, name);
      row.standard(fields.event, names.event(name).event);
      row.standard(fields.record_id, event.recordId);
    } else if (type !== "identify") {
      const fallback = isObject(event.properties) ? event.properties.name : undefined;
      row.standard(fields.name, isBlank(event.name) && typeof fallback !== "object" ? fallback : event.name);
    }
  }
}
