/** What Debezium sends in place of a large value that an update left unchanged. Each type spells it differently. */
import { createHash } from "node:crypto";
import { REBUILD } from "../../../core/mirror/shape.js";
import { isRow } from "./shapes.js";
import { unscaled } from "./values.js";

export const SEND_WHOLE_ROWS: string = `Set REPLICA IDENTITY FULL on the source table, take a snapshot, and ${REBUILD}.`;

/** As Java's `UUID.nameUUIDFromBytes`, which takes no namespace. */
function nameUuid(bytes: Buffer): string {
  const hash = createHash("md5").update(bytes).digest();
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x30, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Whether an element of an array of integers, floats or decimals is this small number, at whatever scale. */
function isNumeral(element: unknown, number: number): boolean {
  const value = isRow(element) && "value" in element && "scale" in element ? element.value : element;
  if (Number(String(value)) === number) return true;
  return typeof value === "string" && value !== "" && new RegExp(`^${number}0*$`).test(digitsOf(value));
}

function digitsOf(base64: string): string {
  try {
    return String(unscaled(base64));
  } catch {
    return "";
  }
}

/** A geometry and a geography are each replaced by a point, whatever the setting is. */
const STAND_IN_POINTS = ["-99999999 -99999999", "179.999999 89.999999"];

function isStandInPoint(wkb: unknown): boolean {
  const bytes = Buffer.from(typeof wkb === "string" && wkb.length <= 36 ? wkb : "", "base64");
  if (bytes.length < 21) return false;
  return STAND_IN_POINTS.includes([16, 8].map((back) => bytes.readDoubleLE(bytes.length - back)).join(" "));
}

export class Placeholder {
  /** Every spelling that is text, also of an array or a map that a tool has written as JSON. */
  readonly texts: Set<string>;
  private readonly text: string;
  private readonly numbers: number[];
  private readonly elements: Set<unknown>;
  private readonly longest: number;

  /** `setting` is the connector's `unavailable.value.placeholder`. */
  constructor(setting: string) {
    const bytes = setting.startsWith("hex:") ? Buffer.from(setting.slice(4), "hex") : Buffer.from(setting);
    this.text = bytes.toString();
    this.numbers = [...Int8Array.from(bytes)];
    const base64 = bytes.toString("base64");
    const scalars = [
      setting,
      this.text,
      base64,
      base64.replaceAll("+", "-").replaceAll("/", "_"),
      bytes.toString("hex"),
    ];
    this.elements = new Set([...scalars, nameUuid(bytes)]);
    const quoted = JSON.stringify(this.text);
    this.texts = new Set([
      ...scalars,
      ...[...this.elements].map((element) => JSON.stringify([element])),
      ...[":", ": ", " : "].map((colon) => `{${quoted}${colon}${quoted}}`),
      ...[",", ", ", ".0,", ".0, "].map((gap) => `[${this.numbers.join(gap)}${gap.startsWith(".") ? ".0" : ""}]`),
    ]);
    this.longest = Math.max(...[...this.texts].map(({ length }) => length));
  }

  matches(value: unknown): boolean {
    if (typeof value === "string") {
      return value.length >= this.text.length && value.length <= this.longest && this.texts.has(value);
    }
    if (isRow(value)) return value[this.text] === this.text || isStandInPoint(value.wkb);
    if (!Array.isArray(value)) return false;
    if (value.length === 1 && (this.elements.has(value[0]) || this.matches(value[0]))) return true;
    return value.length === this.numbers.length && this.numbers.every((number, at) => isNumeral(value[at], number));
  }
}
