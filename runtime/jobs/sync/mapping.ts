/** Which columns a sync writes, and where each gets its values. */
import type { SourceColumn } from "../../../core/batch/batch.js";
import { type ColumnType, TEXT } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { SyncTarget } from "../../../core/manifest/sync.js";
import type { Constant, MappedColumn } from "../../../core/mapping/mapping.js";
import { findColumn } from "../../../core/mapping/names.js";
import { ColumnRules } from "../../../core/privacy/column-rules.js";
import type { RowSource } from "../../sources/source.js";

export interface SuppliedColumn extends SourceColumn {
  from: MappedColumn["from"];
}

function typeOf(constant: Constant): ColumnType {
  if (typeof constant === "number") return { name: Number.isInteger(constant) ? "bigint" : "float" };
  return typeof constant === "boolean" ? { name: "bit" } : TEXT;
}

function constantColumns({ constants, audience, audienceColumn }: SyncTarget): SuppliedColumn[] {
  const entries = Object.entries(constants);
  if (audience !== undefined) entries.push([audienceColumn, audience]);
  return entries.map(([name, constant]) => ({ name, type: typeOf(constant), from: { constant } }));
}

/** The key's columns, as the source calls them. */
export function keyInSource(target: SyncTarget): string[] {
  const constants = constantColumns(target);
  const rules = new ColumnRules(target);
  return (target.key === "*" ? [] : target.key)
    .filter((name) => findColumn(constants, name) < 0)
    .map((name) => rules.sourceName(name));
}

/** A source with nothing in it has no columns either, so it is taken to have those in `whenEmpty`. */
export function suppliedColumns(source: RowSource, target: SyncTarget, whenEmpty: string[]): SuppliedColumn[] {
  const constants = constantColumns(target);
  const assumed = whenEmpty.filter((name) => findColumn(constants, name) < 0);
  const own =
    source.columns.length > 0
      ? source.columns.map((column, sourceIndex) => ({ ...column, from: { sourceIndex } }))
      : assumed.map((name) => ({ name, from: { constant: null } }));
  const supplied = [...own, ...constants];
  const taken = new Set<string>();
  for (const { name } of supplied) {
    if (taken.has(name.toLowerCase())) {
      const isAudience = target.audience !== undefined && name === target.audienceColumn;
      const remedy = isAudience
        ? "The audience's name goes there: leave the source's column out with --omit, or rename it with --rename."
        : "Leave one out with --omit, or give it another name with --rename.";
      throw new FabdestError("SETTINGS_INVALID", `Two fields would go to the column ${excerpt(name)}.`, remedy);
    }
    taken.add(name.toLowerCase());
  }
  return supplied;
}
