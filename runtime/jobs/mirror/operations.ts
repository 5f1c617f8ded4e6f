/** What each row of a change source asks for, from the columns that the tools add to say so. */
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { SapSettings } from "../../../core/manifest/mirror.js";
import { ROW_MARKER } from "../../../core/mirror/shape.js";
import { UnfitValue } from "../../../core/values/cell.js";
import { textOf } from "../../../core/values/convert.js";
import { looseName } from "../../sources/column-names.js";
import type { SourceColumn } from "../../sources/source.js";

/** `load` is a row that says nothing, as in a full extract. `skip` is a before image. */
export type Operation = "load" | "insert" | "update" | "delete" | "skip";

const meanings = (codes: Partial<Record<Operation, string>>): Map<string, Operation> =>
  new Map([
    ["", "load"],
    ...Object.entries(codes).flatMap(([operation, all]) => all.split(" ").map((code) => [code, operation])),
  ] as [string, Operation][]);

/** The first of these that a source has decides. */
const OPERATION_COLUMNS: [name: string, meanings: Map<string, Operation>][] = [
  [ROW_MARKER, meanings({ insert: "0", update: "1 4", delete: "2" })],
  ["TS_OPERATION", meanings({ insert: "I INSERT", update: "U UPDATE", delete: "D DELETE" })],
  ["ODQ_CHANGEMODE", meanings({ insert: "C", update: "U", delete: "D" })],
  ["__op", meanings({ insert: "C R", update: "U", delete: "D" })],
  ["__deleted", meanings({ update: "FALSE", delete: "TRUE" })],
];
/** These describe a change and not the row, so they are stored only if they are declared. */
const ABOUT_CHANGE = [
  ...OPERATION_COLUMNS.map(([name]) => name),
  "TS_TIMESTAMP",
  "TS_SEQUENCE_NUMBER",
  "ODQ_ENTITYCNTR",
];

/** `__op` is not `op`, though the two are alike to a person. */
const spelling = (name: string): string => (name.startsWith("__") ? name.toLowerCase() : looseName(name));

function indexOf(columns: SourceColumn[], name: string): number {
  return columns.findIndex((column) => spelling(column.name) === spelling(name));
}

export function describesChange(name: string): boolean {
  return ABOUT_CHANGE.some((each) => spelling(each) === spelling(name));
}

export function hasOperations(columns: SourceColumn[]): boolean {
  return OPERATION_COLUMNS.some(([name]) => indexOf(columns, name) >= 0);
}

export function hasTimestamps(columns: SourceColumn[]): boolean {
  return indexOf(columns, "TS_TIMESTAMP") >= 0;
}

const codeOf = (value: unknown): string => (value === null || value === undefined ? "" : textOf(value).trim());

type ReadOperation = (row: unknown[]) => Operation;

/** ODP sends an update as up to two rows, which its counter and BW's record mode tell apart. */
function withImages(columns: SourceColumn[], read: ReadOperation, sap: SapSettings): ReadOperation {
  const counter = indexOf(columns, "ODQ_ENTITYCNTR");
  const recordMode = Math.max(indexOf(columns, "ROCANCEL"), indexOf(columns, "RECORDMODE"));
  return (row) => {
    const operation = read(row);
    if (operation === "load" || operation === "delete") return operation;
    const mode = recordMode < 0 ? "" : codeOf(row[recordMode]);
    const count = counter < 0 || operation !== "update" ? "" : codeOf(row[counter]);
    if (mode === "D" || mode === "R") return "delete";
    if (mode === "X" || count.includes("-")) return "skip";
    if (mode !== "A" && !(count !== "" && Number(count) === 0 && sap.zeroCounter === "stop")) return operation;
    throw new UnfitValue(
      "is an additive image, which holds differences and cannot replace a row",
      'Use a source that sends after images. If its updates count 0 yet hold totals, set sap.zeroCounter to "upsert".',
    );
  };
}

/** Among the rows of one key the highest sequence number is the newest, whatever their order. */
function inSequence(sequence: number, key: number[], read: ReadOperation): ReadOperation {
  const highest = new Map<string, number>();
  return (row) => {
    const operation = read(row);
    const code = codeOf(row[sequence]);
    if (operation === "skip" || code === "") return operation;
    const id = JSON.stringify(key.map((index) => codeOf(row[index])));
    if (Number(code) < (highest.get(id) ?? 0)) return "skip";
    highest.set(id, Number(code));
    return operation;
  };
}

/** Undefined where the columns say nothing. `key` has the indexes of the key's columns. It throws `UnfitValue`. */
export function operationReader(columns: SourceColumn[], key: number[], sap: SapSettings): ReadOperation | undefined {
  const [name, known] = OPERATION_COLUMNS.find(([each]) => indexOf(columns, each) >= 0) ?? [];
  if (!name || !known) return undefined;
  const index = indexOf(columns, name);
  let read: ReadOperation = (row) => {
    const operation = known.get(row[index] as string) ?? known.get(codeOf(row[index]).toUpperCase());
    if (operation) return operation;
    const codes = [...known.keys()].filter((code) => code.length === 1).join(", ") || "true or false";
    throw new UnfitValue(`has the unknown ${name} ${excerpt(codeOf(row[index]))}`, `Write one of ${codes}.`);
  };
  if (name === "ODQ_CHANGEMODE") read = withImages(columns, read, sap);
  const sequence = indexOf(columns, "TS_SEQUENCE_NUMBER");
  return sequence >= 0 && key.length > 0 ? inSequence(sequence, key, read) : read;
}

export function rowRefused(label: string, where: string, { reason, remedy }: UnfitValue): FabdestError {
  return new FabdestError("VALUE_INVALID", `${label}, ${where}: the row ${reason}.`, remedy);
}
