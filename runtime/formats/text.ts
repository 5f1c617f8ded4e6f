/** What the readers of text share. */

export const ENCODING_REMEDY =
  "Save it as UTF-8, or name its encoding, such as --encoding windows-1252 or --encoding utf-16le (encoding).";

/** With an object, or an array of them. A CSV header may start with a bracket too. */
export function startsAsJson(head: string): boolean {
  return /^\s*(?:\{\s*["}]|\[\s*[{\]])/.test(head);
}
