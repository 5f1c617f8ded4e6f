import { SqlError } from "../contract.js";

export interface Token {
  kind: "word" | "quoted" | "variable" | "string" | "unicode" | "number" | "binary" | "symbol" | "end";
  /** Without quotes or escapes. */
  text: string;
  /** What the grammar matches: a word in upper case or a symbol. Empty for any other token. */
  key: string;
}

const patterns: [Token["kind"], RegExp][] = [
  ["symbol", /::|<>|<=|>=|!=|[-+*/%=<>(),;&|^~]|\.(?!\d)/y],
  ["variable", /@[\p{L}\p{N}_@#$]+/uy],
  ["word", /\$action|[\p{L}_#][\p{L}\p{N}_@#$]*/uy],
  ["binary", /0x[\da-f]*/iy],
  ["number", /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?/iy],
];
const blank = /\s+|--[^\n]*/y;
const commentMark = /\/\*|\*\//g;
const longestName = 128;

function matchAt(pattern: RegExp, sql: string, start: number): string | undefined {
  pattern.lastIndex = start;
  return pattern.exec(sql)?.[0];
}

function endOfComment(sql: string, start: number): number {
  let depth = 0;
  let position = start;
  do {
    const mark = matchAt(commentMark, sql, position);
    if (!mark) throw new SqlError(113, "Missing end comment mark '*/'.", 15);
    depth += mark === "/*" ? 1 : -1;
    position = commentMark.lastIndex;
  } while (depth > 0);
  return position;
}

function readQuoted(kind: Token["kind"], sql: string, start: number, closer: string): [Token, number] {
  let end = sql.indexOf(closer, start);
  while (end >= 0 && sql[end + 1] === closer) end = sql.indexOf(closer, end + 2);
  if (end < 0) {
    throw new SqlError(
      105,
      `Unclosed quotation mark after the character string '${sql.slice(start, start + 40)}'.`,
      15,
    );
  }
  return [{ kind, text: sql.slice(start, end).replaceAll(closer + closer, closer), key: "" }, end + 1];
}

function readToken(sql: string, start: number): [Token, number] {
  const first = sql[start];
  if (first === "'") return readQuoted("string", sql, start + 1, "'");
  if (first === "N" && sql[start + 1] === "'") return readQuoted("unicode", sql, start + 2, "'");
  if (first === "[" || first === '"') return readQuoted("quoted", sql, start + 1, first === "[" ? "]" : '"');
  for (const [kind, pattern] of patterns) {
    const text = matchAt(pattern, sql, start);
    if (!text) continue;
    return [{ kind, text, key: kind === "word" || kind === "symbol" ? text.toUpperCase() : "" }, start + text.length];
  }
  throw new SqlError(102, `Incorrect syntax near '${first}'.`, 15);
}

function checkName({ kind, text }: Token): void {
  if (kind !== "word" && kind !== "quoted" && kind !== "variable") return;
  if (text === "") throw new SqlError(1038, "An object or column name is missing or empty.", 15);
  if (text.length <= longestName) return;
  const start = text.slice(0, longestName);
  throw new SqlError(103, `The identifier that starts with '${start}' is too long. Maximum length is 128.`, 15);
}

export function tokenize(sql: string): Token[] {
  const tokens: Token[] = [];
  let position = 0;
  while (position < sql.length) {
    const skipped = matchAt(blank, sql, position);
    if (skipped) position += skipped.length;
    else if (sql.startsWith("/*", position)) position = endOfComment(sql, position);
    else {
      const [token, end] = readToken(sql, position);
      checkName(token);
      tokens.push(token);
      position = end;
    }
  }
  return tokens;
}
