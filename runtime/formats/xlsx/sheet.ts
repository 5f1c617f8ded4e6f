/** The cells of one sheet, row by row. */
import { cellAt } from "../../../core/batch/cells.js";
import { INSTANT } from "../../../core/column-types.js";
import { excerpt } from "../../../core/errors.js";
import { checkColumnCount } from "../../../core/mapping/names.js";
import { TypedCell, UnfitValue } from "../../../core/values/cell.js";
import { converterFor } from "../../../core/values/convert.js";
import type { XmlReader } from "./archive.js";
import { type CellValue, valueOfNumber } from "./formats.js";
import { TextRuns, type Workbook } from "./workbook.js";

/** A cell that has no value to store. It is refused only if it turns out to be in the table. */
export class BadCell {
  constructor(
    readonly text: string,
    readonly unfit: UnfitValue,
  ) {}
}

export interface SheetRow {
  /** As the sheet shows it, from 1. */
  number: number;
  /** By column, from A. An empty cell is a gap. */
  cells: (CellValue | BadCell | undefined)[];
}

export function columnLetters(index: number): string {
  return (index < 26 ? "" : columnLetters(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));
}

/** Of a reference such as `AB12`. */
function columnOf(reference: string): number {
  let column = 0;
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + (reference.charCodeAt(at) & 31);
  return column - 1;
}

const readInstant = converterFor(INSTANT, {});

export class SheetReader implements XmlReader {
  /** The rows that have a value, since they were last taken. */
  rows: SheetRow[] = [];
  /** Of the cells that are merged across rows, the range that reaches furthest down. */
  lowestMerge: { range: string; lastRow: number } | undefined;
  private row: SheetRow = { number: 0, cells: [] };
  private cell = { column: -1, type: "n", style: 0, isFormula: false };
  private readonly runs: TextRuns;

  constructor(
    private readonly workbook: Workbook,
    private readonly label: string,
  ) {
    this.runs = new TextRuns(label);
  }

  open(tag: string, attributes: Record<string, string>): void {
    const { r: reference } = attributes;
    if (tag === "c") {
      const column = reference === undefined ? this.cell.column + 1 : columnOf(reference);
      this.cell = { column, type: attributes.t ?? "n", style: Number(attributes.s ?? 0), isFormula: false };
    } else if (tag === "row") {
      this.row = { number: reference === undefined ? this.row.number + 1 : Number(reference), cells: [] };
      this.cell.column = -1;
    } else if (tag === "f") this.cell.isFormula = true;
    else if (tag === "mergeCell") this.seeMerge(attributes.ref ?? "");
    else this.runs.open(tag);
  }

  text(text: string): void {
    this.runs.add(text);
  }

  close(tag: string): void {
    if (tag === "c") this.endCell(this.runs.take());
    else if (tag !== "row") this.runs.close(tag);
    else if (this.row.cells.length > 0) this.rows.push(this.row);
  }

  private seeMerge(range: string): void {
    const [firstRow = 0, lastRow = 0] = range.match(/\d+/g)?.map(Number) ?? [];
    if (lastRow > Math.max(firstRow, this.lowestMerge?.lastRow ?? 0)) this.lowestMerge = { range, lastRow };
  }

  private endCell(text: string): void {
    let value: CellValue | BadCell;
    try {
      value = this.valueOf(text);
    } catch (error) {
      if (!(error instanceof UnfitValue)) throw error;
      value = new BadCell(text, error);
    }
    // A sheet shows no difference between an empty text and an empty cell.
    if (value === "") return;
    checkColumnCount(this.label, this.cell.column + 1);
    this.row.cells[this.cell.column] = value;
  }

  private valueOf(text: string): CellValue {
    const { type, style, isFormula } = this.cell;
    const { strings, formats, dateSystem } = this.workbook;
    if (type === "str" || type === "inlineStr") return text;
    if (text === "" && isFormula)
      throw new UnfitValue("stands for a formula that was never computed", "Open the workbook in Excel, and save it.");
    if (text === "") return text;
    if (type === "e")
      throw new UnfitValue(
        `is the error ${excerpt(text)}`,
        "Correct the formula, or name that error with --null (nulls).",
      );
    if (type === "b") return text === "1" || text === "true";
    if (type === "d") return new TypedCell(INSTANT, readInstant(text) as number | bigint);
    const number = Number(text);
    if (type === "n" && Number.isFinite(number)) return valueOfNumber(number, formats[style] ?? "number", dateSystem);
    if (type === "s" && Number.isInteger(number) && number >= 0 && number < strings.length)
      return cellAt(strings, number) as string;
    throw new Error(`the cell ${columnLetters(this.cell.column)}${this.row.number} is damaged`);
  }
}
