/** What a load or a preview reads: the records of a queue, of a file or of the rejected events. */
import { type Arrival, Envelope } from "../../../core/events/envelope.js";
import { type Message, Rejection } from "../../../core/events/message.js";
import type { Privacy } from "../../../core/events/privacy.js";
import { JsonFault } from "../../../core/json/scanner.js";
import { derivedId } from "./derived-id.js";

export interface InputRecord extends Omit<Arrival, "newId"> {
  writer: string;
  /** Rises within a writer, and is above 0. */
  position: number;
  /** One event or a batch lies between `start` and `end`. It is valid UTF-8, unless it has a problem. */
  bytes: Buffer;
  start: number;
  end: number;
  /** What its request's path named, if it came as one. */
  path?: string | undefined;
  /** The same in every attempt and in no other record. Missing `messageId`s follow from it. */
  seed(): string;
  /** Why it must be rejected unread. */
  problem?: string | undefined;
  line?: number | undefined;
  /** The `id` under which it was rejected before. */
  rejectedAs?: string;
}

/** A seed can hold the whole record. Later events take its digest, so that the work does not grow with their square. */
const DIRECT_IDS = 100;

/** How one event of a record arrived. */
export class EventArrival implements Arrival {
  /** Among the record's events. */
  index = 0;
  readonly source: Arrival["source"];
  readonly receivedAt: Arrival["receivedAt"];
  readonly keepsReceivedAt: boolean;
  readonly ip: string | undefined;
  private digest: string | undefined;

  constructor(readonly record: InputRecord) {
    this.source = record.source;
    this.receivedAt = record.receivedAt;
    this.keepsReceivedAt = record.keepsReceivedAt;
    this.ip = record.ip;
  }

  newId(): string {
    if (this.index < DIRECT_IDS) return derivedId(`${this.index} ${this.record.seed()}`);
    this.digest ??= derivedId(this.record.seed());
    return derivedId(`${this.index} ${this.digest}`);
  }
}

/** Both are valid only during the call. A `Rejection` stands in for the events of a record that cannot be read. */
export type EventUser = (event: Message | Rejection, place: EventArrival) => void;

export class EventReader {
  private readonly envelope: Envelope;

  constructor(
    private readonly use: EventUser,
    privacy: Privacy | undefined,
  ) {
    this.envelope = new Envelope(privacy && ((column) => privacy.rules.newName(column)));
  }

  read(record: InputRecord): void {
    const place = new EventArrival(record);
    const problem = record.problem ?? this.open(record);
    if (problem !== undefined) this.use(new Rejection(problem), place);
    else
      this.envelope.forEach((event) => {
        this.use(event, place);
        place.index++;
      });
  }

  private open({ bytes, start, end, path }: InputRecord): string | undefined {
    try {
      this.envelope.open(bytes, start, end, path);
      return this.envelope.excess;
    } catch (error) {
      if (!(error instanceof JsonFault)) throw error;
      return `It is not JSON: ${error.message}.`;
    }
  }
}
