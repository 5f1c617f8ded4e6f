/** Applies a sync's or a mirror's rules to its source's batches, before anything else sees their values. */
import { type Batch, OPERATIONS, type SourceColumn } from "../../core/batch/batch.js";
import { VectorBuilder } from "../../core/batch/builder.js";
import { cellAt } from "../../core/batch/cells.js";
import { takeRows } from "../../core/batch/select.js";
import type { Vector } from "../../core/batch/vector.js";
import { excerpt, FabdestError } from "../../core/errors.js";
import type { RowRuleSettings } from "../../core/manifest/privacy.js";
import { findColumn, requireColumn } from "../../core/mapping/names.js";
import { type ColumnRule, ColumnRules, isPattern } from "../../core/privacy/column-rules.js";
import { HASH_TYPE, type Hasher, hasherOf } from "../../core/privacy/hash.js";
import { formatCell } from "../../core/values/convert.js";
import type { RuntimeContext } from "../context.js";
import { ErasedUsers } from "./erased-list.js";

type Context = Pick<RuntimeContext, "manifest" | "fabric" | "log">;

interface Plan<C> {
  /** The source's, to know when they change. */
  given: C[];
  columns: C[];
  kept: { index: number; hashes: VectorBuilder | undefined }[];
  /** In `given`, or -1. */
  userIndex: number;
}

/** The text of a value that is not NULL, as it is hashed. */
function textAt(vector: Vector, row: number): string | Uint8Array {
  if (vector.layout === "text") return vector.bytes.subarray(vector.startOf(row), vector.endOf(row));
  return formatCell(vector.type, cellAt(vector, row) as NonNullable<ReturnType<typeof cellAt>>);
}

export class RowRules {
  /** Rows of erased users that were left out, or turned into deletes. */
  erasedRows = 0;
  private plan: Plan<SourceColumn> | undefined;

  private constructor(
    private readonly context: Context,
    private readonly settings: RowRuleSettings,
    /** By the names in the table. */
    private readonly key: string[],
    private readonly hasher: Hasher | undefined,
    private readonly erased: ErasedUsers | undefined,
    readonly rules: ColumnRules = new ColumnRules(settings),
  ) {}

  /** For one run. It asks Fabric nothing unless there is a `userColumn`. */
  static async open(context: Context, settings: RowRuleSettings, key: string[]): Promise<RowRules> {
    const hasher = settings.hash.length > 0 ? hasherOf(context.manifest, process.env) : undefined;
    const erased = settings.userColumn === undefined ? undefined : await ErasedUsers.read(context);
    return new RowRules(context, settings, key, hasher, erased);
  }

  /** For a source that knows all its columns: a mistyped name must not let a private column through. */
  check(source: { label: string; columns: SourceColumn[] }): void {
    if (source.columns.length === 0) return;
    for (const written of this.rules.unused(source.columns.map(({ name }) => name))) {
      if (!isPattern(written)) requireColumn(source, written);
      this.context.log.warn({}, `No column of ${source.label} matches ${excerpt(written)}.`);
    }
    const { userColumn } = this.settings;
    if (userColumn !== undefined)
      requireColumn({ ...source, columns: this.columnsOf(source.columns) }, userColumn, "user column");
  }

  /** The columns of the batches that `apply` makes of these. */
  columnsOf<C extends SourceColumn>(given: C[]): C[] {
    return this.planFor(given).columns;
  }

  /** The result is valid until the next call, and may have no rows. */
  apply<B extends Batch>(given: B): B {
    if (this.rules.isEmpty && !this.erased) return given;
    const { columns, kept, userIndex } = this.planFor(given.columns);
    const batch = this.withoutErased(given, userIndex);
    const vectors = kept.map(({ index, hashes }) => {
      const vector = batch.vectors[index] as Vector;
      return hashes ? this.hashed(vector, hashes) : vector;
    });
    return { ...batch, columns, vectors };
  }

  /** Throws WRITER_FENCED if someone was erased since the run began. Call it within each try of a commit. */
  async verify(): Promise<void> {
    await this.erased?.verify();
  }

  private planFor<C extends SourceColumn>(given: C[]): Plan<C> {
    if (this.plan?.given === given) return this.plan as Plan<C>;
    const ruled = given.map((column) => ({ column, ...this.rules.ruleFor(column.name) }));
    const { userColumn } = this.settings;
    for (const needed of [...this.key, ...(userColumn === undefined ? [] : [userColumn])]) {
      if (ruled[findColumn(ruled, needed)]?.action !== "omit") continue;
      const problem = `The column ${excerpt(needed)} identifies rows or their user, so it cannot be omitted.`;
      throw new FabdestError("SETTINGS_INVALID", problem, "Hash it, or narrow the pattern that omits it.");
    }
    const columnOf = ({ column, name, action }: ColumnRule & { column: C }): C =>
      action === "hash" ? { ...column, name, type: HASH_TYPE, looksLike: undefined } : { ...column, name };
    const plan = {
      given,
      columns: ruled.filter(({ action }) => action !== "omit").map(columnOf),
      kept: ruled.flatMap(({ action }, index) =>
        action === "omit" ? [] : [{ index, hashes: action === "hash" ? new VectorBuilder(HASH_TYPE) : undefined }],
      ),
      userIndex: userColumn === undefined ? -1 : findColumn(ruled, userColumn),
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

  /** An update that gives a stored row to an erased user deletes it, unless the user is part of its key. */
  private withoutErased<B extends Batch>(batch: B, userIndex: number): B {
    const { erased, key, settings } = this;
    const users = batch.vectors[userIndex];
    if (!users || !erased || erased.isEmpty) return batch;
    const isInKey =
      findColumn(
        key.map((name) => ({ name })),
        settings.userColumn as string,
      ) >= 0;
    const operations = batch.operations && Uint8Array.from(batch.operations);
    const rows: number[] = [];
    for (let row = 0; row < batch.rowCount; row++) {
      const isErased = !users.isNull(row) && erased.hasUser(textAt(users, row));
      if (isErased) this.erasedRows++;
      if (isErased && (isInKey || !operations || operations[row] === OPERATIONS.load)) continue;
      if (isErased && operations) operations[row] = OPERATIONS.delete;
      rows.push(row);
    }
    const changed = { ...batch, operations };
    return rows.length === batch.rowCount ? changed : takeRows(changed, rows);
  }
}
