/** What a load or a preview reads: the records of a queue, of a file or of the rejected events. */
import { messageOf } from "../../../core/errors.js";
import { type Outline, outlineOf, parseBody } from "../../../core/events/body.js";
import { type Arrival, eventsOf, Rejection } from "../../../core/events/envelope.js";
import { parseJson } from "../../../core/values/json.js";
import { derivedId } from "./record.js";

export interface InputRecord extends Omit<Arrival, "newId"> {
  writer: string;
  /** Rises within a writer, and is above 0. */
  position: number;
  /** One event or a batch: a file's text, or a request's bytes. */
  json: string | Buffer;
  outline?: Outline | undefined;
  /** What its request's path named, if it came as one. */
  path?: string;
  /** The same in every attempt and in no other record. Missing `messageId`s follow from it. */
  seed(): string;
  /** Why it must be rejected unread. */
  problem?: string;
  line?: number;
  /** The `id` under which it was rejected before. */
  rejectedAs?: string;
}

/** A seed can hold the whole record. Later events take its digest, so that the work does not grow with their square. */
const DIRECT_IDS = 100;

/** A `Rejection` stands in for the events of a record that cannot be read. */
export function forEachEvent(
  record: InputRecord,
  use: (event: unknown, arrival: Arrival, index: number) => void,
): void {
  const { source, receivedAt, keepsReceivedAt, ip } = record;
  let index = 0;
  let digest: string | undefined;
  const newId = (): string => {
    if (index < DIRECT_IDS) return derivedId(`${index} ${record.seed()}`);
    digest ??= derivedId(record.seed());
    return derivedId(`${index} ${digest}`);
  };
  const arrival = { source, receivedAt, keepsReceivedAt, ip, newId };
  for (const event of readEvents(record)) {
    use(event, arrival, index);
    index++;
  }
}

function readEvents({ json, outline, path, problem }: InputRecord): unknown[] {
  if (problem) return [new Rejection(problem)];
  try {
    return eventsOf(
      typeof json === "string" ? parseJson(json) : parseBody(json, parseJson, outline ?? outlineOf(json)),
      path,
      json.length,
    );
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return [new Rejection(`It is not JSON: ${messageOf(error).toWellFormed()}.`)];
  }
}
