/** What `omit`, `hash` and `rename` make of a column, in every job. */
import { globSource } from "../glob.js";
import type { ColumnRuleSettings } from "../manifest/privacy.js";
import { looseName } from "../mapping/names.js";

export interface ColumnRule {
  action: "keep" | "omit" | "hash";
  /** In the table. */
  name: string;
}

export const isPattern = (name: string): boolean => name.includes("*");

/** Gives what each `*` stood for, or undefined where the column is not meant. */
type Matcher = (column: string) => string[] | undefined;

function matcherOf(written: string): Matcher {
  if (!isPattern(written)) return (column) => (looseName(column) === looseName(written) ? [] : undefined);
  // Underscores count in a pattern, or `*_ip` would take `zip`.
  const parts = written.split(/\*+/).map((part) => globSource(part).replace(/[_ ]/g, "[_ ]"));
  const pattern = new RegExp(`^${parts.join("(.*)")}$`, "is");
  return (column) => pattern.exec(column)?.slice(1);
}

export class ColumnRules {
  private readonly omitted: Matcher[];
  private readonly hashed: Matcher[];
  private readonly renamed: { from: string; to: string; match: Matcher }[];

  constructor(private readonly settings: ColumnRuleSettings) {
    this.omitted = settings.omit.map(matcherOf);
    this.hashed = settings.hash.map(matcherOf);
    this.renamed = Object.entries(settings.rename)
      .map(([from, to]) => ({ from, to, match: matcherOf(from) }))
      .sort((a, b) => Number(isPattern(a.from)) - Number(isPattern(b.from)));
  }

  get isEmpty(): boolean {
    return this.omitted.length + this.hashed.length + this.renamed.length === 0;
  }

  /** `omit` and `hash` may name the column as the source does or as the table does. `omit` comes first. */
  ruleFor(column: string): ColumnRule {
    const name = this.newName(column);
    const isIn = (matchers: Matcher[]): boolean => matchers.some((match) => match(column) ?? match(name));
    return { action: isIn(this.omitted) ? "omit" : isIn(this.hashed) ? "hash" : "keep", name };
  }

  /** The names and patterns of the settings that mean none of these columns. */
  unused(columns: string[]): string[] {
    const { omit, hash, rename } = this.settings;
    const meansNone = (names: string[]) => (written: string) => !names.some(matcherOf(written));
    const eitherName = [...columns, ...columns.map((column) => this.newName(column))];
    return [...[...omit, ...hash].filter(meansNone(eitherName)), ...Object.keys(rename).filter(meansNone(columns))];
  }

  /** What the source calls a column of the table. */
  sourceName(name: string): string {
    for (const { from, to } of this.renamed) {
      const parts = matcherOf(to)(name);
      if (parts) return filled(from, parts);
    }
    return name;
  }

  private newName(column: string): string {
    const exact = this.renamed.find(({ from }) => from === column);
    if (exact) return exact.to;
    for (const { to, match } of this.renamed) {
      const parts = match(column);
      if (parts) return filled(to, parts);
    }
    return column;
  }
}

function filled(pattern: string, parts: string[]): string {
  let next = 0;
  return pattern.replace(/\*+/g, (stars) => parts[next++] ?? stars);
}
