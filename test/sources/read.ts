import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { locate } from "../../core/batch/batch.js";
import { cellAt } from "../../core/batch/cells.js";
import { formatColumnType } from "../../core/column-types.js";
import { Mapper } from "../../core/mapping/mapper.js";
import { bindColumns, typeHint } from "../../core/mapping/mapping.js";
import { formatCell } from "../../core/values/convert.js";
import { openSource } from "../../runtime/sources/source.js";

export const scratch = mkdtempSync(join(tmpdir(), "fabdest-sources-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

export function file(name, content, format = {}) {
  writeFileSync(join(scratch, name), content);
  return { kind: "file", path: join(scratch, name), ...format };
}

/** What a table would hold, with each cell as text. */
export async function tableOf(source, { key = [], declared = {} } = {}) {
  try {
    const columns = bindColumns(source.columns, { declared, names: key });
    const [rows, places] = [[], []];
    const mapper = new Mapper({ ...source, columns: columns.map((column) => ({ ...column, from: column })) });
    for await (const given of source.batches) {
      const batch = mapper.map(given);
      for (let row = 0; row < batch.rowCount; row++) {
        rows.push(
          batch.vectors.map((vector) => (vector.isNull(row) ? null : formatCell(vector.type, cellAt(vector, row)))),
        );
        places.push(locate(batch, row));
      }
    }
    return {
      names: columns.map(({ name }) => name),
      types: columns.map(({ type }) => formatColumnType(type)),
      rows,
      places,
      hint: typeHint(columns),
      replaced: mapper.replaced,
    };
  } finally {
    await source.close();
  }
}

export const read = async (settings, target = {}) =>
  tableOf(await openSource(settings, { expectedColumns: target.key }), target);

/** An input whose bytes arrive in pieces of this size, after a first one of `headSize`. */
export function inPieces(content, size, headSize = size) {
  const bytes = Buffer.from(content);
  async function* pieces() {
    yield bytes.subarray(0, headSize);
    for (let start = headSize; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
  }
  return { label: "input", bytes: pieces() };
}
