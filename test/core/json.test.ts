import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { ByteSink } from "../../core/batch/bytes.js";
import { JsonFault, JsonScanner } from "../../core/json/scanner.js";
import { appendUnescaped } from "../../core/json/strings.js";
import { isNumberKind, isStringKind, JSON_ARRAY, JSON_OBJECT } from "../../core/json/tape.js";
import { readRecords } from "../../runtime/formats/json/framing.js";
import { inPieces } from "../sources/read.js";

const unit = fc.constantFrom(...'ab0"\\/[]{},:\n\té😀\u2028\u0001');
const values = fc.jsonValue({ maxDepth: 3, stringUnit: unit });
const texts = fc.tuple(values, fc.constantFrom(0, 1), fc.boolean()).map(([value, indent, isAscii]) => {
  const text = JSON.stringify(value, null, indent);
  return isAscii ? text.replace(/[^\0-~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`) : text;
});
const scraps = fc.constantFrom(...'[]{},:"\\ \n\f-+.eE01u', "", '"a"', "true", "fals", "null", "\\ud83d", "1.50", "-0");
const damaged = fc.oneof(
  fc.array(scraps, { maxLength: 9 }).map((parts) => parts.join("")),
  fc.tuple(texts, fc.nat(), fc.nat(1), scraps).map(([text, at, cut, scrap]) => {
    const chars = [...text];
    return chars.toSpliced(at % chars.length, cut, scrap).join("");
  }),
);

function fromTape(tape, token = 0) {
  const kind = tape.kinds[token];
  if (isStringKind(kind)) {
    const [sink, text] = [new ByteSink(), tape.stringAt(token)];
    expect(appendUnescaped(tape.bytes, tape.starts[token], tape.ends[token], sink)).toBe(text.isWellFormed());
    return text.isWellFormed() ? sink.bytes.toString("utf8", 0, sink.length) : text;
  }
  if (isNumberKind(kind)) return Number(tape.rawAt(token));
  if (kind < JSON_OBJECT) return [null, false, true][kind];
  const members = [];
  for (let at = token + 1; at < tape.nexts[token]; at = tape.nexts[at])
    members.push([tape.paths[at].name, fromTape(tape, at)]);
  const value = kind === JSON_ARRAY ? members.map(([, member]) => member) : Object.fromEntries(members);
  if (tape.compact[token] && Object.keys(value).length === members.length && !/"(\w*)":.*"\1":/.test(tape.rawAt(token)))
    expect(tape.rawAt(token)).toBe(JSON.stringify(value));
  return value;
}

function attempt(read) {
  try {
    return { value: read() };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return "refused";
  }
}

describe("the scanner", () => {
  it("takes and refuses what JSON.parse does, whatever it has learnt and whatever lies around", () => {
    const [scanner, checker] = [new JsonScanner(), new JsonScanner(0)];
    fc.assert(
      fc.property(fc.oneof(texts, damaged), scraps, (text, after) => {
        const bytes = Buffer.from(`"${text}${after}"}]`);
        const scanned = (each) => attempt(() => each.scan(bytes, 1, 1 + Buffer.byteLength(text)) ?? each);
        const expected = attempt(() => JSON.parse(text));
        expect(scanned(checker) === "refused").toBe(expected === "refused");
        expect(scanned(scanner) === "refused" ? "refused" : { value: fromTape(scanner) }).toEqual(expected);
      }),
      { numRuns: 6000 },
    );
  });

  it("blames the end for every start of a valid text", () =>
    fc.assert(
      fc.property(texts, (text) => {
        const bytes = Buffer.from(`[${text}]`);
        for (let end = 0; end < bytes.length; end++) {
          expect(() => new JsonScanner(0).scan(bytes, 0, end)).toThrow(
            new JsonFault("Unexpected end of JSON input", end),
          );
        }
      }),
      { numRuns: 60 },
    ));

  it("goes on when there are more keys than it keeps", () => {
    const record = Object.fromEntries(Array.from({ length: 101_000 }, (_, n) => [`k${n}`, n]));
    const scanner = new JsonScanner();
    for (const _ of [1, 2]) scanner.scan(Buffer.from(JSON.stringify(record)));
    expect(scanner.paths.slice(1).map(({ name }) => name)).toEqual(Object.keys(record));
  });
});

it("cuts any records out of any layout at every chunk boundary, with their lines", () => {
  async function records(content, size) {
    const found = [];
    // Only past the sample is the text scanned piece by piece.
    const pieces = inPieces(content, size, 4100);
    for await (const { bytes, starts, ends, lines } of readRecords(pieces)) {
      found.push(...lines.map((line, at) => [line, bytes.toString("utf8", starts[at], ends[at])]));
    }
    return found;
  }
  const padding = " ".repeat(4099);
  return fc.assert(
    fc.asyncProperty(fc.array(texts, { maxLength: 5 }), fc.integer({ min: 1, max: 30 }), async (all, size) => {
      const lineOf = (index) => 1 + all.slice(0, index).reduce((sum, text) => sum + text.split("\n").length, 0);
      expect(await records(`[${padding}${all.join(" ,\n")}]`, size)).toEqual(all.map((text, at) => [lineOf(at), text]));
      const lines = all.map((text) => `{"v":${text.replaceAll("\n", "")}}`);
      expect(await records(`${padding}${lines.join("\r\n")}`, size)).toEqual(lines.map((text, at) => [at + 1, text]));
    }),
    { numRuns: 300 },
  );
});
