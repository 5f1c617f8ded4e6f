/** Cuts JSON Lines, a JSON array or a run of indented objects into records. */
import { JsonFault, JsonScanner } from "../../../core/json/scanner.js";
import { type Input, unreadable } from "../../io/input.js";
import { ENCODING_REMEDY } from "../text.js";
import { countByte, TextWindow } from "../text-window.js";

/** Records in valid UTF-8. They are lent: the bytes are written over once the next are asked for. */
export interface JsonRecords {
  bytes: Buffer;
  /** Where each lies, without blanks around it. None is empty, and one of an array may hold line breaks. */
  starts: number[];
  ends: number[];
  /** The line on which each starts, counted from 1. */
  lines: number[];
}

const LINE_FEED = 10;
const BLANK = 32;
const COMMA = 44;
const OPEN_ARRAY = 91;
const CLOSE_ARRAY = 93;
const OPEN_OBJECT = 123;
const CUT_OFF_REMEDY = "It may have been cut off. Get it again, or correct the JSON.";
/** An array, or an object that opens on a line of its own, as `jq` prints them. */
const BRACKETED = /^\s*(?:\[|\{[ \t]*\r?\n\s*")/;
const SAMPLE_BYTES = 4096;

/** By the text around a fault, from two bytes before it. */
const REMEDIES: [around: RegExp, remedy: string][] = [
  [/^..\0/s, ENCODING_REMEDY],
  [/^..(?:NaN|Inf)/s, "JSON has no NaN or Infinity: write null."],
  [/^(?:.,|,\s)[\]}]/s, "JSON allows no comma before a closing bracket."],
  [/^..(?:\/[/*]|#)/s, "JSON has no comments: remove it."],
  [/^..'/s, "JSON writes strings in double quotes."],
];

/** For a record that the scanner refuses. `where` names the source and the line. */
export function notJson(where: string, { at, message }: JsonFault, bytes: Buffer): Error {
  const around = bytes.toString("latin1", Math.max(at - 2, 0), at).padStart(2) + bytes.toString("latin1", at, at + 3);
  const known = message.includes("position") ? REMEDIES.find(([pattern]) => pattern.test(around)) : undefined;
  const remedy = known?.[1] ?? "If the file was cut off, get it again; else correct the record.";
  return unreadable(`${where}: the record cannot be read as JSON: ${message}.`, remedy);
}

interface Splitter {
  /** The line of the first byte that is not yet cut off. */
  line: number;
  /** Adds the window's whole records, and gives the position after them. */
  split(window: TextWindow, records: JsonRecords): number;
}

function add(records: JsonRecords, start: number, end: number, line: number): void {
  records.starts.push(start);
  records.ends.push(end);
  records.lines.push(line);
}

/** Where files were joined, each may have brought one. */
const hasByteOrderMark = (bytes: Buffer, at: number): boolean =>
  bytes[at] === 0xef && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf;

const isBlank = (byte: number | undefined): boolean =>
  byte === BLANK || ((byte as number) >= 9 && (byte as number) <= 13);

class LineSplitter implements Splitter {
  line = 1;

  split(window: TextWindow, records: JsonRecords): number {
    if (window.isLast) window.endWith(LINE_FEED);
    const text = window.bytes.subarray(0, window.end);
    let next = 0;
    for (let end = text.indexOf(LINE_FEED); end >= 0; end = text.indexOf(LINE_FEED, next), this.line++) {
      let start = hasByteOrderMark(text, next) ? next + 3 : next;
      next = end + 1;
      while (start < end && isBlank(text[start])) start++;
      while (end > start && isBlank(text[end - 1])) end--;
      if (start < end) add(records, start, end, this.line);
    }
    return next;
  }
}

class BracketSplitter implements Splitter {
  line = 1;
  private inArray = false;
  private readonly checker = new JsonScanner(0);

  split(window: TextWindow, records: JsonRecords): number {
    const { bytes, end, isLast, label } = window;
    for (let at = 0; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === LINE_FEED) this.line++;
      else if (byte === (this.inArray ? CLOSE_ARRAY : OPEN_ARRAY)) this.inArray = !this.inArray;
      else if (!isBlank(byte) && !(this.inArray && byte === COMMA)) {
        const after = this.endOfRecord(window, at);
        // A number at the window's end may go on.
        if (after >= end && !isLast) return at;
        add(records, at, after, this.line);
        if (this.checker.compact[0] === 0) this.line += countByte(bytes, LINE_FEED, at, after);
        at = after - 1;
      }
    }
    if (!isLast || !this.inArray) return end;
    throw unreadable(`${label}, line ${this.line}: the file ends before its array is closed.`, CUT_OFF_REMEDY);
  }

  /** The window's end, where the record may go on after it. */
  private endOfRecord({ bytes, end, isLast, label }: TextWindow, start: number): number {
    const where = (): string => `${label}, line ${this.line}`;
    if (!this.inArray && bytes[start] !== OPEN_OBJECT) {
      const [found] = bytes.toString("utf8", start, start + 4);
      throw unreadable(`${where()}: ${JSON.stringify(found)} stands where a record should.`, "Correct the JSON.");
    }
    try {
      return this.checker.scanFirst(bytes, start, end);
    } catch (error) {
      if (!(error instanceof JsonFault)) throw error;
      if (error.at < end) throw notJson(where(), error, bytes);
      if (!isLast) return end;
      throw unreadable(`${where()}: the file ends inside the record that starts here.`, CUT_OFF_REMEDY);
    }
  }
}

function isLines({ bytes, end }: TextWindow): boolean {
  if (BRACKETED.test(bytes.toString("latin1", 0, Math.min(end, SAMPLE_BYTES)))) return false;
  try {
    // Some programs write objects with no line feed between them.
    const after = new JsonScanner(0).scanFirst(bytes, 0, end);
    return !/^[ \r]*\{/.test(bytes.toString("latin1", after, Math.min(after + 4, end)));
  } catch (error) {
    if (!(error instanceof JsonFault)) throw error;
    return true;
  }
}

/** A line of JSON Lines that is not JSON is handed on, for the caller to judge. In the other layouts that throws. */
export async function* readRecords(input: Input, encoding?: string): AsyncGenerator<JsonRecords> {
  const window = new TextWindow(input, encoding, "Write one record on each line, or an array of records.");
  try {
    await window.advance(0, 1, SAMPLE_BYTES);
    const splitter = isLines(window) ? new LineSplitter() : new BracketSplitter();
    for (;;) {
      const records: JsonRecords = { bytes: window.bytes, starts: [], ends: [], lines: [] };
      const rest = splitter.split(window, records);
      if (records.lines.length > 0) yield records;
      if (window.isLast) return;
      await window.advance(rest, splitter.line);
    }
  } finally {
    await window.close();
  }
}
