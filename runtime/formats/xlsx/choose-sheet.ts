import { excerpt, FabdestError } from "../../../core/errors.js";
import { matchNames } from "../../../core/mapping/names.js";
import { SheetReader } from "./sheet.js";
import type { Sheet, Workbook } from "./workbook.js";

async function hasRows(workbook: Workbook, { part }: Sheet): Promise<boolean> {
  const reader = new SheetReader(workbook, workbook.archive.label);
  for await (const _ of workbook.archive.scan(part, reader)) if (reader.rows.length > 0) return true;
  return false;
}

/** By its name, else by its number from 1. Without either, the only one that is shown and has rows, if any has. */
export async function chooseSheet(workbook: Workbook, wanted: string | undefined): Promise<Sheet | undefined> {
  const { sheets, archive } = workbook;
  const refuse = (problem: string, among: Sheet[]): never => {
    const names = among.slice(0, 20).map(({ name }) => excerpt(name));
    throw new FabdestError(
      "SETTINGS_INVALID",
      `${archive.label} ${problem} ${names.join(", ")}.`,
      "Name one with --sheet (sheet).",
    );
  };
  if (wanted !== undefined) {
    const [named = -1] = matchNames(
      [wanted],
      sheets.map(({ name }) => name),
    );
    return sheets[named] ?? sheets[Number(wanted) - 1] ?? refuse(`has no sheet ${excerpt(wanted)}; it has`, sheets);
  }
  const filled: Sheet[] = [];
  for (const sheet of sheets) if (!sheet.isHidden && (await hasRows(workbook, sheet))) filled.push(sheet);
  return filled.length > 1 ? refuse("has rows in several sheets:", filled) : filled[0];
}
