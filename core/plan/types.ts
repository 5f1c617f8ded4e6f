/** The types that a plan can give a property: which values each takes, and its column's type. */
import { type ColumnType, INSTANT, parseColumnType, TEXT } from "../column-types.js";
import { excerpt, FabdestError } from "../errors.js";
import type { EventJson } from "../events/json.js";
import { BIGINT, BIT, FLOAT, holds, isNumber, isoInstant, spelledNumber } from "../events/values.js";
import { isNumberKind, isStringKind, JSON_ARRAY, JSON_FALSE, JSON_TRUE } from "../json/tape.js";

export interface PropertyType {
  column: ColumnType;
  takes(json: EventJson, token: number): boolean;
}

function isNumberOf(type: ColumnType, value: ReturnType<EventJson["valueAt"]> | undefined): boolean {
  return isNumber(value) && holds(type, value);
}

const numeric = (column: ColumnType): PropertyType => ({
  column,
  takes: (json, token) => isNumberKind(json.kindAt(token)) && isNumberOf(column, json.valueAt(token)),
});
const isText = (json: EventJson, token: number): boolean => isStringKind(json.kindAt(token));

/** The narrowest come first, as a first plan takes the first that fits all its values. */
export const PROPERTY_TYPES: ReadonlyMap<string, PropertyType> = new Map<string, PropertyType>([
  ["boolean", { column: BIT, takes: (json, token) => [JSON_TRUE, JSON_FALSE].includes(json.kindAt(token)) }],
  ["integer", numeric(BIGINT)],
  ["number", numeric(FLOAT)],
  ["datetime", { column: INSTANT, takes: (json, token) => isText(json, token) && !!isoInstant(json.stringAt(token)) }],
  ["string", { column: TEXT, takes: isText }],
  ["array", { column: TEXT, takes: (json, token) => json.kindAt(token) === JSON_ARRAY }],
  ["object", { column: TEXT, takes: (json, token) => json.isObject(token) }],
  ["any", { column: TEXT, takes: () => true }],
]);

export function propertyType(name: string): PropertyType {
  const named = PROPERTY_TYPES.get(name);
  if (named) return named;
  if (!/^decimal\(/.test(name)) {
    const remedy = `Write one of ${[...PROPERTY_TYPES.keys()].join(", ")}, or a decimal such as decimal(18,2).`;
    throw new FabdestError("SETTINGS_INVALID", `${excerpt(name)} is not a property's type.`, remedy);
  }
  const column = parseColumnType(name);
  // Apps send amounts as text to keep their digits.
  const takes: PropertyType["takes"] = (json, token) =>
    isNumberOf(column, isText(json, token) ? spelledNumber(json.stringAt(token)) : json.valueAt(token));
  return { column, takes };
}

export const columnTypeOf = (name: string): ColumnType => propertyType(name).column;
