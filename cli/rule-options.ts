/** The column rules of `load`, `preview`, `sync`, `mirror` and `verify`. */
import { type Command, InvalidArgumentError } from "commander";
import type { ColumnRuleSettings } from "../core/manifest/privacy.js";
import { addNames } from "./arguments.js";

export type RuleOptions = Partial<ColumnRuleSettings>;

export function addPair(text: string, pairs: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write a column's name, = and the new name or the value.");
  return { ...pairs, [text.slice(0, equals)]: text.slice(equals + 1) };
}

export function withRuleOptions(command: Command): Command {
  return command
    .option("--omit <a[,b]>", "leave these columns out; * is any text", addNames)
    .option("--hash <a[,b]>", "store a keyed hash in place of these columns' values; * is any text", addNames)
    .option("--rename <from=to>", "give a column another name in the table; repeatable", addPair);
}

/** Flags add to the declared rules, so that no flag can let a private column through. */
export function rulesOf(flags: RuleOptions, declared: RuleOptions = {}): ColumnRuleSettings {
  return {
    omit: [...(declared.omit ?? []), ...(flags.omit ?? [])],
    hash: [...(declared.hash ?? []), ...(flags.hash ?? [])],
    rename: { ...declared.rename, ...flags.rename },
  };
}
