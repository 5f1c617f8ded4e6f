/** A choice of columns and rows. SAP is not known to apply it to deltas, so it is applied here as well. */
import { FabdestError } from "../../../core/errors.js";
import type { OdpSource } from "../../../core/manifest/odp.js";
import { requireColumn } from "../../../core/mapping/names.js";
import { describesChange } from "../../../core/mirror/change-columns.js";
import type { EntitySet, Property } from "./metadata.js";
import type { Entity } from "./pages.js";

type FilterValue = string | number;
interface Range {
  from?: FilterValue | undefined;
  to?: FilterValue | undefined;
}

interface Condition {
  property: Property;
  /** In OData's syntax. */
  text: string;
  holds(entity: Entity): boolean;
}

export interface Selection {
  columns: Property[];
  /** `$select` and `$filter`, or empty. Equal selections have equal queries. */
  query: string;
  /** The first column whose value puts the row outside the filter. */
  excludedBy(entity: Entity): string | undefined;
}

const NUMBER_SUFFIXES = new Map<string, string>(
  Object.entries({ Byte: "", SByte: "", Int16: "", Int32: "", Int64: "L", Decimal: "M" }).map(
    ([name, suffix]) => [`Edm.${name}`, suffix] as const,
  ),
);

function literal({ name, edmType, type }: Property, value: FilterValue): string {
  const text = String(value);
  const refuse = (advice: string): never => {
    throw new FabdestError("SETTINGS_INVALID", `A value in the filter does not fit ${name}.`, advice);
  };
  if (edmType === "Edm.String") {
    return typeof value === "string"
      ? `'${text.replaceAll("'", "''")}'`
      : refuse("Write text, with its leading zeros.");
  }
  if (type.name === "date")
    return /^\d{4}-\d\d-\d\d$/.test(text) ? `datetime'${text}T00:00:00'` : refuse("Write YYYY-MM-DD.");
  const suffix = NUMBER_SUFFIXES.get(edmType) ?? refuse("Filter on a column of text, dates or exact numbers.");
  return /^-?\d{1,15}(\.\d+)?$/.test(text) ? text + suffix : refuse("Write a number of up to 15 digits.");
}

function conditionOn(property: Property, wanted: FilterValue | FilterValue[] | Range): Condition {
  const { name, edmType, decode } = property;
  const isRange = typeof wanted === "object" && !Array.isArray(wanted);
  const ranges: Range[] = isRange ? [wanted] : [wanted].flat().map((value) => ({ from: value, to: value }));
  const comparable = NUMBER_SUFFIXES.has(edmType) ? Number : String;
  const compare = (operator: string, value: FilterValue | undefined): string[] =>
    value === undefined ? [] : [`${name} ${operator} ${literal(property, value)}`];
  const parts = ranges.map(({ from, to }) =>
    (from === to ? compare("eq", from) : [...compare("ge", from), ...compare("le", to)]).join(" and "),
  );
  return {
    property,
    text: `(${parts.join(" or ")})`,
    holds(entity) {
      // SAP has no NULL: an empty date is less than any other.
      const given = entity[name] ?? "";
      const value = comparable(decode && typeof given === "string" ? decode(given) : given);
      return ranges.some(
        ({ from, to }) =>
          (from === undefined || value >= comparable(from)) && (to === undefined || value <= comparable(to)),
      );
    },
  };
}

/** `key` is always read, and so is whatever tells the kind of a change. */
export function selectionOf(set: EntitySet, settings: OdpSource, key: string[]): Selection {
  const source = { label: set.name, columns: set.properties };
  const propertyNamed = (name: string): Property => set.properties[requireColumn(source, name)] as Property;
  const conditions = Object.entries(settings.filter)
    .map(([name, wanted]) => conditionOn(propertyNamed(name), wanted))
    .sort((a, b) => (a.text < b.text ? -1 : 1));
  const chosen = settings.columns && [...settings.columns, ...key].map(propertyNamed);
  const tellsChange = ({ name }: Property): boolean => describesChange(name) || /^(ROCANCEL|RECORDMODE)$/.test(name);
  const columns = set.properties.filter((each) => !chosen || chosen.includes(each) || tellsChange(each));
  const read = set.properties.filter((each) => columns.includes(each) || conditions.some((c) => c.property === each));
  const query = [
    chosen ? `$select=${read.map(({ name }) => encodeURIComponent(name)).join()}` : [],
    conditions.length > 0 ? `$filter=${encodeURIComponent(conditions.map(({ text }) => text).join(" and "))}` : [],
  ];
  return {
    columns,
    query: query.flat().join("&"),
    excludedBy: (entity) => conditions.find((condition) => !condition.holds(entity))?.property.name,
  };
}
