/** The columns that an event has by its type, whatever its keys. */
import { isStringKind, JSON_OBJECT } from "../json/tape.js";
import type { Arrival } from "./envelope.js";
import { ABSENT } from "./json.js";
import type { EventType, Message } from "./message.js";
import { type Field, KEY, type StandardFields } from "./paths.js";
import { NOT_SCALAR, type Row } from "./row.js";
import { correctedTime, eventTime, receivedTime } from "./times.js";
import type { Instant } from "./values.js";

const [IP, NAME] = [["ip"], ["name"]];

/** A numeric `messageId` is kept as text, so that its repeats can be told. */
export function messageIdOf(event: Message, arrival: Arrival): string {
  const token = event.get(KEY.messageId);
  return event.json.isId(token) ? String(event.json.valueAt(token)) : arrival.newId();
}

function addMessageId(row: Row, field: Field, event: Message, arrival: Arrival): void {
  const { json } = event;
  const token = event.get(KEY.messageId);
  const [isId, isText] = [json.isId(token), isStringKind(json.kindAt(token))];
  if (isId && isText) row.standard(field, token);
  else row.standardValue(field, messageIdOf(event, arrival));
  if (!isId && !isText && !json.isBlank(token)) row.discard(field, json.jsonAt(token), "unfit_value", NOT_SCALAR);
}

function timeIn(row: Row, field: Field, event: Message, key: number): Instant | undefined {
  const token = event.get(key);
  if (event.json.isBlank(token)) return undefined;
  const instant = eventTime(event, key);
  if (!instant) row.discard(field, event.json.textAt(token), "unfit_value", "not a time, or ambiguous");
  return instant;
}

function addAddresses(row: Row, fields: StandardFields, event: Message, arrival: Arrival): void {
  const { json } = event;
  const [request, passed] = [event.get(KEY.request_ip), scalar(event, event.find(KEY.context, IP))];
  const addRequestIp = (field: Field): void =>
    json.isBlank(request) ? row.standardValue(field, arrival.ip) : row.standard(field, request);
  addRequestIp(fields.context_request_ip);
  row.standard(fields.context_passed_ip, passed);
  if (json.isBlank(passed)) addRequestIp(fields.context_ip);
  else row.standard(fields.context_ip, passed);
}

function scalar({ json }: Message, token: number): number {
  return json.kindAt(token) < JSON_OBJECT ? token : ABSENT;
}

/** All but those that hold the event's name. */
export function addStandardColumns(
  row: Row,
  fields: StandardFields,
  event: Message,
  type: EventType,
  arrival: Arrival,
  destinationId: string,
): void {
  const stated = arrival.keepsReceivedAt ? timeIn(row, fields.received_at, event, KEY.receivedAt) : arrival.receivedAt;
  const received = stated ?? receivedTime(event, arrival);
  row.receivedAt = received;
  if (type === "extract") row.standard(fields.id, event.get(KEY.recordId));
  else addMessageId(row, fields.id, event, arrival);
  row.standardValue(fields.received_at, received);
  row.standardValue(fields.uuid_ts, undefined);
  row.standardValue(fields.sourceId, arrival.source.id);
  row.standardValue(fields.sourceType, arrival.source.type);
  row.standardValue(fields.destinationId, destinationId);
  row.standardValue(fields.destinationType, "MICROSOFT_FABRIC");
  if (type === "extract") return;

  const sent = timeIn(row, fields.sent_at, event, KEY.sentAt);
  const original = timeIn(row, fields.original_timestamp, event, KEY.originalTimestamp);
  const own = timeIn(row, fields.timestamp, event, KEY.timestamp);
  row.standardValue(fields.sent_at, sent ?? received);
  row.standardValue(fields.original_timestamp, original ?? received);
  row.standardValue(fields.timestamp, own ?? correctedTime(received, stated && sent, original));
  row.standard(fields.anonymous_id, event.get(KEY.anonymousId));
  row.standard(fields.user_id, event.get(KEY.userId));
  row.standard(fields.channel, event.get(KEY.channel));
  addAddresses(row, fields, event, arrival);

  if (type === "group") row.standard(fields.group_id, event.get(KEY.groupId));
  else if (type === "alias") row.standard(fields.previous_id, event.get(KEY.previousId));
  else if (type === "page" || type === "screen") {
    const [name, properties] = [event.get(KEY.name), event.get(KEY.properties)];
    row.standard(fields.name, event.json.isBlank(name) ? scalar(event, event.json.follow(properties, NAME)) : name);
  }
}
