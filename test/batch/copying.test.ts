import fc from "fast-check";
import { expect, test } from "vitest";
import { VectorBuilder, vectorOf } from "../../core/batch/builder.js";
import { ByteSink } from "../../core/batch/bytes.js";
import { cellsOf } from "../../core/batch/cells.js";
import { packVectors, unpackVectors } from "../../core/batch/packing.js";
import { sliceVector, takeVector } from "../../core/batch/select.js";
import { parseColumnType } from "../../core/column-types.js";

const CELLS = {
  bit: fc.boolean(),
  int: fc.integer(),
  float: fc.double(),
  "decimal(38,0)": fc.bigInt({ min: 2n ** 60n, max: 10n ** 37n }),
  "varchar(max)": fc.string({ unit: "binary", maxLength: 90, size: "max" }),
  "varbinary(max)": fc.uint8Array(),
};

test.each(Object.keys(CELLS))("rows of %s stay the same when they are taken, sliced, added and packed", (name) => {
  const type = parseColumnType(name);
  const cells = fc.array(fc.option(CELLS[name]), { minLength: 1 });
  const property = fc.property(cells, fc.option(fc.array(fc.nat())), fc.nat(3), (all, picks, skipped) => {
    const rows = picks?.map((pick) => pick % all.length) ?? [...all.keys()];
    const taken = takeVector(vectorOf(type, all), rows);
    const from = Math.min(skipped, rows.length);
    const builder = new VectorBuilder(type);
    builder.addRows(taken, 0, from);
    builder.addRows(sliceVector(taken, from, rows.length));
    const sink = new ByteSink();
    packVectors([taken, builder.vector()], sink);
    const unpacked = unpackVectors(sink.bytes.subarray(0, sink.length), [type, type]);
    const expected = rows.map((row) => all[row]);
    expect([taken, builder.vector(), ...unpacked].map(cellsOf)).toEqual(Array(4).fill(expected));
  });
  fc.assert(property, { numRuns: 300 });
});
