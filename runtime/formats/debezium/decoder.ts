/** Debezium's messages as changes. It knows nothing of where they come from. */
import type { Column, ColumnType } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { DebeziumSettings } from "../../../core/manifest/mirror.js";
import { REBUILD } from "../../../core/mirror/shape.js";
import { UnfitValue } from "../../../core/values/cell.js";
import { textOf } from "../../../core/values/convert.js";
import { type RecordChange, recordBatch } from "../../jobs/mirror/records.js";
import { valueInvalid } from "../../sources/bind.js";
import type { ChangeBatch } from "../../sources/change-source.js";
import { findColumn, matchNames } from "../../sources/column-names.js";
import { type Decode, decodeFromType, encodingFromSchema, type FieldSchema } from "./values.js";

export interface DebeziumMessage {
  /** As `parseJson` gives them, with or without their schemas. A null value is a tombstone. */
  key?: unknown;
  value: unknown;
  /** Its line or offset. */
  at: number;
}

type Row = Record<string, unknown>;

const isRow = (value: unknown): value is Row => typeof value === "object" && value !== null && !Array.isArray(value);
const OPERATIONS = new Map<unknown, RecordChange["operation"]>([
  ["r", "insert"],
  ["c", "insert"],
  ["u", "update"],
  ["d", "delete"],
]);
/** Twice this many rows are remembered, for their values that an update leaves out. */
const REMEMBERED_ROWS = 25_000;
const REMEMBERED_CHARS = 16 * 2 ** 20;

function unwrap(message: unknown): { schema: FieldSchema | undefined; payload: unknown } {
  const isWrapped = isRow(message) && "schema" in message && "payload" in message && Object.keys(message).length === 2;
  if (!isWrapped) return { schema: undefined, payload: message };
  return { schema: isRow(message.schema) ? message.schema : undefined, payload: message.payload };
}

function isEnvelope(payload: unknown): payload is Row {
  if (!isRow(payload) || typeof payload.op !== "string") return false;
  const holdsRow = (side: string): boolean => isRow(payload[side]);
  return holdsRow("after") || holdsRow("before") || (isRow(payload.source) && "ts_ms" in payload);
}

/** Whether a value is plainly Debezium's. Flattened rows without a schema are not: they look like any other. */
export function isDebeziumValue(value: unknown): boolean {
  const { schema, payload } = unwrap(value);
  return isEnvelope(payload) || Array.isArray(schema?.fields);
}

/** Make one for each reading of a source, and give it that source's messages in order. */
export class DebeziumDecoder {
  /** The names in the messages' keys, once one has been seen. */
  messageKey: string[] | undefined;
  private readonly types = new Map<string, ColumnType>();
  private readonly bySchema = new Map<string, Decode | undefined>();
  private readonly byType = new Map<string, Decode | undefined>();
  private readonly placeholders: Set<unknown>;
  private sourceTable: string | undefined;
  private keyFields: string[] | undefined;
  private latest = new Map<string, Row>();
  private earlier = new Map<string, Row>();
  private latestChars = 0;

  /** `table` is the request that the change source was given. */
  constructor(
    private readonly settings: DebeziumSettings,
    private readonly table: { key: string[]; columns: Column[] },
  ) {
    this.placeholders = new Set([settings.placeholder, Buffer.from(settings.placeholder).toString("base64")]);
  }

  /** `unit` is what each message's `at` counts. Undefined where no message holds a change. */
  decode(messages: DebeziumMessage[], label: string, unit: string): ChangeBatch | undefined {
    const changes: RecordChange[] = [];
    for (const message of messages) this.add(changes, message, () => `${label}, ${unit} ${message.at}`);
    return changes.length > 0 ? recordBatch(changes, { label, unit, types: this.types }) : undefined;
  }

  private add(changes: RecordChange[], { key, value, at }: DebeziumMessage, where: () => string): void {
    const { schema, payload } = unwrap(value);
    if (payload === null || payload === undefined) return;
    if (!isRow(payload)) throw refusal(where(), "is not a Debezium message", "Use the connector's JSON converter.");
    const envelope = isEnvelope(payload) ? payload : unflatten(payload);
    if (envelope.op === "m" || !this.isOfTable(envelope.source, where)) return;
    if (envelope.op === "t") {
      throw refusal(where(), "truncates the table, which open mirroring cannot do", `Take a snapshot, and ${REBUILD}.`);
    }
    const operation = OPERATIONS.get(envelope.op);
    const keyRow = unwrap(key).payload;
    const image = operation === "delete" ? { ...(keyRow as Row), ...(envelope.before as Row) } : envelope.after;
    if (!operation || !isRow(image)) {
      throw refusal(where(), `has the operation ${excerpt(String(envelope.op))} and no row to apply`, "Remove it.");
    }
    if (isRow(keyRow)) this.messageKey ??= Object.keys(keyRow);
    const allFields = schema?.fields;
    const fields = envelope === payload ? allFields?.find(({ field }) => field === "after")?.fields : allFields;
    const keyFields = this.keyFieldsOf(image);
    const idOf = (row: Row): string => JSON.stringify(keyFields.map((name) => textOf(row[name])));
    const keyOnly = (row: Row): Row => Object.fromEntries(keyFields.map((name) => [name, row[name]]));
    const push = (kind: RecordChange["operation"], row: Row): void =>
      void changes.push({ operation: kind, row: this.decoded(row, fields, where), at });
    if (operation === "delete") {
      this.remember(idOf(image), undefined);
      push(operation, keyFields.length > 0 ? keyOnly(image) : image);
      return;
    }
    const before = isRow(envelope.before) ? envelope.before : undefined;
    const id = idOf(image);
    const formerId = before && keyFields.every((name) => (before[name] ?? null) !== null) ? idOf(before) : id;
    const row = this.completed(image, before, formerId, where);
    if (before && formerId !== id) push("delete", keyOnly(before));
    if (keyFields.length > 0) this.remember(id, row);
    push(operation, row);
  }

  private keyFieldsOf(row: Row): string[] {
    const key = this.table.key.length > 0 ? this.table.key : (this.messageKey ?? []);
    if (this.keyFields?.length !== key.length) {
      const names = Object.keys(row);
      this.keyFields = matchNames(key, names).map((found, index) => names[found] ?? (key[index] as string));
    }
    return this.keyFields;
  }

  private isOfTable(source: unknown, where: () => string): boolean {
    if (!isRow(source) || typeof source.table !== "string") return true;
    const name = `${source.schema ?? source.db}.${source.table}`;
    const wanted = this.settings.sourceTable;
    const spellings = [name, source.table];
    if (wanted !== undefined && !spellings.includes(wanted)) {
      // Another table's messages are passed over for good, so a near miss is not taken for another table.
      if (!spellings.some((each) => each.toLowerCase() === wanted.toLowerCase())) return false;
      const reason = `is of the table ${excerpt(name)}, which differs from ${excerpt(wanted)} only in letter case`;
      throw refusal(where(), reason, "Spell --debezium-table (sourceTable) as the messages do.");
    }
    this.sourceTable ??= name;
    if (name === this.sourceTable) return true;
    const reason = `is of the table ${excerpt(name)}, and earlier ones were of ${excerpt(this.sourceTable)}`;
    throw refusal(where(), reason, "Say which to take, with --debezium-table SCHEMA.TABLE (sourceTable).");
  }

  private isPlaceholder(value: unknown): boolean {
    if (typeof value === "string")
      return value.length >= this.settings.placeholder.length && this.placeholders.has(value);
    return Array.isArray(value) && value.length === 1 && this.placeholders.has(value[0]);
  }

  /** Fabric replaces whole rows, so a value that the message leaves out must be found, or the message refused. */
  private completed(after: Row, before: Row | undefined, id: string, where: () => string): Row {
    let row = after;
    for (const name in after) {
      if (!this.isPlaceholder(after[name])) continue;
      const known = [before, this.latest.get(id), this.latest.has(id) ? undefined : this.earlier.get(id)]
        .map((each) => each?.[name])
        // An empty value is never too large to send, so it only fills a column that `before` leaves out.
        .find((value) => (value ?? "") !== "" && !this.isPlaceholder(value));
      if (known === undefined) {
        const remedy = `Set REPLICA IDENTITY FULL on the source table, take a snapshot, and ${REBUILD}.`;
        throw refusal(where(), `lacks the unchanged value of ${excerpt(name)}, and would erase it`, remedy);
      }
      row = { ...row, [name]: known };
    }
    return row;
  }

  private remember(id: string, row: Row | undefined): void {
    this.latest.set(id, row ?? {});
    for (const name in row) this.latestChars += (row[name] as { length?: number } | null)?.length ?? 8;
    if (this.latest.size < REMEMBERED_ROWS && !(this.latestChars >= REMEMBERED_CHARS)) return;
    [this.earlier, this.latest, this.latestChars] = [this.latest, new Map(), 0];
  }

  private decoded(row: Row, fields: FieldSchema[] | undefined, where: () => string): Row {
    let copy: Row | undefined;
    const apply = (name: string, decode: Decode | undefined): void => {
      if (!decode || !Object.hasOwn(row, name) || row[name] === null || row[name] === undefined) return;
      try {
        copy ??= { ...row };
        copy[name] = decode(row[name]);
      } catch (error) {
        if (!(error instanceof UnfitValue)) throw error;
        throw valueInvalid(`${where()}, column ${excerpt(name)}`, row[name], error);
      }
    };
    if (fields) for (const field of fields) apply(String(field.field), this.decodeBySchema(field));
    else for (const name in row) apply(name, this.decodeByType(name));
    return copy ?? row;
  }

  private decodeBySchema(field: FieldSchema): Decode | undefined {
    const id = `${field.type} ${field.name} ${field.parameters?.scale} ${field.field}`;
    if (!this.bySchema.has(id)) {
      const { type, decode } = encodingFromSchema(field);
      this.types.set(String(field.field), type);
      this.bySchema.set(id, decode);
    }
    return this.bySchema.get(id);
  }

  private decodeByType(name: string): Decode | undefined {
    if (!this.byType.has(name)) {
      const column = this.table.columns[findColumn(this.table.columns, name)];
      this.byType.set(name, column && decodeFromType(column.type, this.settings));
    }
    return this.byType.get(name);
  }
}

/** A row that the flattening transform made, as the envelope that it came from. */
function unflatten(row: Row): Row {
  const { __op: op = "u", __deleted: deleted, ...after } = row;
  return op === "d" || String(deleted) === "true" ? { op: "d", before: after } : { op, after };
}

function refusal(where: string, reason: string, remedy: string): FabdestError {
  return new FabdestError("CHANGE_REFUSED", `${where}: the message ${reason}.`, remedy);
}
