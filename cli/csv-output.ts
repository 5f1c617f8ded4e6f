/** CSV that is safe to open in a spreadsheet. */

/** Spreadsheets skip white space before a formula, and some take the full-width signs too. */
const FORMULA = /^[\t\r\n]|^[\s\p{Cc}]*[=+\-@＝＋－＠]/u;
/** Exact decimals and bigints arrive as text, and a negative one is no formula. */
const NEGATIVE_NUMBER = /^-\d+(\.\d+)?(e[+-]?\d+)?$/;

/** NULL is an empty field and empty text is `""`. Text that could run gets an apostrophe in front. */
function field(value: unknown): string {
  if (value === null || value === undefined) return "";
  const text = String(value);
  const couldRun = FORMULA.test(text) && !NEGATIVE_NUMBER.test(text);
  if (!couldRun && !/^$|[",;\t\r\n]/.test(text)) return text;
  return `"${couldRun ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

export function printCsvLine(values: unknown[]): void {
  process.stdout.write(`${values.map(field).join(",")}\n`);
}
