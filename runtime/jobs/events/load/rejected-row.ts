/** The row of `fabdest_rejected` for an event. */
import { objectJson } from "../../../../core/events/json.js";
import { type Message, Rejection } from "../../../../core/events/message.js";
import { messageIdOf } from "../../../../core/events/standard-columns.js";
import { receivedTime } from "../../../../core/events/times.js";
import type { Instant } from "../../../../core/events/values.js";
import { derivedId } from "../derived-id.js";
import type { Place } from "../input.js";

type RejectedColumns = Record<"id" | "source" | "reason" | "payload", string> & { received_at: Instant };

/** The payload takes along what the server knew, so that it can be loaded later as it would have been now. */
export function rejectedColumns(event: Message | Rejection, place: Place, reason: string): RejectedColumns {
  const { record, source, ip } = place;
  const columns = (messageId: string, sent: string, received: Instant, payload: string): RejectedColumns => ({
    id: record.rejectedAs ?? derivedId(`${messageId} ${sent}`),
    received_at: received,
    source: source.name,
    reason,
    payload,
  });
  if (event instanceof Rejection || !event.json.isObject(event.token)) {
    const text =
      event instanceof Rejection
        ? record.bytes.toString("utf8", record.start, record.end)
        : event.json.jsonAt(event.token);
    return columns(place.newId(), text, place.receivedAt, text);
  }
  const [sent, messageId, received] = [event.fields(), messageIdOf(event, place), receivedTime(event, place)];
  const known = new Map(ip === undefined ? sent : [["request_ip", JSON.stringify(ip)], ...sent]);
  known.set("messageId", JSON.stringify(messageId)).set("receivedAt", JSON.stringify(String(received)));
  return columns(messageId, objectJson(sent), received, objectJson(known));
}
