/** What each row of a source asks for, from the columns that tools add to say so. */
import { type Batch, locate, OPERATIONS, type SourceColumn } from "../batch/batch.js";
import { withRoom } from "../batch/bytes.js";
import { takeRows } from "../batch/select.js";
import { valueAt } from "../batch/values.js";
import type { Vector } from "../batch/vector.js";
import { excerpt, FabdestError } from "../errors.js";
import type { SapSettings } from "../manifest/mirror.js";
import { UnfitValue } from "../values/cell.js";
import { textOf } from "../values/convert.js";
import { findChangeColumn, OPERATION_COLUMNS, type OperationCodes } from "./change-columns.js";

/** Stands in for the operation of a row that is to be left out. */
export const SKIP = 255;

/** Without its padding. NULL is empty. */
export function codeAt(vector: Vector | undefined, row: number): string {
  return !vector || vector.isNull(row) ? "" : textOf(valueAt(vector, row)).trim();
}

export function rowRefused(label: string, where: string, { reason, remedy }: UnfitValue): FabdestError {
  return new FabdestError("VALUE_INVALID", `${label}, ${where}: the row ${reason}.`, remedy);
}

type ReadOperation = (vectors: Vector[], row: number) => number;

function byCode(name: string, index: number, codes: OperationCodes): ReadOperation {
  const numbers = { ...OPERATIONS, skip: SKIP };
  const known = new Map<string, number>([["", OPERATIONS.load]]);
  const byByte = new Int16Array(256).fill(-1);
  for (const [operation, all] of Object.entries(codes) as [keyof typeof numbers, string[]][]) {
    for (const code of all) known.set(code, numbers[operation]);
    for (const code of all) if (code.length === 1) byByte[code.charCodeAt(0)] = numbers[operation];
  }
  return (vectors, row) => {
    const vector = vectors[index] as Vector;
    const isByte = vector.layout === "text" && !vector.isNull(row) && vector.endOf(row) - vector.startOf(row) === 1;
    const plain = isByte ? (byByte[vector.bytes[vector.startOf(row)] as number] as number) : -1;
    const operation = plain >= 0 ? plain : known.get(codeAt(vector, row).toUpperCase());
    if (operation !== undefined) return operation;
    const listed = [...known.keys()].filter((code) => code.length === 1).join(", ") || "true or false";
    throw new UnfitValue(`has the unknown ${name} ${excerpt(codeAt(vector, row))}`, `Write one of ${listed}.`);
  };
}

/** ODP sends an update as up to two rows, which its counter and BW's record mode tell apart. */
function withImages(columns: SourceColumn[], read: ReadOperation, sap: SapSettings | undefined): ReadOperation {
  const counter = findChangeColumn(columns, "ODQ_ENTITYCNTR");
  const recordMode = findChangeColumn(columns, "ROCANCEL", "RECORDMODE");
  return (vectors, row) => {
    const operation = read(vectors, row);
    if (operation === OPERATIONS.load || operation === OPERATIONS.delete) return operation;
    const mode = recordMode < 0 ? "" : codeAt(vectors[recordMode], row);
    const count = counter < 0 || operation !== OPERATIONS.update ? "" : codeAt(vectors[counter], row);
    if (mode === "D" || mode === "R") return OPERATIONS.delete;
    if (mode === "X" || count.includes("-")) return SKIP;
    if (mode !== "A" && !(count !== "" && Number(count) === 0 && sap?.zeroCounter !== "upsert")) return operation;
    throw new UnfitValue(
      "is an additive image, which holds differences and cannot replace a row",
      'Use a source that sends after images. If its updates count 0 yet hold totals, set sap.zeroCounter to "upsert".',
    );
  };
}

/** Gives each batch its operations, which may be `SKIP`. Where no column tells them, the batch is left as it is. */
export function operationReader(
  label: string,
  columns: SourceColumn[],
  sap: SapSettings | undefined,
): <B extends Batch>(batch: B) => B {
  const [name, codes] = OPERATION_COLUMNS.find(([each]) => findChangeColumn(columns, each) >= 0) ?? [];
  if (!name || !codes) return (batch) => batch;
  const plain = byCode(name, findChangeColumn(columns, name), codes);
  const read = name === "ODQ_CHANGEMODE" ? withImages(columns, plain, sap) : plain;
  let operations = new Uint8Array(0);
  return (batch) => {
    if (batch.operations) return batch;
    operations = withRoom(operations, batch.rowCount);
    let row = 0;
    try {
      for (; row < batch.rowCount; row++) operations[row] = read(batch.vectors, row);
    } catch (error) {
      throw error instanceof UnfitValue ? rowRefused(label, locate(batch, row), error) : error;
    }
    return { ...batch, operations: operations.subarray(0, batch.rowCount) };
  };
}

/** The rows for which `isKept` holds. It is asked once for each, in order. */
export function filterRows<B extends Batch>(batch: B, isKept: (row: number) => boolean): B {
  const kept: number[] = [];
  for (let row = 0; row < batch.rowCount; row++) if (isKept(row)) kept.push(row);
  return kept.length === batch.rowCount ? batch : takeRows(batch, kept);
}
