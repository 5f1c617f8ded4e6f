/** The shapes that Debezium's messages come in, and which of them change a row. */
import type { FieldSchema } from "./values.js";

export type RowImage = Record<string, unknown>;

export const isRow = (value: unknown): value is RowImage =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export function unwrap(message: unknown): { schema: FieldSchema | undefined; payload: unknown } {
  const isWrapped = isRow(message) && "schema" in message && "payload" in message && Object.keys(message).length === 2;
  if (!isWrapped) return { schema: undefined, payload: message };
  return { schema: isRow(message.schema) ? message.schema : undefined, payload: message.payload };
}

export function isEnvelope(payload: unknown): boolean {
  if (!isRow(payload) || typeof payload.op !== "string") return false;
  const holdsRow = (side: string): boolean => isRow(payload[side]);
  return holdsRow("after") || holdsRow("before") || (isRow(payload.source) && "ts_ms" in payload);
}

/** MongoDB's connector sends documents as text, and updates as patches. */
export function isFromMongoDb({ source, op, after }: RowImage): boolean {
  if (typeof op !== "string" || !isRow(source)) return false;
  return source.connector === "mongodb" || ("collection" in source && typeof after === "string");
}

const TIMES = ["ts_ms", "ts_us", "ts_ns"];
/** A flattened row may have any names, so a notice has all that it must, and none but those that it may. */
const NOTICES: { must: string[]; may: string[] }[] = [
  { must: ["ts_ms"], may: TIMES },
  { must: ["status", "id", "event_count", "data_collections"], may: TIMES },
  { must: ["source", "ddl"], may: [...TIMES, "databaseName", "schemaName", "tableChanges", "position"] },
  { must: ["source", "tableChanges"], may: [...TIMES, "databaseName", "schemaName", "position"] },
  { must: ["id", "aggregate_type", "type", "additional_data"], may: ["timestamp"] },
];

/** A tombstone, a logical message, a heartbeat, a transaction's begin or end, a schema change or a notification. */
export function changesNoRow(payload: unknown): boolean {
  if (!isRow(payload)) return payload === null || payload === undefined;
  if (isEnvelope(payload)) return payload.op === "m";
  if ("source" in payload && !isRow(payload.source)) return false;
  return NOTICES.some(
    ({ must, may }) =>
      must.every((name) => name in payload) &&
      Object.keys(payload).every((name) => must.includes(name) || may.includes(name)),
  );
}

/** Whether a value is plainly Debezium's. Flattened rows without a schema are not: they look like any other. */
export function isDebeziumValue(value: unknown): boolean {
  const { schema, payload } = unwrap(value);
  return isEnvelope(payload) || Array.isArray(schema?.fields) || (isRow(payload) && isFromMongoDb(payload));
}

/** A row that the flattening transform made, as the envelope that it came from. */
export function unflatten(row: RowImage): RowImage {
  const { __op: op = "u", __deleted: deleted, ...after } = row;
  return op === "d" || String(deleted) === "true" ? { op: "d", before: after } : { op, after };
}
