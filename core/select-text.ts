/** Tells a T-SQL text that only reads from one that may do more. T-SQL needs no semicolon between statements. */
import { excerpt, FabdestError } from "./errors.js";

/** Every statement that changes something has one of these, and none can be a name without quotes. */
const WRITES = new RegExp(
  "^(?:INSERT|UPDATE|DELETE|MERGE|INTO|TRUNCATE|CREATE|ALTER|DROP|GRANT|DENY|REVOKE|EXEC|EXECUTE|BEGIN|COMMIT|ROLLBACK|" +
    "SAVE|SET|SETUSER|REVERT|USE|KILL|DBCC|BACKUP|RESTORE|SHUTDOWN|CHECKPOINT|RECONFIGURE|UPDATETEXT|WRITETEXT|TRIGGER|" +
    "OPENQUERY)$",
);
/** Query hints that share a word with a statement. */
const HINTS = /^(?:MERGE (?:JOIN|UNION)|USE (?:HINT|PLAN))$/;

const BLANK = String.raw`\s+|--[^\r\n]*(?:\r?\n|$)`;
const QUOTED = String.raw`N?'[^']*'|"[^"]*"|\[[^\]]*(?:\]\][^\]]*)*\]`;
/** `1COMMIT` is a number and a statement, so a number that runs into a word is no token. */
const NUMBER = String.raw`(?:0x[\da-f]*|\d+(?:\.\d*)?(?:e[+-]?\d+)?)(?![\p{L}\d_.])`;
const WORD = String.raw`[a-z_@#][\w@#$]*`;
const SIGN = String.raw`(?!--)[^'"[\d]`;
const TOKEN = new RegExp(`(${BLANK})|${QUOTED}|${NUMBER}|${WORD}|${SIGN}`, "iuy");

interface Token {
  /** In upper case. */
  text: string;
  start: number;
  /** How many parentheses are open around it. */
  depth: number;
}

function refuse(problem: string): never {
  throw new FabdestError(
    "SETTINGS_INVALID",
    problem,
    "Give a SELECT. Change tables with `fabdest sync`, or in the stack.",
  );
}

/** Comments nest. */
function endOfComment(sql: string, start: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  for (let depth = 0, mark = marks.exec(sql); mark; mark = marks.exec(sql)) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return refuse("The query has a comment that never ends.");
}

function tokensOf(sql: string): Token[] {
  const tokens: Token[] = [];
  for (let start = 0, depth = 0; start < sql.length; ) {
    if (sql.startsWith("/*", start)) {
      start = endOfComment(sql, start);
      continue;
    }
    TOKEN.lastIndex = start;
    const [text, blank] = TOKEN.exec(sql) ?? refuse(`The query cannot be read from ${excerpt(sql.slice(start))} on.`);
    if (text === ")") depth--;
    if (!blank) tokens.push({ text: text.toUpperCase(), start, depth });
    if (text === "(") depth++;
    start += text.length;
  }
  return tokens;
}

function checkedTokens(sql: string): Token[] {
  const tokens = tokensOf(sql);
  const first = tokens.find(({ text }) => text !== ";" && text !== "(");
  if (first?.text !== "SELECT" && first?.text !== "WITH") refuse("A query must be a SELECT.");
  const write = tokens.find(({ text }, at) => WRITES.test(text) && !HINTS.test(`${text} ${tokens[at + 1]?.text}`));
  if (write) refuse(`A query must be a SELECT that only reads, and this one has ${write.text}.`);
  return tokens;
}

export function checkOnlyReads(sql: string): void {
  checkedTokens(sql);
}

/** A WITH clause that gives the query's rows the name `alias`. T-SQL lets no query with a WITH of its own be nested. */
export function asCommonTable(sql: string, alias: string): string {
  const outer = checkedTokens(sql).filter(({ depth }) => depth === 0);
  const first = outer.findIndex(({ text }) => text !== ";");
  const end = outer.slice(first).find(({ text }) => text === ";")?.start ?? sql.length;
  if (outer.some(({ text, start }) => start > end && text !== ";")) refuse("A query must be one SELECT.");
  const begin = outer[first]?.start;
  const main = outer[first]?.text === "WITH" ? outer.find(({ text }) => text === "SELECT")?.start : undefined;
  const head = main === undefined ? "WITH" : `${sql.slice(begin, main)},`;
  return `${head} ${alias} AS (${sql.slice(main ?? begin, end)}\n)`;
}
