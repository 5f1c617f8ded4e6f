/** The columns that tools add to a row to describe its change. */
import { looseName } from "../mapping/names.js";
import { ROW_MARKER } from "./shape.js";

/** `skip` is a before image. A blank always means `load`. */
export type OperationCodes = Partial<Record<"load" | "insert" | "update" | "delete" | "skip", string[]>>;

/** The first of these that a source has says what each row is. */
export const OPERATION_COLUMNS: [name: string, codes: OperationCodes][] = [
  [ROW_MARKER, { insert: ["0"], update: ["1", "4"], delete: ["2"] }],
  ["TS_OPERATION", { insert: ["I", "INSERT"], update: ["U", "UPDATE"], delete: ["D", "DELETE"] }],
  ["ODQ_CHANGEMODE", { insert: ["C"], update: ["U"], delete: ["D"] }],
  // SQL Server's change capture. Its net changes give 5 for an insert or an update.
  ["__$operation", { delete: ["1"], insert: ["2"], skip: ["3"], update: ["4", "5"] }],
  ["__op", { load: ["R"], insert: ["C"], update: ["U"], delete: ["D"] }],
  ["__deleted", { update: ["FALSE"], delete: ["TRUE"] }],
];

export const TIME_COLUMN = "TS_TIMESTAMP";
export const LOG_POSITION_COLUMN = "__$start_lsn";
/** Among the changes of one key, the one with the highest of these is the newest. */
export const SEQUENCE_COLUMNS: string[] = ["TS_SEQUENCE_NUMBER", LOG_POSITION_COLUMN];

const ALL = [
  ...OPERATION_COLUMNS.map(([name]) => name),
  ...[TIME_COLUMN, ...SEQUENCE_COLUMNS, "ODQ_ENTITYCNTR"],
  ...["__$end_lsn", "__$seqval", "__$update_mask", "__$command_id"],
];

type Columns = { name: string }[];

/** `__op` is not `op`, though the two are alike to a person. */
const spelling = (name: string): string => (name.startsWith("__") ? name.toLowerCase() : looseName(name));

/** The index of the first of these names that is among the columns, or -1. */
export function findChangeColumn(columns: Columns, ...names: string[]): number {
  const spelled = columns.map(({ name }) => spelling(name));
  return names.map((name) => spelled.indexOf(spelling(name))).find((index) => index >= 0) ?? -1;
}

/** Such a column is stored only if it is declared. */
export function describesChange(name: string): boolean {
  return findChangeColumn([{ name }], ...ALL) === 0;
}

export function hasOperations(columns: Columns): boolean {
  return findChangeColumn(columns, ...OPERATION_COLUMNS.map(([name]) => name)) >= 0;
}

/** The indexes of the columns that say when a change was made, so that no later change can look the same. */
export function datingColumns(columns: Columns): number[] {
  return [TIME_COLUMN, ...SEQUENCE_COLUMNS].map((name) => findChangeColumn(columns, name)).filter((at) => at >= 0);
}
