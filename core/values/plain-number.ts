/** A double holds any number of this many digits. */
export const EXACT_DIGITS = 15;

/** A 32-bit integer does, and is quicker to add them to. */
const SMALL_DIGITS = 9;
const BLANK = 32;
const COMMA = 44;
const MINUS = 45;
const DOT = 46;
const ZERO = 48;
/** With both marks there is no doubt about either. */
const GROUPED = /^ *-?[1-9]\d{0,2}(?:(?:\.\d{3})+,|(?:,\d{3})+\.)\d+-? *$/;

/**
 * Takes apart the common spellings of a number without allocating: up to 30 digits, a decimal mark with or without
 * marks for thousands, a minus at either end and blanks around. One instance serves for all the values of a column.
 */
export class PlainNumber {
  sign = 1;
  /** The first 15 digits, not counting leading zeros, and the others. */
  head = 0;
  tail = 0;
  count = 0;
  mark: "." | "," | undefined = undefined;
  /** The digits after the mark. */
  places = 0;
  /** What stands before the mark could be the first group of a larger number. */
  mayBeThousands = false;

  /** False for any other text. */
  read(text: string): boolean {
    let start = 0;
    let end = text.length;
    while (end > 0 && text.charCodeAt(end - 1) === BLANK) end--;
    if (end === 0) return false;
    while (text.charCodeAt(start) === BLANK) start++;
    this.sign = -1;
    if (text.charCodeAt(start) === MINUS) start++;
    else if (text.charCodeAt(end - 1) === MINUS) end--;
    else this.sign = 1;
    let small = 0;
    let head = 0;
    let tail = 0;
    let count = 0;
    let point = -1;
    let isGrouped = false;
    for (let index = start; index < end; index++) {
      const digit = text.charCodeAt(index) - ZERO;
      if (digit < 0 || digit > 9) {
        if (digit !== DOT - ZERO && digit !== COMMA - ZERO) return false;
        if (point >= 0 && !isGrouped && !GROUPED.test(text)) return false;
        isGrouped = point >= 0;
        point = index;
      } else if (count < SMALL_DIGITS) {
        small = (small * 10 + digit) | 0;
        if (small !== 0) count++;
      } else if (count++ < EXACT_DIGITS) head = (count === SMALL_DIGITS + 1 ? small : head) * 10 + digit;
      else tail = tail * 10 + digit;
    }
    this.head = count <= SMALL_DIGITS ? small : head;
    this.tail = tail;
    this.count = count;
    this.mark = point < 0 ? undefined : text.charCodeAt(point) === DOT ? "." : ",";
    this.places = point < 0 ? 0 : end - point - 1;
    this.mayBeThousands = point > start && point - start <= 3 && text.charCodeAt(start) !== ZERO;
    return end > start && point !== start && count <= EXACT_DIGITS * 2;
  }
}
