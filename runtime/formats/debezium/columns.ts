/** Decodes a row's values, by the message's schema or else by the types of the table's columns. */
import type { ColumnType } from "../../../core/column-types.js";
import { excerpt } from "../../../core/errors.js";
import type { DebeziumSettings } from "../../../core/manifest/debezium.js";
import { findColumn } from "../../../core/mapping/names.js";
import { UnfitValue, valueUnreadable } from "../../../core/values/cell.js";
import type { TargetTable } from "../change-rows.js";
import type { RowImage } from "./shapes.js";
import { type Decode, decodeFromType, encodingFromSchema, type FieldSchema } from "./values.js";

const isInteger = (type: ColumnType | undefined): boolean => ["smallint", "int", "bigint"].includes(type?.name ?? "");
/** Of these, a column that is given two takes the later. */
const WIDENING = ["bit", "smallint", "int", "bigint"];

export class ColumnDecoder {
  /** The types that the messages' schemas state. */
  readonly types: Map<string, ColumnType> = new Map();
  private readonly bySchema = new Map<string, Decode | undefined>();
  private readonly omitted = new Map<string, boolean>();
  private readonly byType = new Map<string, Decode | undefined>();
  /** MySQL's BOOLEAN is a number in a snapshot, and true or false in the stream. A column keeps the first spelling. */
  private readonly spellings = new Map<string, "number" | "boolean" | "other">();

  constructor(
    private readonly settings: DebeziumSettings,
    private readonly table: TargetTable,
  ) {}

  decoded(row: RowImage, fields: FieldSchema[] | undefined, where: () => string): RowImage {
    let copy: RowImage | undefined;
    const apply = (name: string, decode: Decode | undefined): void => {
      const given = Object.hasOwn(row, name) ? row[name] : undefined;
      if (given === null || given === undefined) return;
      try {
        const value = this.inOneSpelling(name, decode ? decode(given) : given);
        if (value === given) return;
        copy ??= { ...row };
        copy[name] = value;
      } catch (error) {
        if (!(error instanceof UnfitValue)) throw error;
        throw valueUnreadable(`${where()}, column ${excerpt(name)}`, error);
      }
    };
    if (fields) for (const field of fields) apply(String(field.field), this.decodeBySchema(field));
    else for (const name in row) apply(name, this.decodeByType(name));
    return copy ?? row;
  }

  /** What is never stored cannot be refused, so it is made NULL. */
  withoutOmitted(row: RowImage): RowImage {
    let copy: RowImage | undefined;
    for (const name in row) {
      if (!this.omitted.has(name)) this.omitted.set(name, this.table.omits(name));
      if (this.omitted.get(name)) copy = { ...(copy ?? row), [name]: null };
    }
    return copy ?? row;
  }

  private typeInTable(name: string): ColumnType | undefined {
    const { columns } = this.table;
    return columns[findColumn(columns, name)]?.type;
  }

  private inOneSpelling(name: string, value: unknown): unknown {
    if (typeof value !== "boolean" && typeof value !== "number") return value;
    let spelling = this.spellings.get(name);
    if (!spelling) {
      const type = this.typeInTable(name);
      const first = typeof value === "number" ? "number" : "boolean";
      spelling = !type ? first : isInteger(type) ? "number" : type.name === "bit" ? "boolean" : "other";
      this.spellings.set(name, spelling);
    }
    if (spelling === "number" || isInteger(this.types.get(name))) return Number(value);
    return spelling === "boolean" && (value === 0 || value === 1) ? value === 1 : value;
  }

  private decodeBySchema(field: FieldSchema): Decode | undefined {
    const { items = field } = field;
    const size = `${items.parameters?.["connect.decimal.precision"]} ${items.parameters?.scale}`;
    const id = `${field.type} ${items.type} ${items.name} ${size} ${field.field}`;
    if (!this.bySchema.has(id)) {
      const name = String(field.field);
      const inTable = this.typeInTable(name);
      // In a column of integers, a time keeps the connector's own count. A rebuild gives dates their own type back.
      const isCount =
        isInteger(inTable) && (this.table.rebuilding ? /\.time\.\w*Time$/ : /\.time\./).test(field.name ?? "");
      const { type, decode } = encodingFromSchema(isCount ? { type: "int64" } : field);
      const before = this.types.get(name);
      const isNarrower = WIDENING.slice(0, Math.max(0, WIDENING.indexOf(before?.name ?? ""))).includes(type.name);
      if (!isNarrower) this.types.set(name, type);
      this.bySchema.set(id, decode);
    }
    return this.bySchema.get(id);
  }

  private decodeByType(name: string): Decode | undefined {
    if (!this.byType.has(name)) {
      const type = this.typeInTable(name);
      this.byType.set(name, type && decodeFromType(type, this.settings));
    }
    return this.byType.get(name);
  }
}
