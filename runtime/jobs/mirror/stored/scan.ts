/** The rows that a mirrored table has, read in SQL. */
import type { Vector } from "../../../../core/batch/vector.js";
import { layoutOf } from "../../../../core/batch/vector.js";
import { type Column, type ColumnType, INSTANT, TEXT } from "../../../../core/column-types.js";
import { FabdestError } from "../../../../core/errors.js";
import { Mapper } from "../../../../core/mapping/mapper.js";
import { batchOfRows } from "../../../../core/mapping/rows.js";
import { refreshSqlEndpoint } from "../../../../fabric/landing-zone/replication.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { nameList, quoteTable } from "../../../../fabric/sql/render.js";

const BATCH_ROWS = 2000;
const BATCH_CHARACTERS = 2 ** 21;

export interface Scan {
  /** Those of each batch. One that is not `selected` is NULL. */
  columns: Column[];
  selected: string[];
  /** Comes before the first batch, and again if the rows broke off and are read anew. */
  onStart(): void;
  onBatch(vectors: Vector[]): void;
}

/** A stored value may be longer or more exact than its column's declaration now allows. */
function widest(type: ColumnType): ColumnType {
  if (type.name === "varbinary") return { ...type, length: "max" };
  return layoutOf(type) === "text" ? TEXT : type.name === "datetime2" ? INSTANT : type;
}

/** It sees all that Fabric has applied. */
export async function scanTable(store: TableStore, { columns, selected, onStart, onBatch }: Scan): Promise<void> {
  const { fabric, zone, label } = store;
  if (!zone.sql) {
    throw new FabdestError(
      "SETTINGS_INVALID",
      `The manifest has no SQL endpoint for ${label}.`,
      "Use a stack's outputs.",
    );
  }
  const mapped = columns.map(({ name, type }) => {
    const sourceIndex = selected.indexOf(name);
    return { name, type: widest(type), from: sourceIndex < 0 ? { constant: null } : { sourceIndex } };
  });
  const mapper = new Mapper({ label, spelling: { decimalMark: "." }, columns: mapped });
  const given = selected.map((name) => ({ name }));
  await refreshSqlEndpoint(fabric.rest, zone.item);
  await (await fabric.sql(zone.sql)).withSession(async (session) => {
    onStart();
    let rows: unknown[][] = [];
    let [done, characters] = [0, 0];
    const handOn = (): void => {
      onBatch(mapper.map(batchOfRows(label, given, rows, { unit: "row", at: done + 1 })).vectors);
      [rows, done, characters] = [[], done + rows.length, 0];
    };
    await session.run(`SELECT ${nameList(selected) || "1"} FROM ${quoteTable(store.name)}`, undefined, (values) => {
      for (const value of values) if (typeof value === "string") characters += value.length;
      if (rows.push(values) >= BATCH_ROWS || characters >= BATCH_CHARACTERS) handOn();
    });
    handOn();
  });
}
