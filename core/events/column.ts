/** Decides a column's type during a load, and what becomes of each value that it is given. */
import { type ColumnType, formatColumnType, INSTANT, sameColumnType, TEXT } from "../column-types.js";
import { typeToKeep } from "../plan/columns.js";
import type { Cell } from "../values/cell.js";
import { converterFor } from "../values/convert.js";
import type { Discard } from "./row.js";
import {
  BIGINT,
  FLOAT,
  hasDigitsBelowMicros,
  holds,
  Instant,
  ifFit,
  isNumber,
  isoInstant,
  kindOf,
  MIXED_DECIMAL,
  naturalType,
  spelledNumber,
  type Value,
  WHOLE_DECIMAL,
} from "./values.js";

/** What an earlier pass over the same events found out: the type that a column needs, or that it cannot change. */
export type NeededType = ColumnType | "fixed";

export interface Placement {
  /** What the column gets. With a discard, it is as near as the column can hold. */
  cell?: Exclude<Cell, null> | undefined;
  discard?: Pick<Discard, "kind" | "reason" | "value">;
}

type Family = "number" | "boolean" | "instant" | "text" | "spelled";

const FAMILIES: Record<ColumnType["name"], Family> = {
  smallint: "number",
  int: "number",
  bigint: "number",
  decimal: "number",
  real: "number",
  float: "number",
  bit: "boolean",
  date: "instant",
  datetime2: "instant",
  char: "text",
  varchar: "text",
  time: "spelled",
  uniqueidentifier: "spelled",
  varbinary: "spelled",
};

/** The types that have a quick way in, for values of their own kind. */
export type Lane = "text" | "whole" | "number" | "instant" | "boolean" | "none";

function laneOf(type: ColumnType): Lane {
  if (sameColumnType(type, TEXT)) return "text";
  if (sameColumnType(type, INSTANT)) return "instant";
  if (type.name === "bit") return "boolean";
  return type.name === "bigint" ? "whole" : type.name === "float" ? "number" : "none";
}

const ID_NAME = /(?:^|_)id$|^event_text$/i;

/** Ids and the standard columns that are not times. Each spelling of one is a value of its own. */
function isLabel(name: string, isStandard: boolean, value: Value): boolean {
  return ID_NAME.test(name) || (isStandard && !(value instanceof Instant));
}

/** The type of a new column. A label is a whole number or text, as no other type could later give its spelling back. */
export function firstType(name: string, isStandard: boolean, value: Value): ColumnType {
  const type = naturalType(value);
  return type !== BIGINT && isLabel(name, isStandard, value) ? TEXT : type;
}

/** Whether SQL can turn this float into the decimal that it was written as. */
const isShortDecimal = (value: Value): boolean => /^-?[\d.]{1,16}$/.test(String(value));

export class ColumnPlan {
  /** What the warehouse's column must be for the values so far. */
  type: ColumnType;
  lane: Lane;
  /** It holds a bigint that a float would alter. */
  hasLongInteger = false;
  /** It widened after a value that its new type may take otherwise, so the values must be placed again. */
  isStale = false;
  private hasDoubtfulValue = false;
  private readonly canChange: boolean;
  /** It turns to text rather than lose a value. */
  private readonly isLabel: boolean;

  constructor(
    readonly name: string,
    /** Its type in the warehouse, if it is there. */
    readonly stored: ColumnType | undefined,
    isStandard: boolean,
    first: Value,
    finding?: NeededType,
    /** What the stream's tracking plan says, which no value changes. */
    planned?: ColumnType,
  ) {
    this.isLabel = isLabel(name, isStandard, first);
    const canWiden = stored === undefined || ((stored.name === "bigint" || ID_NAME.test(name)) && finding !== "fixed");
    this.canChange = canWiden && !planned;
    const found = this.canChange && finding !== "fixed" ? finding : undefined;
    this.type = planned
      ? typeToKeep(planned, stored, finding !== undefined)
      : (found ?? stored ?? firstType(name, isStandard, first));
    this.lane = laneOf(this.type);
  }

  /** The cell is of the type that the column has afterwards. */
  place(sent: Value): Placement {
    const value = typeof sent === "string" ? (this.spelledValue(sent) ?? sent) : sent;
    const wider = this.canChange ? this.typeNeededFor(value, sent) : undefined;
    if (wider) {
      this.isStale ||= wider.name === "decimal" && this.hasDoubtfulValue;
      this.type = wider;
      this.lane = laneOf(wider);
    }
    const placement = this.fit(wider === TEXT ? sent : value, sent);
    this.hasLongInteger = this.lane === "whole" && (this.hasLongInteger || typeof placement.cell === "bigint");
    this.hasDoubtfulValue ||= placement.discard !== undefined || (this.lane === "number" && !isShortDecimal(value));
    return placement;
  }

  /** The value of the column's type that a text spells exactly. The ids 1.1 and 1.10 stay two. */
  private spelledValue(text: string): Value | undefined {
    const family = FAMILIES[this.type.name];
    if (family === "boolean") return text === "true" || text === "false" ? text === "true" : undefined;
    const number = family === "number" ? spelledNumber(text) : undefined;
    return this.isLabel && String(number) !== text ? undefined : number;
  }

  private typeNeededFor(value: Value, sent: Value): ColumnType | undefined {
    if (this.isLabel) return this.lane !== "text" && this.fit(value, sent).discard ? TEXT : undefined;
    const needed = naturalType(value);
    if (!isNumber(value) || needed === TEXT) return undefined;
    if (this.lane === "number") return !holds(FLOAT, value) && holds(MIXED_DECIMAL, value) ? MIXED_DECIMAL : undefined;
    if (this.lane !== "whole" || needed === BIGINT) return undefined;
    if (needed === WHOLE_DECIMAL || (needed === FLOAT && !this.hasLongInteger)) return needed;
    return holds(MIXED_DECIMAL, value) ? MIXED_DECIMAL : undefined;
  }

  private fit(value: Value, sent: Value): Placement {
    const text = String(sent);
    const unfit = (reason: string, cell?: Placement["cell"], kept = text): Placement => ({
      cell,
      discard: { kind: "unfit_value", reason, value: kept },
    });
    const family = FAMILIES[this.type.name];
    const instant = family === "instant" ? (value instanceof Instant ? value : isoInstant(text)) : undefined;
    if (!text.isWellFormed()) {
      const cell = this.lane === "text" ? text.toWellFormed() : undefined;
      return unfit("half of a surrogate pair, kept here as JSON", cell, JSON.stringify(text));
    }
    if (instant && this.lane === "instant") {
      const cell = instant.micros;
      return hasDigitsBelowMicros(instant) ? unfit("stored without the digits below a microsecond", cell) : { cell };
    }
    const isSameFamily =
      family === "text" ||
      instant !== undefined ||
      (family === "boolean" && typeof value === "boolean") ||
      (family === "number" && isNumber(value)) ||
      (family === "spelled" && typeof value === "string");
    if (!isSameFamily) {
      const reason = `incompatible schema conversion from ${kindOf(this.type)} to ${kindOf(naturalType(value))}`;
      return { discard: { kind: "type_conflict", reason, value: text } };
    }
    const isExact = family !== "number" || holds(this.type, value as number);
    const cell =
      (isExact ? ifFit(() => converterFor(this.type)(family === "number" ? value : text)) : undefined) ?? undefined;
    return cell === undefined ? unfit(`a ${formatColumnType(this.type)} cannot hold it exactly`) : { cell };
  }
}
