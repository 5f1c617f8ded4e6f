/** A spreadsheet's closing row of totals, which is no row of the table. */
import { type Batch, locate, originOf } from "../../../core/batch/batch.js";
import { vectorOf } from "../../../core/batch/builder.js";
import { cellAt } from "../../../core/batch/cells.js";
import { sliceRows } from "../../../core/batch/select.js";
import { NUMBER } from "../../../core/batch/vector.js";
import type { FileFormat } from "../../../core/manifest/sources.js";
import { formatCell } from "../../../core/values/convert.js";
import { unreadable } from "../../io/input.js";
import type { Rows } from "../rows.js";
import { isBlankField, lookOf, type TextRow } from "./header.js";

/** What Excel, Google Sheets and people call it. */
const WORDS =
  "(?:grand|sub|overall)?[ -]?totals?|total (?:general|général|geral|amount|sum)|sum|summe|summa|gesamt(?:summe|ergebnis)?|" +
  "ergebnis|(?:eind)?totaal|totale(?: complessivo)?|suma|somme|razem|итого?|всего|合計|総計|合计|总计|합계|총합계";
const LONGEST_LABEL = 200;
const LABEL = new RegExp(String.raw`^[\s*]*(?:${WORDS})\s*(?:\(.*\)|[:=].*)?[\s*]*$`, "iu");

/** Such a word comes first, and has a number with it or nothing. */
export function isTotalRow(fields: TextRow): boolean {
  const first = fields.findIndex((field) => !isBlankField(field));
  const label = fields[first] ?? "";
  if (label.length > LONGEST_LABEL || !LABEL.test(label)) return false;
  const looks = fields.slice(first + 1).map(lookOf);
  const isAlone = fields.length > 1 && looks.every((look) => look === "blank");
  return isAlone || /\d/.test(label) || looks.includes("number") || looks.includes("year");
}

function lastTextsOf({ vectors, rowCount }: Batch): TextRow {
  return vectors.map((vector) => {
    const cell = cellAt(vector, rowCount - 1);
    return cell === null ? null : formatCell(vector.type, cell);
  });
}

/** In memory of its own. */
function lastRowOf(batch: Batch): Batch {
  const row = batch.rowCount - 1;
  const vectors = batch.vectors.map((vector) => {
    const copy = vectorOf(vector.type, [cellAt(vector, row)]);
    return vector.validity?.[row] === NUMBER ? copy.with({ validity: Uint8Array.of(NUMBER) }) : copy;
  });
  return { ...batch, vectors, rowCount: 1, origins: { ...batch.origins, at: originOf(batch.origins, row) } };
}

/** Refuses it, leaves it out or keeps it, as `totalRow` says. */
export function withoutTotalRow(rows: Rows, label: string, { totalRow }: Pick<FileFormat, "totalRow">): Rows {
  async function* batches(): AsyncGenerator<Batch> {
    let held: Batch | undefined;
    for await (const batch of rows.batches) {
      if (batch.rowCount === 0) continue;
      if (held) yield held;
      held = isTotalRow(lastTextsOf(batch)) ? lastRowOf(batch) : undefined;
      if (!held) yield batch;
      else if (batch.rowCount > 1) yield sliceRows(batch, 0, batch.rowCount - 1);
    }
    if (!held || totalRow === "skip") return;
    throw unreadable(
      `${label}, ${locate(held, 0)}: the last row looks like a row of totals.`,
      "Leave it out with --total-row skip, or load it with --total-row keep (totalRow).",
    );
  }
  return totalRow === "keep" ? rows : { ...rows, batches: batches() };
}
