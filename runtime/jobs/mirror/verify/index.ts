/** Compares a mirrored table with its full source, and can publish the difference. */
import { excerpt, FabdestError } from "../../../../core/errors.js";
import { declaredShape } from "../../../../core/mirror/declared.js";
import { evolve } from "../../../../core/mirror/shape.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { inspect, settle } from "../../../../fabric/landing-zone/view.js";
import type { RuntimeContext } from "../../../context.js";
import { INT } from "../../../spill/columns.js";
import { repeatedKey } from "../guards.js";
import { type MirrorOptions, type MirrorTarget, resolve } from "../index.js";
import { TableRules } from "../rules.js";
import { openTable } from "../run.js";
import { waitUntilApplied } from "../status.js";
import { Corrections, isAsSeen } from "../stored/corrections.js";
import { HeldRows } from "../stored/held-rows.js";
import { scanTable } from "../stored/scan.js";
import { compare, type Mismatch, ROW_OVERHEAD_BYTES } from "./compare.js";
import { Describer, type Difference } from "./difference.js";
import { fullSource, ofOneTable, requestFor } from "./full-source.js";
import { publishRepair, uncomparedColumns } from "./repair.js";
import { readSource } from "./source-side.js";

export type { Difference };

const PART_BYTES = 2 ** 24;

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

/** The table, once Fabric has applied all that was sent: rows that are only on their way are no difference. */
async function appliedTable(store: TableStore, rules: TableRules, options: VerifyOptions): Promise<TableState> {
  const { table } = await (options.repair ? settle(store) : inspect(store));
  if (!table?.folder || table.nextFile === 1 || table.awaitsExtract) {
    const remedy = "Check the name, or load it with `fabdest mirror`.";
    throw new FabdestError("NOT_FOUND", `${store.label} has not been loaded.`, remedy);
  }
  if (table.keepsHistory) {
    const problem = `${store.label} keeps history, so its rows are changes, and not the source's rows.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Verify a table that keeps the latest rows.");
  }
  evolve(store.label, table, declaredShape(rules.settings, table));
  rules.refuseOtherHashing(store.label, table);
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
  const ofTable = ofOneTable(declared, options.table);
  const store = await openTable(context, ofTable, options);
  const rules = await TableRules.open(context, store, ofTable);
  const { settings } = rules;
  const table = await appliedTable(store, rules, options);
  const [sourceRows, tableRows] = [new HeldRows(), new HeldRows()];
  let corrections: Corrections | undefined;
  try {
    const request = requestFor(store, rules, table, options.signal);
    const source = await readSource(await fullSource(context, settings, options), request, table, sourceRows);
    await scanTable(store, {
      columns: source.columns,
      selected: table.columns.flatMap(({ name }) => (source.compared.has(name) ? name : [])),
      onStart: () => tableRows.close(),
      onBatch: (vectors) => tableRows.add(vectors),
    });
    corrections = options.repair ? new Corrections(source) : undefined;
    const counts = { missing: 0, extra: 0, different: 0 };
    const describer = new Describer(source, rules);
    const onFinding = (finding: Mismatch): void => {
      if (finding.kind === "repeated") throw repeatedKey(source.label, describer.keyOf(finding.source));
      counts[finding.kind]++;
      // A key that the table has twice is deleted, and then added once.
      if (finding.kind === "extra") corrections?.deletes.add(finding.table);
      if (finding.source) corrections?.upserts.add(finding.source);
      options.onDifference?.(describer.describe(finding));
    };
    const types = source.columns.map(({ type }) => type);
    const sourceBytes = sourceRows.bytes + sourceRows.rowCount * ROW_OVERHEAD_BYTES;
    await compare(
      { types, key: describer.key, partBytes: options.partBytes ?? PART_BYTES, signal: options.signal, onFinding },
      { source: sourceRows.read([INT, ...types]), sourceBytes, table: tableRows.read(types) },
    );

    const warn = (message: string): void => context.log.warn({ table: store.label }, message);
    const uncompared = uncomparedColumns(table, source);
    if (uncompared.length > 0) warn(`${source.label} has no ${uncompared.map(excerpt).join(", ")}: not compared.`);
    const result = { table: store.label, rows: tableRows.rowCount, ...counts, uncompared, repaired: false };
    if (counts.missing + counts.extra + counts.different === 0) return result;
    if (!corrections) {
      if (!isAsSeen((await inspect(store)).table, table))
        warn(`${store.label} took changes while it was compared, so some differences may pass.`);
      return result;
    }
    await publishRepair({ store, settings, table, tableRows: result.rows, source }, corrections);
    if (options.wait) await waitUntilApplied(store, options);
    return { ...result, repaired: true };
  } finally {
    for (const held of [sourceRows, tableRows, corrections]) held?.close();
  }
}
