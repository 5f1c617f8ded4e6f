/** Dynamic data masking. A mask applies to what leaves a query; conditions inside it see the real value. */
import { SqlError } from "../contract.js";
import type { Value } from "../translate/value.js";
import { familyOf, isNumber, isText, lengthOf, type Type } from "../types.js";
import { cast, literal, quote } from "../values.js";

export const DEFAULT_MASK = "default()";

const ARGUMENTS: Record<string, { count: number; form: RegExp; fits(type: Type): boolean }> = {
  default: { count: 0, form: /^\s*$/, fits: () => true },
  email: { count: 0, form: /^\s*$/, fits: isText },
  partial: { count: 3, form: /^\s*(\d+)\s*,\s*("[^"]*")\s*,\s*(\d+)\s*$/, fits: isText },
  random: { count: 2, form: /^\s*(-?\d+(?:\.\d+)?)\s*,\s*(-?\d+(?:\.\d+)?)\s*$/, fits: isNumber },
};

function parseMask(text: string, column: string): { name: string; args: string[] } {
  const [, given, list = ""] = /^\s*(\w+)\s*\((.*)\)\s*$/s.exec(text) ?? [];
  if (given === undefined)
    throw new SqlError(16006, `Invalid data masking format for the function in column '${column}'.`);
  const name = given.toLowerCase();
  const expected = Object.hasOwn(ARGUMENTS, name) ? ARGUMENTS[name] : undefined;
  if (!expected) throw new SqlError(16002, `Invalid data masking function in column '${column}'.`);
  const args = expected.form.exec(list)?.slice(1);
  if (args) return { name, args };
  const count = list.trim() === "" ? 0 : list.replace(/"[^"]*"/g, "").split(",").length;
  throw count === expected.count
    ? new SqlError(16005, `Invalid argument for data masking function '${name}' for column '${column}'.`)
    : new SqlError(16004, `Incorrect number of parameters for data masking function '${name}' for column '${column}'.`);
}

/** Gives the function as the catalog spells it. */
export function checkedMask(text: string, column: string, type: Type): string {
  const { name, args } = parseMask(text, column);
  if (ARGUMENTS[name]?.fits(type)) return `${name}(${args.join(", ")})`;
  throw new SqlError(16003, `The data type of column '${column}' does not support data masking function '${name}'.`);
}

function defaultFor(type: Type): string {
  if (isText(type)) return "'XXXX'";
  if (type.name === "date" || type.name === "datetime2") return "'1900-01-01'";
  if (type.name === "time") return literal(0n, type);
  if (type.name === "uniqueidentifier") return literal("00000000-0000-0000-0000-000000000000", type);
  return familyOf(type) === "binary" ? literal(Uint8Array.of(0x30), type) : "0";
}

function replacement({ sql, type }: Value, mask: string): string {
  const { name, args } = parseMask(mask, "");
  if (name === "email") return `left(${sql}, 1) || 'XXX@XXXX.com'`;
  if (name === "random") return `${args[0]} + random() * (${args[1]} - ${args[0]})`;
  if (name === "default") return defaultFor(type);
  const [first, padding, last] = [Number(args[0]), quote(args[1]?.slice(1, -1) ?? ""), Number(args[2])];
  const around = `left(${sql}, ${first}) || ${padding} || right(${sql}, ${last})`;
  return `CASE WHEN length(${sql}) > ${first + last} THEN ${around} ELSE ${padding} END`;
}

/** The value as its reader gets it. */
export function shown(value: Value): Value {
  const { mask, type } = value;
  if (mask === undefined) return value;
  const whole = replacement(value, mask);
  const fitted =
    isText(type) && lengthOf(type) <= 8000 ? `left(${whole}, ${lengthOf(type)})` : cast(`(${whole})`, type);
  return { ...value, mask: undefined, sql: `CASE WHEN ${value.sql} IS NOT NULL THEN ${fitted} END` };
}
