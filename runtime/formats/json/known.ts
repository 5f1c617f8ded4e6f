/** Tells, without parsing it, that a record has nothing new for a source's columns and types. Most have not. */
import { EXACT_DIGITS } from "../../../core/values/plain-number.js";
import type { TypeFinder } from "../../../core/values/type-finder.js";

/** These keep each search within the size that V8 optimises, and within its stack. */
const COLUMNS_PER_PATTERN = 50;
const MAX_NAME_CHARS = 128;
const MAX_RECORD_CHARS = 65_536;
const ANY_SCALAR = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+`;

function valuePattern({ kind, wholeDigits, scale }: TypeFinder): string {
  if (kind === "text") return ANY_SCALAR;
  if (kind !== "number") return kind === "bit" ? "null|true|false" : "null";
  const whole = wholeDigits > 0 ? String.raw`\d{1,${Math.min(wholeDigits, EXACT_DIGITS)}}` : "0";
  const fraction = scale > 0 ? String.raw`(?:\.\d{1,${Math.min(scale, EXACT_DIGITS)}})?` : "";
  return String.raw`null|-?(?![\d.]{${EXACT_DIGITS + 1}})${whole}${fraction}`;
}

/** The test takes flat records with any of the columns, in their order. It does not check that they are JSON. */
export function knownRecordTest(names: string[], types: TypeFinder[]): (text: string) => boolean {
  const properties = names.map((name, index) => {
    if (name.length > MAX_NAME_CHARS) return "";
    const key = `${JSON.stringify(name).replace(/[^\w"]/g, "\\$&")}:`;
    // A key that is there cannot be passed over, so a record that fails does so in linear time.
    return `(?:${key} ?(?:${valuePattern(types[index] as TypeFinder)})(?:, ?|(?=\\}))|(?!${key}))`;
  });
  const patterns: RegExp[] = [];
  while (properties.length > 0) patterns.push(new RegExp(properties.splice(0, COLUMNS_PER_PATTERN).join(""), "y"));
  return (text) => {
    if (text.length > MAX_RECORD_CHARS || !text.startsWith("{")) return false;
    let at = 1;
    for (const pattern of patterns) {
      pattern.lastIndex = at;
      if (!pattern.test(text)) return false;
      at = pattern.lastIndex;
    }
    return at === text.length - 1;
  };
}
