/** The row of `fabdest_rejected` for an event. */
import { objectJson } from "../../../../core/events/json.js";
import { type Message, Rejection } from "../../../../core/events/message.js";
import { type Privacy, WITHHELD } from "../../../../core/events/privacy.js";
import { messageIdOf } from "../../../../core/events/standard-columns.js";
import { receivedTime } from "../../../../core/events/times.js";
import type { Instant } from "../../../../core/events/values.js";
import { derivedId } from "../derived-id.js";
import type { EventArrival } from "../input.js";

interface Kept {
  messageId: string;
  /** With the id, it tells one rejected event from another. */
  sent: string;
  received: Instant;
  payload: string;
}

function keptText(event: Message | Rejection, place: EventArrival, privacy: Privacy | undefined): Kept {
  const { bytes, start, end } = place.record;
  const sent = event instanceof Rejection ? bytes.toString("utf8", start, end) : event.json.jsonAt(event.token);
  const text = privacy ? WITHHELD : sent;
  return { messageId: place.newId(), sent: text, received: place.receivedAt, payload: text };
}

/** The payload takes along what the server knew, so that it can be loaded later as it would have been now. */
function keptEvent(event: Message, place: EventArrival, privacy: Privacy | undefined): Kept {
  privacy?.start(event);
  const sent = event.fields(privacy && ((token, path) => privacy.guardedJson(event.json, token, path, true, false)));
  const guarded = (column: string, text: string | undefined): string | undefined => {
    const result = (text !== undefined && privacy?.guardText(privacy.rules.ofStandard(column), text)) || text;
    return typeof result === "string" ? result : undefined;
  };
  const [messageId, received] = [guarded("id", messageIdOf(event, place)) as string, receivedTime(event, place)];
  const known = new Map([
    ["request_ip", JSON.stringify(guarded("request_ip", place.ip)) as string | undefined],
    ...sent,
  ]);
  known.set("messageId", JSON.stringify(messageId)).set("receivedAt", JSON.stringify(String(received)));
  if (privacy?.hasher) known.set("fabdestHashed", "true");
  return { messageId, sent: objectJson(sent), received, payload: objectJson(known) };
}

export function rejectedColumns(
  event: Message | Rejection,
  place: EventArrival,
  reason: string,
  privacy: Privacy | undefined,
): Record<"id" | "source" | "reason" | "payload", string> & { received_at: Instant } {
  const guard = privacy?.guardsValues ? privacy : undefined;
  const isEvent = !(event instanceof Rejection) && event.json.isObject(event.token);
  const { messageId, sent, received, payload } = isEvent
    ? keptEvent(event, place, guard)
    : keptText(event, place, guard);
  const id = place.record.rejectedAs ?? derivedId(`${messageId} ${sent}`);
  return { id, received_at: received, source: place.source.name, reason, payload };
}
