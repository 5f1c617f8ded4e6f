/** Applies a sync's or a mirror's column rules to its source's batches, before anything else sees their values. */
import type { Batch, SourceColumn } from "../../core/batch/batch.js";
import { VectorBuilder } from "../../core/batch/builder.js";
import { cellAt } from "../../core/batch/cells.js";
import type { Vector } from "../../core/batch/vector.js";
import { excerpt, FabdestError } from "../../core/errors.js";
import type { RowRuleSettings } from "../../core/manifest/privacy.js";
import { findColumn, requireColumn } from "../../core/mapping/names.js";
import { type ColumnRule, ColumnRules, isPattern } from "../../core/privacy/column-rules.js";
import { HASH_TYPE, type Hasher, hasherOf } from "../../core/privacy/hash.js";
import { formatCell } from "../../core/values/convert.js";
import type { RuntimeContext } from "../context.js";

type Context = Pick<RuntimeContext, "manifest" | "fabric" | "log">;

interface RuledColumns<C> {
  /** The source's, to know when they change. */
  given: C[];
  columns: C[];
  kept: { index: number; hashes: VectorBuilder | undefined }[];
}

/** The text of a value that is not NULL, as it is hashed. */
function textAt(vector: Vector, row: number): string | Uint8Array {
  if (vector.layout === "text") return vector.bytes.subarray(vector.startOf(row), vector.endOf(row));
  return formatCell(vector.type, cellAt(vector, row) as NonNullable<ReturnType<typeof cellAt>>);
}

/** Whoever writes a declared job's table is bound by its rules, or a backfill by hand would undo them. */
export function boundBy<Settings extends RowRuleSettings>(declared: RowRuleSettings, given: Settings): Settings {
  return {
    ...given,
    omit: [...new Set([...declared.omit, ...given.omit])],
    hash: [...new Set([...declared.hash, ...given.hash])],
    rename: { ...declared.rename, ...given.rename },
    userColumn: declared.userColumn ?? given.userColumn,
  };
}

export function cannotOmit(column: string): FabdestError {
  const problem = `The column ${excerpt(column)} identifies rows or their user, so it cannot be omitted.`;
  return new FabdestError("SETTINGS_INVALID", problem, "Hash it, or narrow the pattern that omits it.");
}

export class RowRules {
  private plan: RuledColumns<SourceColumn> | undefined;

  private constructor(
    private readonly context: Context,
    private readonly settings: RowRuleSettings,
    /** By the names in the table. */
    private readonly key: string[],
    private readonly hasher: Hasher | undefined,
    readonly rules: ColumnRules = new ColumnRules(settings),
  ) {}

  /** For one run. */
  static async open(context: Context, settings: RowRuleSettings, key: string[]): Promise<RowRules> {
    const hasher = settings.hash.length > 0 ? hasherOf(context.manifest, process.env) : undefined;
    return new RowRules(context, settings, key, hasher);
  }

  /**
   * For a source that knows all its columns: a mistyped name must not let a private column through. `own` are the rules
   * that were written for this source.
   */
  check(source: { label: string; columns: SourceColumn[] }, own: RowRuleSettings = this.settings): void {
    if (source.columns.length === 0) return;
    const isOwn = (written: string): boolean =>
      [...own.omit, ...own.hash, ...Object.keys(own.rename)].includes(written);
    for (const written of this.rules.unused(source.columns.map(({ name }) => name)).filter(isOwn)) {
      if (!isPattern(written)) requireColumn(source, written);
      this.context.log.warn({}, `No column of ${source.label} matches ${excerpt(written)}.`);
    }
    const { userColumn } = own;
    if (userColumn !== undefined)
      requireColumn({ ...source, columns: this.columnsOf(source.columns) }, userColumn, "user column");
  }

  /** The columns of the batches that `apply` makes of these. */
  columnsOf<C extends SourceColumn>(given: C[]): C[] {
    return this.planFor(given).columns;
  }

  /** The result is valid until the next call. */
  apply<B extends Batch>(batch: B): B {
    if (this.rules.isEmpty) return batch;
    const { columns, kept } = this.planFor(batch.columns);
    const vectors = kept.map(({ index, hashes }) => {
      const vector = batch.vectors[index] as Vector;
      return hashes ? this.hashed(vector, hashes) : vector;
    });
    return { ...batch, columns, vectors };
  }

  private planFor<C extends SourceColumn>(given: C[]): RuledColumns<C> {
    if (this.plan?.given === given) return this.plan as RuledColumns<C>;
    const ruled = given.map((column) => ({ column, ...this.rules.ruleFor(column.name) }));
    const { userColumn } = this.settings;
    for (const needed of [...this.key, ...(userColumn === undefined ? [] : [userColumn])]) {
      if (ruled[findColumn(ruled, needed)]?.action === "omit") throw cannotOmit(needed);
    }
    const columnOf = ({ column, name, action }: ColumnRule & { column: C }): C =>
      action === "hash" ? { ...column, name, type: HASH_TYPE, looksLike: undefined } : { ...column, name };
    const plan = {
      given,
      columns: ruled.filter(({ action }) => action !== "omit").map(columnOf),
      kept: ruled.flatMap(({ action }, index) =>
        action === "omit" ? [] : [{ index, hashes: action === "hash" ? new VectorBuilder(HASH_TYPE) : undefined }],
      ),
    };
    this.plan = plan;
    return plan;
  }

  private hashed(vector: Vector, hashes: VectorBuilder): Vector {
    hashes.clear();
    for (let row = 0; row < vector.length; row++) {
      if (vector.isNull(row)) hashes.addNull();
      else hashes.addText((this.hasher as Hasher).of(textAt(vector, row)));
    }
    return hashes.vector();
  }
}
