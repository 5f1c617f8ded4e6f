/** User ids from a file: one on each line, or one column of any file that a sync reads. */
import { cellAt } from "../../core/batch/cells.js";
import { requireColumn } from "../../core/mapping/names.js";
import { formatCell } from "../../core/values/convert.js";
import { unreadable } from "../io/input.js";
import type { Access } from "../io/origin.js";
import { Snapshot } from "../io/snapshot.js";
import { openSource } from "../sources/source.js";

async function idsInColumn(path: string, column: string, access: Access): Promise<string[]> {
  const source = await openSource({ kind: "file", path, totalRow: "keep" }, { ...access, expectedColumns: [column] });
  try {
    const index = requireColumn(source, column);
    const ids: string[] = [];
    for await (const { vectors, rowCount } of source.batches) {
      for (let row = 0, vector = vectors[index]; vector && row < rowCount; row++) {
        const cell = cellAt(vector, row);
        if (cell !== null) ids.push(formatCell(vector.type, cell));
      }
    }
    return ids;
  } finally {
    await source.close();
  }
}

/** A line that is more than an id would match no one, and the erasure would look complete. */
async function idsOnLines(path: string, access: Access): Promise<string[]> {
  const snapshot = await Snapshot.open({ path }, access);
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of snapshot.readLast().bytes) chunks.push(Buffer.from(chunk));
  } finally {
    await snapshot.close();
  }
  return new TextDecoder()
    .decode(Buffer.concat(chunks))
    .split(/\r\n?|\n/)
    .map((line, index) => {
      const id = line.trim().replace(/^"(.*)"$/, "$1");
      if (!/[,;"\p{Cc}\ufffd]/u.test(id)) return id;
      const remedy = "Save it as UTF-8 with one id on each line, or name the column of a table with --id-column.";
      throw unreadable(`${snapshot.label}, line ${index + 1}: this is not a single id.`, remedy);
    });
}

export async function readIds(path: string, column: string | undefined, access: Access): Promise<string[]> {
  const ids = await (column === undefined ? idsOnLines(path, access) : idsInColumn(path, column, access));
  return ids.filter((id) => id.trim() !== "");
}
