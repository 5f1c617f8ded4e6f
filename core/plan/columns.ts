/** The tables that a plan names, and the types that it gives their columns. */
import { type ColumnType, sameColumnType } from "../column-types.js";
import { columnName, eventNames, type Stem, stemOf } from "../events/names.js";
import type { Plan, PlannedProperties } from "../manifest/plan.js";
import { canWiden } from "../mapping/widening.js";
import { columnTypeOf } from "./types.js";

/** By table, and then by column. */
export type PlannedColumns = Map<string, Map<string, ColumnType>>;

/** For each type of event: where its planned keys are sent. SDKs differ in where they put an identify's traits. */
export const SECTIONS = {
  track: { parts: [["properties"]], tables: [] },
  identify: { parts: [["traits"], ["context", "traits"]], tables: ["identifies", "users"] },
  group: { parts: [["traits"]], tables: ["groups"] },
  page: { parts: [["properties"]], tables: ["pages"] },
  screen: { parts: [["properties"]], tables: ["screens"] },
} as const;
export type Section = keyof typeof SECTIONS;
export const OTHER_SECTIONS = ["identify", "group", "page", "screen"] as const;

const STYLE = { blendo: false, escapesReserved: true };

function columnOf(keys: readonly string[]): string {
  return columnName(keys.reduce<Stem | undefined>((parent, key) => stemOf(key, parent), undefined) as Stem, STYLE);
}

/** A key that is named like a standard column gets its part's name in front, as does every key of the context. */
function columnsOf(part: readonly string[], property: string): string[] {
  const keys = property.split(".");
  return part[0] === "context" ? [columnOf([...part, ...keys])] : [columnOf(keys), columnOf([...part, ...keys])];
}

/** Where a plan contradicts itself. `properties` are the two that cannot both be as they are. */
export interface Conflict {
  path: string[];
  message: string;
  properties: { type: string }[];
}

export function plannedColumns(plan: Plan, onConflict?: (conflict: Conflict) => void): PlannedColumns {
  const planned: PlannedColumns = new Map();
  const owners = new Map<string, { type: string }>();
  const add = (table: string, section: Section, properties: PlannedProperties, at: string[]): void => {
    const columns = planned.get(table) ?? new Map<string, ColumnType>();
    planned.set(table, columns);
    for (const [key, property] of Object.entries(properties)) {
      const path = [...at, key];
      const outer = parentsOf(key).find((parent) => Object.hasOwn(properties, parent));
      if (outer !== undefined)
        onConflict?.({ path, message: `${outer} is planned too, and is stored whole`, properties: [] });
      const type = columnTypeOf(property.type);
      const names = SECTIONS[section].parts.flatMap((part) => columnsOf(part, key));
      const taken = names.find((name) => !sameColumnType(columns.get(name) ?? type, type));
      const other = taken === undefined ? undefined : owners.get(`${table}.${taken}`);
      if (other) {
        const message = `Another planned property has the column ${table}.${taken}, as ${other.type}`;
        onConflict?.({ path, message, properties: [property, other] });
        continue;
      }
      for (const name of names) {
        columns.set(name, type);
        owners.set(`${table}.${name}`, property);
      }
    }
  };
  for (const [name, properties] of Object.entries(plan.events)) {
    add(eventNames(name, STYLE).table, "track", properties, ["events", name]);
  }
  for (const section of OTHER_SECTIONS) {
    const properties = plan[section];
    if (properties) for (const table of SECTIONS[section].tables) add(table, section, properties, [section]);
  }
  return planned;
}

/** `a.b.c` gives `a` and `a.b`. */
export function parentsOf(property: string): string[] {
  return Array.from(property.matchAll(/\./g), ({ index }) => property.slice(0, index));
}

/** A stored column takes its planned type only where that keeps its values. `hasRefused` is what an attempt found. */
export function typeToKeep(planned: ColumnType, stored: ColumnType | undefined, hasRefused: boolean): ColumnType {
  return stored && (hasRefused || !canWiden(stored, planned)) ? stored : planned;
}
