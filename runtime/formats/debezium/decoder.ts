/** Debezium's messages as changes. It knows nothing of where they come from. */
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { DebeziumSettings } from "../../../core/manifest/debezium.js";
import { matchNames } from "../../../core/mapping/names.js";
import { REBUILD } from "../../../core/mirror/shape.js";
import { textOf } from "../../../core/values/convert.js";
import { type RecordChange, recordBatch } from "../change-records.js";
import type { ChangeBatch, TargetTable } from "../change-rows.js";
import { ColumnDecoder } from "./columns.js";
import { LargeArrays } from "./large-arrays.js";
import { Placeholder, SEND_WHOLE_ROWS } from "./placeholder.js";
import { RecentRows } from "./recent-rows.js";
import { changesNoRow, isEnvelope, isFromMongoDb, isRow, type RowImage, unflatten, unwrap } from "./shapes.js";

export interface DebeziumMessage {
  /** As `parseJson` gives them, with or without their schemas. A null value is a tombstone. */
  key?: unknown;
  value: unknown;
  /** Its line or offset. */
  at: number;
}

type Where = () => string;

const OPERATIONS = new Map<unknown, RecordChange["operation"]>([
  ["r", "load"],
  ["c", "insert"],
  ["u", "update"],
  ["d", "delete"],
]);

/** Make one for each reading of a source, and give it that source's messages in order. */
export class DebeziumDecoder {
  /** The names in the messages' keys, once one has been seen. */
  messageKey: string[] | undefined;
  private skipped = 0;
  private readonly columns: ColumnDecoder;
  private readonly placeholder: Placeholder;
  private readonly largeArrays: LargeArrays;
  private readonly recent = new RecentRows();
  private sourceTable: string | undefined;
  private keyFields: string[] | undefined;
  private checkedKey: string | undefined;

  constructor(
    private readonly settings: DebeziumSettings,
    private readonly table: TargetTable,
  ) {
    this.columns = new ColumnDecoder(settings, table);
    this.largeArrays = new LargeArrays(table);
    this.placeholder = new Placeholder(settings.placeholder);
  }

  /** `unit` is what each message's `at` counts. Undefined where no message holds a change. */
  decode(messages: DebeziumMessage[], label: string, unit: string): ChangeBatch | undefined {
    const changes: RecordChange[] = [];
    for (const message of messages) this.add(changes, message, () => `${label}, ${unit} ${message.at}`);
    if (changes.length === 0) return undefined;
    const batch = recordBatch(changes, { label, unit, types: this.columns.types });
    return { ...batch, columns: batch.columns.map((column) => this.largeArrays.marked(column)) };
  }

  /** How many messages changed no row, since this was last asked. */
  takeSkipped(): number {
    const { skipped } = this;
    this.skipped = 0;
    return skipped;
  }

  private add(changes: RecordChange[], { key, value, at }: DebeziumMessage, where: Where): void {
    const { schema, payload } = unwrap(value);
    if (changesNoRow(payload)) {
      this.skipped++;
      return;
    }
    const envelope = envelopeOf(payload, where);
    if (!this.isOfTable(envelope.source, where)) return;
    if (envelope.op === "t") {
      throw refusal(where, "truncates the table, which open mirroring cannot do", `Take a snapshot, and ${REBUILD}.`);
    }
    const operation = OPERATIONS.get(envelope.op);
    const keyRow = unwrap(key).payload;
    const image =
      operation === "delete" ? { ...(keyRow as RowImage), ...(envelope.before as RowImage) } : envelope.after;
    if (!operation || !isRow(image)) {
      throw refusal(where, `has the operation ${excerpt(String(envelope.op))} and no row to apply`, "Remove it.");
    }
    if (isRow(keyRow)) this.checkKey(Object.keys(keyRow), where);
    const allFields = schema?.fields;
    const fields = envelope === payload ? allFields?.find(({ field }) => field === "after")?.fields : allFields;
    const keyFields = this.keyFieldsOf(image);
    const idOf = (row: RowImage): string => JSON.stringify(keyFields.map((name) => textOf(row[name])));
    const keyOnly = (row: RowImage): RowImage => Object.fromEntries(keyFields.map((name) => [name, row[name]]));
    const timeMs = [(envelope.source as RowImage | undefined)?.ts_ms, envelope.ts_ms].find(
      (time) => typeof time === "number",
    );
    const push = (kind: RecordChange["operation"], row: RowImage): void =>
      void changes.push({ operation: kind, row: this.columns.decoded(row, fields, where), at, timeMs });
    // A changed key comes as a delete and a create, which share their place in the log.
    const logPlace = isRow(envelope.source) && envelope.source.lsn ? `at ${envelope.source.lsn}` : undefined;
    const id = idOf(image);
    if (operation === "delete") {
      if (logPlace) this.recent.set(logPlace, this.recent.get(id) ?? {});
      this.recent.set(id, {});
      push(operation, keyFields.length > 0 ? this.completed(keyOnly(image), [], where) : image);
      return;
    }
    const before = isRow(envelope.before) ? envelope.before : undefined;
    const formerId = before && keyFields.every((name) => (before[name] ?? null) !== null) ? idOf(before) : id;
    const former = this.recent.get(envelope.op === "c" && logPlace ? logPlace : formerId);
    const row = this.completed(this.columns.withoutOmitted(image), [before, former], where);
    if (logPlace) this.largeArrays.see(row);
    const hadValues = envelope.op === "u" || (envelope.op === "c" && former !== undefined);
    const doubtful = logPlace && hadValues && !before ? this.largeArrays.doubtfulNull(row, former, fields) : undefined;
    if (doubtful !== undefined) {
      const reason = `has NULL in ${excerpt(doubtful)}, as it would if a large array there were unchanged`;
      throw refusal(where, reason, SEND_WHOLE_ROWS);
    }
    if (before && formerId !== id) push("delete", keyOnly(before));
    if (keyFields.length > 0) this.recent.set(id, row);
    push(operation, row);
  }

  /** Rows that differ only in a column that the table's key lacks would overwrite each other. */
  private checkKey(names: string[], where: Where): void {
    if (this.checkedKey === names.join()) return;
    const known = this.table.key.length > 0 ? this.table.key : (this.messageKey ?? names);
    const shared = matchNames(names, known).filter((index) => index >= 0).length;
    // A declared key may be other columns altogether, but not a part of the source's.
    const mayDiffer = this.table.isKeyDeclared && shared < known.length && !this.messageKey;
    if (shared < names.length && !mayDiffer) {
      const listed = (all: string[]): string => all.map(excerpt).join(", ");
      const reason = `has the key ${listed(names)}, so rows would overwrite each other under the key ${listed(known)}`;
      throw refusal(where, reason, `Take a snapshot, give --key ${names.join()} (key), and ${REBUILD}.`);
    }
    this.messageKey ??= names;
    this.checkedKey = names.join();
  }

  private keyFieldsOf(row: RowImage): string[] {
    const key = this.table.key.length > 0 ? this.table.key : (this.messageKey ?? []);
    if (this.keyFields?.length !== key.length) {
      const names = Object.keys(row);
      this.keyFields = matchNames(key, names).map((found, index) => names[found] ?? (key[index] as string));
    }
    return this.keyFields;
  }

  private isOfTable(source: unknown, where: Where): boolean {
    if (!isRow(source) || typeof source.table !== "string") return true;
    const name = `${source.schema ?? source.db}.${source.table}`;
    const wanted = this.settings.sourceTable;
    const spellings = [name, source.table];
    if (wanted !== undefined && !spellings.includes(wanted)) {
      // Another table's messages are passed over for good, so a near miss is not taken for another table.
      if (!spellings.some((each) => each.toLowerCase() === wanted.toLowerCase())) return false;
      const reason = `is of the table ${excerpt(name)}, which differs from ${excerpt(wanted)} only in letter case`;
      throw refusal(where, reason, "Spell --debezium-table (sourceTable) as the messages do.");
    }
    this.sourceTable ??= name;
    if (name === this.sourceTable) return true;
    const reason = `is of the table ${excerpt(name)}, and earlier ones were of ${excerpt(this.sourceTable)}`;
    throw refusal(where, reason, "Say which to take, with --debezium-table SCHEMA.TABLE (sourceTable).");
  }

  /** Fabric replaces whole rows, so a value that the message leaves out must be found, or the message refused. */
  private completed(after: RowImage, earlier: (RowImage | undefined)[], where: Where): RowImage {
    let row = after;
    for (const name in after) {
      if (!this.placeholder.matches(after[name])) continue;
      const known = earlier
        .map((each) => each?.[name])
        // An empty value is never too large to send, so it only fills a column that `before` leaves out.
        .find((value) => !isEmpty(value) && !this.placeholder.matches(value));
      if (known === undefined) {
        throw refusal(where, `lacks the unchanged value of ${excerpt(name)}, and would erase it`, SEND_WHOLE_ROWS);
      }
      row = { ...row, [name]: known };
    }
    return row;
  }
}

const isEmpty = (value: unknown): boolean =>
  (value ?? "") === "" || (typeof value === "object" && Object.keys(value as object).length === 0);

function envelopeOf(payload: unknown, where: Where): RowImage {
  if (!isRow(payload)) throw refusal(where, "is not a Debezium message", "Use the connector's JSON converter.");
  if (isFromMongoDb(payload)) {
    const remedy = "Turn the documents into whole rows first, with Debezium's ExtractNewDocumentState transform.";
    throw refusal(where, "is from Debezium's MongoDB connector, whose documents are not read", remedy);
  }
  return isEnvelope(payload) ? payload : unflatten(payload);
}

function refusal(where: Where, reason: string, remedy: string): FabdestError {
  return new FabdestError("CHANGE_REFUSED", `${where()}: the message ${reason}.`, remedy);
}
