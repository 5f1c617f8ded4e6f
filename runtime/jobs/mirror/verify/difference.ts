/** A finding as the user gets it. */
import { cellAt } from "../../../../core/batch/cells.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { Shape } from "../../../../core/mirror/shape.js";
import { isHash } from "../../../../core/privacy/hash.js";
import { formatCell } from "../../../../core/values/convert.js";
import type { TableRules } from "../rules.js";
import type { StoredRow } from "../stored/corrections.js";
import type { Mismatch } from "./compare.js";

/** Values are spelled as `fabdest query` spells them, but always as text. */
type Values = Record<string, string | null>;

/** `key` is the whole row in a table without one. `source` and `table` have the columns that differ. */
export type Difference =
  { kind: "missing" | "extra"; key: Values } | { kind: "different"; key: Values; source: Values; table: Values };

/** In place of a value that was stored before its column came under a rule. */
const HIDDEN = "***";

export class Describer {
  /** The places of the key's columns. */
  readonly key: number[];

  constructor(
    private readonly shape: Shape,
    private readonly rules: TableRules,
  ) {
    this.key = shape.key.map((each) => shape.columns.findIndex(({ name }) => name === each));
  }

  keyOf(row: StoredRow): Values {
    return this.valuesOf(row, this.key.length > 0 ? this.key : [...this.shape.columns.keys()]);
  }

  describe(finding: Exclude<Mismatch, { kind: "repeated" }>): Difference {
    const key = this.keyOf(finding.kind === "extra" ? finding.table : finding.source);
    if (finding.kind !== "different") return { kind: finding.kind, key };
    const { kind, source, table, columns } = finding;
    return { kind, key, source: this.valuesOf(source, columns), table: this.valuesOf(table, columns) };
  }

  private valuesOf({ vectors, at }: StoredRow, places: number[]): Values {
    const entries = places.map((place) => {
      const name = this.shape.columns[place]?.name as string;
      const vector = vectors[place] as Vector;
      const cell = cellAt(vector, at);
      if (cell === null) return [name, null];
      const text = formatCell(vector.type, cell);
      const { action } = this.rules.ruleOf(name);
      return [name, action === "keep" || (action === "hash" && isHash(text)) ? text : HIDDEN];
    });
    return Object.fromEntries(entries);
  }
}
