/** The columns of an entity set, from `$metadata`, and how OData v2 spells their values in JSON. */
import { XMLParser } from "fast-xml-parser";
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { unreadable } from "../../io/input.js";

export interface Property {
  name: string;
  type: ColumnType;
  /** Such as `Edm.Decimal`. */
  edmType: string;
  /** For a value that is text. What it cannot read it leaves for the column to refuse. */
  decode?: ((text: string) => unknown) | undefined;
}

export interface EntitySet {
  name: string;
  properties: Property[];
  key: string[];
  hasDeltas: boolean;
}

type Element = Record<string, string | undefined>;
interface Schema {
  EntityType?: { Name: string; Key?: { PropertyRef?: Element[] }; Property?: Element[] }[];
  EntityContainer?: { EntitySet?: Element[] }[];
}

const REMEMBERED_VALUES = 4096;
const LISTS = ["Schema", "EntityType", "Property", "PropertyRef", "EntityContainer", "EntitySet"];

/** `/Date(ms)/`, perhaps with an offset in minutes, as ISO 8601. */
export function isoDateTime(text: string): string {
  const [, ms, offset = 0] = /^\/Date\((-?\d{1,16})([+-]\d{1,4})?\)\/$/.exec(text) ?? [];
  const date = new Date(Number(ms) - Number(offset) * 60_000);
  return Number.isNaN(date.getTime()) ? text : date.toISOString().replace("T00:00:00.000Z", "");
}

function isoTime(text: string): string {
  const match = /^PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(\.\d+)?S)?$/.exec(text);
  if (!match) return text;
  return [1, 2, 3].map((part) => (match[part] ?? "").padStart(2, "0")).join(":") + (match[4] ?? "");
}

/** Most of a column's days and times come again and again. */
function remembering(decode: (text: string) => string): (text: string) => string {
  const known = new Map<string, string>();
  return (text) => {
    let decoded = known.get(text);
    if (decoded === undefined) {
      decoded = decode(text);
      if (known.size < REMEMBERED_VALUES) known.set(text, decoded);
    }
    return decoded;
  };
}

const SIMPLE_TYPES = new Map<string, ColumnType>([
  ["Edm.Boolean", { name: "bit" }],
  ["Edm.Byte", { name: "smallint" }],
  ["Edm.SByte", { name: "smallint" }],
  ["Edm.Int16", { name: "smallint" }],
  ["Edm.Int32", { name: "int" }],
  ["Edm.Int64", { name: "bigint" }],
  ["Edm.Single", { name: "real" }],
  ["Edm.Double", { name: "float" }],
  ["Edm.Guid", { name: "uniqueidentifier" }],
]);

function columnOf(element: Element): Omit<Property, "edmType"> {
  const { Name: name = "", Type = "" } = element;
  switch (Type) {
    case "Edm.Decimal": {
      const digits = Number(element.Precision);
      // With a floating point, all the digits may be on either side of it.
      const floats = element.Scale === undefined ? element["variable-scale"] === "true" : !/^\d+$/.test(element.Scale);
      const [precision, scale] = floats ? [digits * 2, digits] : [digits, Number(element.Scale ?? 0)];
      const fits = precision >= 1 && precision <= 38 && scale <= precision;
      return { name, type: fits ? { name: "decimal", precision, scale } : TEXT };
    }
    case "Edm.DateTime":
    case "Edm.DateTimeOffset":
      return {
        name,
        type: element["display-format"] === "Date" ? { name: "date" } : INSTANT,
        decode: remembering(isoDateTime),
      };
    case "Edm.Time":
      return { name, type: { name: "time", scale: 6 }, decode: remembering(isoTime) };
    case "Edm.Binary":
      return { name, type: { name: "varbinary", length: "max" }, decode: (text) => Buffer.from(text, "base64") };
    default:
      return { name, type: SIMPLE_TYPES.get(Type) ?? TEXT };
  }
}

function schemasIn(xml: string): Schema[] {
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: "",
    removeNSPrefix: true,
    processEntities: false,
    isArray: (name, _path, _isLeaf, isAttribute) => !isAttribute && LISTS.includes(name),
  });
  try {
    return [...parser.parse(xml).Edmx.DataServices.Schema];
  } catch {
    throw unreadable("The answer to $metadata is not an OData schema.", "Check that the URL is the service's root.");
  }
}

/** The set of that name or, without a name, the only one that holds rows. */
export function readEntitySet(xml: string, wanted: string | undefined): EntitySet {
  const schemas = schemasIn(xml);
  const sets = schemas.flatMap(({ EntityContainer = [] }) =>
    EntityContainer.flatMap(({ EntitySet = [] }) => EntitySet),
  );
  const ofRows = sets.filter(({ Name }) => !Name?.startsWith("DeltaLinksOf"));
  const [set, ...others] = wanted === undefined ? ofRows : ofRows.filter(({ Name }) => Name === wanted);
  const type = schemas
    .flatMap(({ EntityType = [] }) => EntityType)
    .find(({ Name }) => Name === set?.EntityType?.split(".").at(-1));
  if (!set?.Name || !type || others.length > 0) {
    const problem = `The service has ${wanted ? `no entity set ${excerpt(wanted)}` : `${ofRows.length} entity sets`}.`;
    const remedy = `Set entitySet to one of: ${ofRows.map(({ Name }) => Name).join(", ")}.`;
    throw new FabdestError("SETTINGS_INVALID", problem, remedy);
  }
  return {
    name: set.Name,
    properties: (type.Property ?? []).map((element) => ({ ...columnOf(element), edmType: element.Type ?? "" })),
    key: (type.Key?.PropertyRef ?? []).map(({ Name = "" }) => Name),
    hasDeltas: set["change-tracking"] === "true" || sets.some(({ Name }) => Name === `DeltaLinksOf${set.Name}`),
  };
}
