/** The source's side of a comparison, as rows of the table's columns. */
import { OPERATIONS } from "../../../../core/batch/batch.js";
import { intVector } from "../../../../core/batch/builder.js";
import { OutOfSequence } from "../../../../core/mirror/sequence.js";
import type { Shape } from "../../../../core/mirror/shape.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { ErasedUsers } from "../../../privacy/erased-list.js";
import type { ChangeSet } from "../../../sources/change-source.js";
import { isFullLoad, needsExtract } from "../guards.js";
import { Reading, type ReadingPlan } from "../reading.js";
import type { JobRequest, JobSource } from "../run.js";
import type { HeldRows } from "../stored/held-rows.js";
import { TAGS } from "./compare.js";

export interface SourceSide extends Shape {
  label: string;
  /** The names of the columns that the source has, or that a rule keeps NULL. */
  compared: Set<string>;
  erased: ErasedUsers | undefined;
}

/** Holds each of a set's rows after its tag. `loadTag` is that of an extract's rows. */
async function holdSet(plan: ReadingPlan, set: ChangeSet, loadTag: number, into: HeldRows): Promise<Reading> {
  const rows = await set.open();
  const tag = plan.settings.allowRepeats || rows.isMessages ? TAGS.upsert : loadTag;
  try {
    const reading = new Reading(plan, set, rows);
    for await (const { vectors, rowCount, operations } of reading.batches()) {
      const tags = new Int32Array(rowCount).fill(tag);
      for (const [row, operation] of operations?.entries() ?? []) {
        if (operation !== OPERATIONS.load) tags[row] = operation === OPERATIONS.delete ? TAGS.delete : TAGS.upsert;
      }
      into.add([intVector(tags), ...vectors]);
    }
    await set.verify?.();
    return reading;
  } catch (error) {
    if (!(error instanceof OutOfSequence)) throw error;
  } finally {
    await rows.close?.();
  }
  // The rows so far are held twice, which changes nothing in a table with a key.
  return holdSet({ ...plan, lessons: { ...plan.lessons, isOutOfSequence: true } }, set, loadTag, into);
}

/** Reads all that a rebuild would: a full extract, and any changes that follow it. */
export async function readSource(
  source: JobSource,
  request: JobRequest,
  table: TableState,
  into: HeldRows,
): Promise<SourceSide> {
  const { store, settings, rules, signal } = request;
  const erased = await rules.erasedUsers();
  const lessons = { start: { publishedRows: 0, print: undefined } };
  const plan = {
    table: store.label,
    settings,
    rules,
    erased,
    lessons,
    signal,
    mode: "add" as const,
  };
  const compared = new Set(table.columns.flatMap(({ name }) => (rules.ruleOf(name).action === "omit" ? name : [])));
  const labels: string[] = [];
  let current: TableState = { ...table, sequence: undefined };
  for await (const set of source(request)) {
    const reading = await holdSet({ ...plan, label: set.label, current }, set, labels.push(set.label), into);
    const { shape, supplied: given } = reading.conformer;
    if (labels.length === 1 && (given.size === 0 || !isFullLoad(set, reading, true)))
      throw needsExtract(set.label, store.label, "verify");
    for (const name of given.keys()) compared.add(name);
    current = { ...current, ...shape, sequence: reading.sequence.highest ?? current.sequence };
  }
  if (labels[0] === undefined) throw needsExtract("The source", store.label, "verify");
  return { label: labels[0], key: current.key, columns: current.columns, compared, erased };
}
