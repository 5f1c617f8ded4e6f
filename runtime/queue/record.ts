/** A request as it waits in a queue: a JSON header, a tab, and the body as it was sent. */
import { FabdestError } from "../../core/errors.js";

export interface RecordHeader {
  /** The source's name. */
  source: string;
  /** `batch`, or the type of event that the request's path names. */
  path: string;
  receivedMs: number;
  ip: string;
}

const VERSION = 1;
const [TAB, LINE_FEED, SPACE] = [9, 10, 32];

/** The body must be JSON, in which a line feed can only be white space. */
export function encodeRecord(header: RecordHeader, body: Buffer): Buffer {
  const record = Buffer.concat([Buffer.from(`${JSON.stringify({ version: VERSION, ...header })}\t`), body]);
  for (let at = record.indexOf(LINE_FEED); at >= 0; at = record.indexOf(LINE_FEED, at)) record[at] = SPACE;
  return record;
}

/** Undefined for bytes that are not a record. */
export function decodeRecord(record: Buffer): { header: RecordHeader; body: Buffer } | undefined {
  const end = record.indexOf(TAB);
  let header: (RecordHeader & { version: number }) | null;
  try {
    header = JSON.parse(record.toString("utf8", 0, end));
  } catch {
    return undefined;
  }
  if (header && header.version > VERSION) throw newerFormat("A queued request", header.version);
  const isComplete = header?.version === VERSION && Number.isSafeInteger(header.receivedMs);
  return header && isComplete ? { header, body: record.subarray(end + 1) } : undefined;
}

export function newerFormat(what: string, version: number): FabdestError {
  const problem = `${what} has version ${version} of its format, which this runtime cannot read.`;
  return new FabdestError("STATE_UNREADABLE", problem, "Run the version of fabric-destination that wrote it.");
}
