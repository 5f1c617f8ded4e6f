/** Cuts JSON Lines, a JSON array or a run of indented objects into the text of each record. */
import { type Input, peek, unreadable } from "../../io/input.js";
import { decodeText, MAX_RECORD_CHARS, recordTooLong } from "../text.js";

export interface JsonRecords {
  /** Not yet parsed, and never blank. A record of an array may hold line breaks. */
  texts: string[];
  /** The line on which each starts, counted from 1. */
  lines: number[];
}

interface Splitter {
  /** The line on which the unfinished record starts. */
  readonly recordLine: number;
  readonly unfinished: string;
  push(piece: string, records: JsonRecords): void;
  end(records: JsonRecords): void;
}

class LineSplitter implements Splitter {
  recordLine = 1;
  unfinished = "";

  push(piece: string, records: JsonRecords): void {
    let start = 0;
    for (let end = piece.indexOf("\n"); end >= 0; end = piece.indexOf("\n", start)) {
      this.unfinished += piece.slice(start, end);
      this.end(records);
      start = end + 1;
    }
    this.unfinished += piece.slice(start);
  }

  end(records: JsonRecords): void {
    const text = this.unfinished.trim();
    if (text !== "") {
      records.texts.push(text);
      records.lines.push(this.recordLine);
    }
    this.recordLine++;
    this.unfinished = "";
  }
}

const [LINE_FEED, QUOTE, COMMA, BACKSLASH] = [10, 34, 44, 92];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];

/** Follows brackets and strings only; the parser judges what is between them. */
class BracketSplitter implements Splitter {
  recordLine = 1;
  unfinished = "";
  private line = 1;
  private inRecord = false;
  private inArray = false;
  /** Within the record. */
  private depth = 0;
  private inString = false;
  /** 1 where the last piece ended in a backslash. */
  private skip = 0;

  constructor(private readonly label: string) {}

  push(piece: string, records: JsonRecords): void {
    let index = this.skip;
    let start = 0;
    while (index < piece.length) {
      if (!this.inRecord) {
        start = index;
        if (!this.startsRecord(piece.charCodeAt(index))) index++;
        continue;
      }
      index = this.scanRecord(piece, index);
      if (this.inRecord) break;
      records.texts.push((this.unfinished + piece.slice(start, index)).trimEnd());
      records.lines.push(this.recordLine);
      this.unfinished = "";
    }
    this.skip = Math.max(index - piece.length, 0);
    if (this.inRecord) this.unfinished += piece.slice(start);
  }

  private startsRecord(code: number): boolean {
    if (code === LINE_FEED) this.line++;
    if (code <= 32 || (this.inArray && code === COMMA)) return false;
    if (code === (this.inArray ? CLOSE_ARRAY : OPEN_ARRAY)) {
      this.inArray = !this.inArray;
      return false;
    }
    if (code === CLOSE_OBJECT || (!this.inArray && code !== OPEN_OBJECT)) {
      const found = JSON.stringify(String.fromCharCode(code));
      throw unreadable(`${this.label}, line ${this.line}: ${found} stands where a record should.`, "Correct the JSON.");
    }
    this.inRecord = true;
    this.recordLine = this.line;
    return true;
  }

  /** The index after the record, or at or past the end of the piece. */
  private scanRecord(piece: string, from: number): number {
    let { depth, inString } = this;
    let index = from;
    let ended = false;
    for (; index < piece.length && !ended; index++) {
      const code = piece.charCodeAt(index);
      if (code === QUOTE) inString = !inString;
      else if (inString) index += code === BACKSLASH ? 1 : 0;
      else if (code === LINE_FEED) this.line++;
      else if (code === OPEN_OBJECT || code === OPEN_ARRAY) depth++;
      else if (depth === 0 && (code === COMMA || code === CLOSE_ARRAY)) {
        // The end of a number or string in an array. The mark is not part of it.
        ended = true;
        index--;
      } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) ended = --depth <= 0;
    }
    this.depth = ended ? 0 : depth;
    this.inString = inString;
    this.inRecord = !ended;
    return index;
  }

  end(): void {
    if (!this.inRecord && !this.inArray) return;
    const where = this.inRecord
      ? `line ${this.recordLine}: the file ends inside the record that starts here`
      : `line ${this.line}: the file ends before its array is closed`;
    throw unreadable(`${this.label}, ${where}.`, "It may have been cut off. Get it again, or correct the JSON.");
  }
}

/** An array, or an object that opens on a line of its own, as `jq` prints them. */
const BRACKETED = /^\s*(?:\[|\{[ \t]*\r?\n\s*")/;

/** A line of JSON Lines that is not JSON is handed on, for the caller to judge. An array that is cut off throws. */
export async function* jsonRecords(input: Input, encoding?: string): AsyncGenerator<JsonRecords> {
  const [first, pieces] = await peek(
    decodeText(input, encoding),
    (read) => read.length > 64 || /\S\s*\S/.test(read.join("")),
  );
  const splitter = BRACKETED.test(first.join("")) ? new BracketSplitter(input.label) : new LineSplitter();
  for await (const piece of pieces) {
    const records: JsonRecords = { texts: [], lines: [] };
    splitter.push(piece, records);
    if (records.texts.length > 0) yield records;
    if (splitter.unfinished.length > MAX_RECORD_CHARS) {
      throw recordTooLong(input.label, splitter.recordLine, "Write one record on each line, or an array of records.");
    }
  }
  const last: JsonRecords = { texts: [], lines: [] };
  splitter.end(last);
  if (last.texts.length > 0) yield last;
}
