import fc from "fast-check";
import { expect, test } from "vitest";
import { outlineOf, parseBody } from "../../core/events/body.js";
import { parseJson, stringifyJson } from "../../core/values/json.js";

const marksOfJson = fc.string({ unit: fc.constantFrom(...'"\\,:[]{} é😀') });
const key = fc.oneof(fc.constantFrom('"batch"', '"b\\u0061tch"', '"__proto__"'), marksOfJson.map(JSON.stringify));
const blank = fc.constantFrom("", "", " ", "\r\n\t");
const padded = (text) => fc.tuple(blank, text, blank).map((parts) => parts.join(""));
const { body } = fc.letrec((tie) => ({
  value: padded(
    fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("null", "1", JSON.stringify("long".repeat(200))),
      fc.constantFrom("9007199254740993", "0.10000000000000001", "1e400", "1E-400", "-0.12345678901234"),
      marksOfJson.map(JSON.stringify),
      tie("array"),
      tie("object"),
    ),
  ),
  array: fc.array(tie("value"), { maxLength: 5 }).map((members) => `[${members}]`),
  pairs: fc.array(
    fc.tuple(padded(key), tie("value")).map((pair) => pair.join(":")),
    { maxLength: 3 },
  ),
  object: tie("pairs").map((pairs) => `{${pairs}}`),
  body: fc
    .tuple(tie("pairs"), padded(tie("array")), tie("pairs"))
    .map(([before, batch, after]) => `{${[...before, `"batch" :${batch}`, ...after]}}`),
}));
/** One character is put in, taken out or replaced. */
const damaged = fc
  .tuple(body, fc.nat(), fc.constantFrom("", ...'"\\,:[]{}'), fc.nat(1))
  .map(([text, place, char, cut]) => {
    const places = [...text.matchAll(/[^long]/gu)].map(({ index }) => index);
    const at = places[place % places.length];
    return (text.slice(0, at) + char + text.slice(at + cut)).toWellFormed();
  });

function outcome(parse) {
  try {
    return stringifyJson(parse());
  } catch (error) {
    return String(error);
  }
}

test.each([
  ["whole", body],
  ["damaged", damaged],
])("a %s body gives the same value or the same error in parts as at once", (_, texts) => {
  let split = 0;
  fc.assert(
    fc.property(texts, (text) => {
      const bytes = Buffer.from(text);
      const outline = outlineOf(bytes);
      if (outline) split++;
      const given = [];
      const parse = (part) => {
        given.push(part);
        return parseJson(part);
      };
      const whole = outcome(() => parseJson(text));
      expect(outcome(() => parseBody(bytes, parse, outline))).toBe(whole);
      expect(given.includes(text)).toBe(!outline || whole.startsWith("SyntaxError"));
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(split).toBeGreaterThan(300);
});
