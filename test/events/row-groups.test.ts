import fc from "fast-check";
import { parquetReadObjects } from "hyparquet";
import { expect, test } from "vitest";
import { parseColumnType } from "../../core/column-types.js";
import { parquetFile } from "../../fabric/parquet/writer.js";
import { RowGroups } from "../../runtime/jobs/events/load/row-groups.js";
import { Spill } from "../../runtime/jobs/events/load/spill.js";
import { collect } from "./support.js";

const columns = Object.entries({ order: "int", text: "varchar(max)", big: "bigint", real: "float", flag: "bit" }).map(
  ([name, type]) => ({ name, type: parseColumnType(type) }),
);
const cells = fc.record({
  text: fc.option(fc.oneof(fc.string({ unit: "grapheme" }), fc.constant("é\n".repeat(9000)))),
  big: fc.option(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
  real: fc.option(fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0)),
  flag: fc.option(fc.boolean()),
});

test("rows come back the same, whether they were encoded at once, noted or moved to disk", async () => {
  const steps = fc.array(fc.tuple(cells, fc.nat(60)), { minLength: 1, maxLength: 300, size: "max" });
  await fc.assert(
    fc.asyncProperty(steps, fc.constantFrom(0, 1e6), async (given, openColumns) => {
      const spill = new Spill();
      const groups = new RowGroups(columns, { spill, openColumns });
      const rows = given.map(([row], order) => ({ order, ...row }));
      for (const row of rows) {
        groups.add(
          columns.map(({ name }) => row[name] ?? undefined),
          row.text?.length ?? 0,
        );
        if (given[row.order][1] === 1) await groups.moveToDisk();
      }
      const file = new Uint8Array(Buffer.concat(await collect(parquetFile(columns, groups.groups())))).buffer;
      await spill.close();
      expect((await parquetReadObjects({ file })).sort((a, b) => a.order - b.order)).toEqual(rows);
    }),
    { numRuns: 20 },
  );
});
