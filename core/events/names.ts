/** RudderStack's names for schemas, tables and columns, extended to the text for which it has none. */
import { RESERVED_WORDS } from "./reserved-words.js";

export const DISCARDS_TABLE = "rudder_discards";
export const REJECTED_TABLE = "fabdest_rejected";
/** Holds the properties of tracks that have no name. */
const UNNAMED_TABLE = "_unnamed";

export const STANDARD_TABLES: ReadonlySet<string> = new Set([
  ...["tracks", "identifies", "users", "pages", "screens", "groups", "aliases"],
  ...[DISCARDS_TABLE, REJECTED_TABLE],
]);

/** Every table that we or RudderStack made for events has these. A table without them is someone else's. */
const EVENT_TABLE_MARKS = ["id", "received_at", "uuid_ts"];

export function isEventTable(columns: { name: string }[]): boolean {
  const find = columnFinder(columns);
  return EVENT_TABLE_MARKS.every((name) => find(name) !== undefined);
}

export interface NameStyle {
  blendo: boolean;
  escapesReserved: boolean;
}

/** One less than Fabric allows, as in RudderStack. */
const NAME_LENGTH = 127;
const WORD = /[A-Z]?[a-z]+\d*|[A-Z]+\d+|\d+[A-Z]?[a-z]+|\d+[A-Z]*|[A-Z]+(?![a-z])/g;
const SCHEMA_WORD = /[A-Z]?[a-z]+|\d+|[A-Z]+(?![a-z])/g;
const FOREIGN_WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}]*/gu;

/** Up and then down, so that no two names differ only in a way that a case-insensitive warehouse ignores. */
export function foldCase(name: string): string {
  return name.toUpperCase().toLowerCase();
}

/** A name that differs only in case is the same column, unless the table has both. */
export function columnFinder<T extends { name: string }>(columns: T[]): (name: string) => T | undefined {
  const byName = new Map(columns.map((column) => [column.name, column]));
  for (const column of columns) {
    const folded = foldCase(column.name);
    if (!byName.has(folded)) byName.set(folded, column);
  }
  return (name) => byName.get(name);
}

function codePoints(text: string): string[] {
  return [...text.trim()].map((char) => `u${char.codePointAt(0)?.toString(16)}`);
}

function wordsOf(key: string): string[] {
  const latin = key.match(WORD);
  if (latin) return latin.map((word) => word.toLowerCase());
  return foldCase(key).normalize("NFC").match(FOREIGN_WORD) ?? codePoints(key.replace(/[\0-\x7f]/g, ""));
}

/** No name needs more of a key than this, and the patterns above are slow on very long text. */
export const shorten = (key: string): string => key.slice(0, 8 * NAME_LENGTH);

/** As much of a path of keys as can show in a name, so that naming a key costs no more for the keys above it. */
export interface Stem {
  joined: string;
  words: string;
}

export function stemOf(wholeKey: string, parent?: Stem): Stem {
  const key = shorten(wholeKey);
  if (!parent) return { joined: key, words: wordsOf(key).join("_") };
  const [joined, words] = [parent.joined.slice(0, 2 * NAME_LENGTH), parent.words.slice(0, 2 * NAME_LENGTH)];
  return { joined: `${joined}_${key}`, words: [...(words === "" ? [] : [words]), ...wordsOf(key)].join("_") };
}

function snakeCase({ joined, words }: Stem): string {
  const leading = /^_*/.exec(joined)?.[0] ?? "";
  const name = leading + words || codePoints(joined).join("_");
  return /^\d/.test(name) ? `_${name}` : name;
}

function blendoCase({ joined }: Stem): string {
  const name = joined.replace(/[^A-Za-z\d$\\]/g, "_");
  return (/^[A-Za-z_]/.test(name) ? name : `_${name}`).toLowerCase();
}

function finish(name: string, style: NameStyle): string {
  const escaped = style.escapesReserved && RESERVED_WORDS.has(name) ? `_${name}` : name;
  return escaped.slice(0, NAME_LENGTH).replace(/[\ud800-\udbff]$/, "");
}

export function columnName(stem: Stem, style: NameStyle): string {
  return finish((style.blendo ? blendoCase : snakeCase)(stem) || "_empty", style);
}

/** The table for an event's name, and the value of its `event` column. */
export function eventNames(text: string, style: NameStyle): { table: string; event: string } {
  const snake = snakeCase(stemOf(text));
  const event = style.blendo ? text.trim().toLowerCase() : snake;
  if (event === "") return { table: UNNAMED_TABLE, event };
  // A table's name cannot hold a backslash.
  const name = style.blendo ? blendoCase(stemOf(text)).replaceAll("\\", "_") : snake;
  const isTaken = STANDARD_TABLES.has(name) || (style.escapesReserved && name === "accounts");
  return { table: finish(isTaken ? `_${name}` : name, style), event };
}

/** A name in lower snake case is already a schema's name. Any other is converted as RudderStack does. */
export function schemaName(namespace: string): string {
  const words = (namespace.match(SCHEMA_WORD) ?? ["stringempty"]).join("_").toLowerCase();
  const name = /^[a-z_][a-z\d_]*$/.test(namespace) ? namespace : words.replace(/^\d/, "_$&");
  return finish(name, { blendo: false, escapesReserved: true });
}
