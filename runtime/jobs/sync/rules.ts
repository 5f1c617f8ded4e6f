/** A sync's `omit`, `hash`, `rename` and `userColumn`, as they bear on its source and its table. */
import type { Batch } from "../../../core/batch/batch.js";
import { FabdestError } from "../../../core/errors.js";
import type { Manifest } from "../../../core/manifest/index.js";
import type { RowRuleSettings } from "../../../core/manifest/privacy.js";
import type { SyncTarget } from "../../../core/manifest/sync.js";
import { findColumn } from "../../../core/mapping/names.js";
import { displayTableName, parseTableName } from "../../../core/names.js";
import { ColumnRules } from "../../../core/privacy/column-rules.js";
import type { RuntimeContext } from "../../context.js";
import { ErasedUsers } from "../../privacy/erased-list.js";
import { withoutErased } from "../../privacy/erased-rows.js";
import { boundBy, RowRules } from "../../privacy/row-rules.js";
import type { RowSource } from "../../sources/source.js";
import type { PlannedColumn } from "./plan.js";

export interface RuledSource extends RowSource {
  /** Takes erased users out of a batch that has been mapped, as they are known by the values that the table would store. */
  withoutErased?(batch: Batch<PlannedColumn>): Batch<PlannedColumn>;
}

function placeOf({ warehouses, lakehouses }: Manifest, { on, item, table }: SyncTarget): string {
  const [only] = Object.keys(on === "warehouse" ? warehouses : lakehouses);
  return JSON.stringify([on, item ?? only, displayTableName(parseTableName(table)).toLowerCase()]);
}

/** Syncs that share a table may each write columns of their own, so only what all of them omit or rename binds others. */
function declaredRules(manifest: Manifest, target: SyncTarget): RowRuleSettings {
  const syncs = Object.values(manifest.syncs).filter((sync) => placeOf(manifest, sync) === placeOf(manifest, target));
  const inEitherName = (sync: SyncTarget, names: string[]): string[] =>
    names.flatMap((name) => [name, new ColumnRules(sync).ruleFor(name).name]);
  const [first] = syncs;
  const renames = Object.entries(first?.rename ?? {});
  return {
    omit: (first?.omit ?? []).filter((name) => syncs.every(({ omit }) => omit.includes(name))),
    hash: syncs.flatMap((sync) => inEitherName(sync, sync.hash)),
    rename: Object.fromEntries(renames.filter(([from, to]) => syncs.every(({ rename }) => rename[from] === to))),
    userColumn: syncs.find(({ userColumn }) => userColumn)?.userColumn,
  };
}

export class SyncRules {
  /** Rows of erased users that were left out. */
  erasedRows = 0;

  private constructor(
    /** With the rules of the syncs that are declared for its table. */
    readonly target: SyncTarget,
    private readonly given: RowRuleSettings,
    private readonly ofColumns: RowRules,
    private readonly erased: ErasedUsers | undefined,
  ) {}

  /** It asks Fabric nothing unless there is a `userColumn`. */
  static async open(context: RuntimeContext, given: SyncTarget): Promise<SyncRules> {
    const target = boundBy(declaredRules(context.manifest, given), given);
    const ofColumns = await RowRules.open(context, target, target.key === "*" ? [] : target.key);
    const erased = target.userColumn === undefined ? undefined : await ErasedUsers.read(context);
    return new SyncRules(target, given, ofColumns, erased);
  }

  /** Nothing that reads the result sees an omitted column or a hashed value. */
  applyTo(source: RowSource): RuledSource {
    const { ofColumns, erased } = this;
    ofColumns.check(source, this.given);
    const columns = ofColumns.columnsOf(source.columns);
    if (columns.length === 0 && source.columns.length > 0) {
      throw new FabdestError("SETTINGS_INVALID", `Every column of ${source.label} is omitted.`, "Omit fewer.");
    }
    async function* batches(): AsyncGenerator<Batch> {
      for await (const batch of source.batches) yield ofColumns.apply(batch);
    }
    const verify = async (): Promise<void> => {
      await source.verify?.();
      await erased?.verify();
    };
    return { ...source, columns, batches: batches(), verify, withoutErased: (batch) => this.withoutErased(batch) };
  }

  private withoutErased(batch: Batch<PlannedColumn>): Batch<PlannedColumn> {
    const place = this.target.userColumn === undefined ? -1 : findColumn(batch.columns, this.target.userColumn);
    const users = batch.vectors[place];
    if (!users || !this.erased) return batch;
    const kept = withoutErased(batch, { users, isHashed: batch.columns[place]?.isHashed === true }, this.erased);
    this.erasedRows += batch.rowCount - kept.rowCount;
    return kept;
  }
}
