/** Compares a mirrored table with its full source, and can publish the difference. */
import { cellAt } from "../../../../core/batch/cells.js";
import type { Vector } from "../../../../core/batch/vector.js";
import { excerpt, FabdestError } from "../../../../core/errors.js";
import { pick } from "../../../../core/manifest/index.js";
import type { MirrorSettings } from "../../../../core/manifest/mirror.js";
import { evolve } from "../../../../core/mirror/shape.js";
import { formatCell } from "../../../../core/values/convert.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { inspect, settle } from "../../../../fabric/landing-zone/view.js";
import type { RuntimeContext } from "../../../context.js";
import { INT } from "../../../spill/columns.js";
import { declaredShape } from "../conform.js";
import { repeatedKey } from "../guards.js";
import { type MirrorOptions, type MirrorTarget, resolve } from "../index.js";
import { openTable } from "../run.js";
import { waitUntilApplied } from "../status.js";
import { compare, type Finding, ROW_OVERHEAD_BYTES, type Row } from "./compare.js";
import { fullSource, ofOneTable, requestFor } from "./full-source.js";
import { HeldRows } from "./held-rows.js";
import { isSameTable, Repair, uncomparedColumns } from "./repair.js";
import { readSource, readTable, type SourceSide } from "./sides.js";

const PART_BYTES = 2 ** 24;

/** Values are spelled as `fabdest query` spells them, but always as text. */
type Values = Record<string, string | null>;

/** `key` is the whole row in a table without one. `source` and `table` have the columns that differ. */
export type Difference =
  { kind: "missing" | "extra"; key: Values } | { kind: "different"; key: Values; source: Values; table: Values };

export interface VerifyOptions extends Pick<MirrorOptions, "name" | "wait" | "waitSeconds" | "signal" | "onProgress"> {
  /** Publishes the rows that are missing or different, and deletes those that are extra. */
  repair?: boolean | undefined;
  /** Of a mirror of many tables: the one to compare, as `SCHEMA.TABLE`. */
  table?: string | undefined;
  /** Gets each difference, in no set order. */
  onDifference?: ((difference: Difference) => void) | undefined;
  /** How much of the source is held in memory at once. Default 16 MiB. */
  partBytes?: number | undefined;
}

export interface VerifyResult {
  /** `schema.table`. */
  table: string;
  /** Rows that the table had. */
  rows: number;
  /** Rows that only the source has, that only the table has, and that they have with other values. */
  missing: number;
  extra: number;
  different: number;
  /** Columns of the table that the source lacks. */
  uncompared: string[];
  repaired: boolean;
}

function valuesOf({ columns }: SourceSide, { vectors, at }: Row, places: number[]): Values {
  const entries = places.map((place) => {
    const vector = vectors[place] as Vector;
    const cell = cellAt(vector, at);
    return [columns[place]?.name, cell === null ? null : formatCell(vector.type, cell)];
  });
  return Object.fromEntries(entries);
}

function differenceOf(source: SourceSide, key: number[], finding: Exclude<Finding, { kind: "repeated" }>): Difference {
  const places = key.length > 0 ? key : [...source.columns.keys()];
  const shown = valuesOf(source, finding.kind === "extra" ? finding.table : finding.source, places);
  if (finding.kind !== "different") return { kind: finding.kind, key: shown };
  const [ours, theirs] = [finding.source, finding.table].map((row) => valuesOf(source, row, finding.columns));
  return { kind: "different", key: shown, source: ours as Values, table: theirs as Values };
}

/** The table, once Fabric has applied all that was sent: rows that are only on their way are no difference. */
async function appliedTable(store: TableStore, settings: MirrorSettings, options: VerifyOptions): Promise<TableState> {
  const { table } = await (options.repair ? settle(store) : inspect(store));
  if (!table?.folder || table.nextFile === 1 || table.awaitsExtract) {
    const remedy = "Check the name, or load it with `fabdest mirror`.";
    throw new FabdestError("NOT_FOUND", `${store.label} has not been loaded.`, remedy);
  }
  if (table.keepsHistory) {
    const problem = `${store.label} keeps history, so its rows are changes, and not the source's rows.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Verify a table that keeps the latest rows.");
  }
  evolve(store.label, table, declaredShape(settings, table));
  if (table.seal) await waitUntilApplied(store, options);
  return table;
}

/**
 * Compares a mirrored table with all the rows of its source, by key and value. It needs scratch space for both.
 *
 * @example
 * const { missing, extra, different } = await verify(runtime, "orders", { onDifference: console.log });
 */
export async function verify(
  context: RuntimeContext,
  target: MirrorTarget,
  given: VerifyOptions = {},
): Promise<VerifyResult> {
  const [declared, named] = resolve(context, target, given);
  const options = { ...given, ...named };
  const settings = ofOneTable(declared, options.table);
  const [name, { sql }] = pick(context.manifest.mirroredDatabases, settings.mirroredDatabase, "mirrored database");
  if (!sql)
    throw new FabdestError(
      "SETTINGS_INVALID",
      `The manifest has no SQL endpoint for ${name}.`,
      "Use a stack's outputs.",
    );
  const store = await openTable(context, settings, options);
  const table = await appliedTable(store, settings, options);
  const [sourceRows, tableRows] = [new HeldRows(), new HeldRows()];
  let repair: Repair | undefined;
  try {
    const request = requestFor(store, settings, table, options.signal);
    const source = await readSource(await fullSource(context, settings, options), request, table, sourceRows);
    await readTable(store, sql, table, source, tableRows);
    repair = options.repair ? new Repair(store, settings, table, source) : undefined;
    const counts = { missing: 0, extra: 0, different: 0 };
    const key = source.key.map((each) => source.columns.findIndex((column) => column.name === each));
    const onFinding = (finding: Finding): void => {
      if (finding.kind === "repeated") throw repeatedKey(source.label, valuesOf(source, finding.source, key));
      counts[finding.kind]++;
      repair?.add(finding);
      options.onDifference?.(differenceOf(source, key, finding));
    };
    const types = source.columns.map(({ type }) => type);
    const sourceBytes = sourceRows.bytes + sourceRows.rowCount * ROW_OVERHEAD_BYTES;
    await compare(
      { types, key, partBytes: options.partBytes ?? PART_BYTES, signal: options.signal, onFinding },
      { source: sourceRows.read([INT, ...types]), sourceBytes, table: tableRows.read(types) },
    );

    const warn = (message: string): void => context.log.warn({ table: store.label }, message);
    const uncompared = uncomparedColumns(table, source);
    if (uncompared.length > 0) warn(`${source.label} has no ${uncompared.map(excerpt).join(", ")}: not compared.`);
    const differs = counts.missing + counts.extra + counts.different > 0;
    if (differs && !repair && !isSameTable((await inspect(store)).table, table))
      warn(`${store.label} took changes while it was compared, so some differences may pass.`);
    if (differs) await repair?.publish(tableRows.rowCount);
    if (differs && repair && options.wait) await waitUntilApplied(store, options);
    return {
      table: store.label,
      rows: tableRows.rowCount,
      ...counts,
      uncompared,
      repaired: differs && repair !== undefined,
    };
  } finally {
    for (const held of [sourceRows, tableRows, repair]) held?.close();
  }
}
