/** Why a plan does not suit its table. Each remedy is one that the table then accepts. */
import { excerpt, FabdestError } from "../../../core/errors.js";
import { displayTableName } from "../../../core/names.js";
import type { PlannedColumn, SyncPlan, TableColumn } from "./plan.js";

export function refuse(problem: string, remedy: string): never {
  throw new FabdestError("CHANGE_REFUSED", problem, remedy);
}

/** A table from before the audience column was remembered is known by a NOT NULL column of that name. */
function audienceColumnOf({ target }: SyncPlan, existing: TableColumn[]): TableColumn | undefined {
  return (
    existing.find(({ isAudience }) => isAudience) ??
    existing.find(({ name, nullable }) => name === target.audienceColumn && !nullable)
  );
}

/** A plain value would spoil a hashed column, and a key that is now hashed would match none of its rows. */
function checkHashing({ table, target, effects }: SyncPlan, column: PlannedColumn, stored: TableColumn): void {
  const subject = `The column ${excerpt(column.name)} of ${displayTableName(table)}`;
  if (stored.isHashed && !column.isHashed)
    refuse(`${subject} holds hashes.`, "Name it in --hash, or sync to a new table.");
  const isPlain = !stored.isHashed && (stored.origin !== undefined || target.on === "lakehouse");
  if (column.isHashed && column.isKey && isPlain && !effects.deletesOthers) {
    const remedy = "Replace its rows once with --mode mirror --allow-deletes, or sync to a new table.";
    refuse(`${subject} is a key of plain values, which no hash would match.`, remedy);
  }
}

export function checkAgainstTable(plan: SyncPlan, existing: TableColumn[]): void {
  const { target, effects, table, columns, audience } = plan;
  const name = displayTableName(table);
  for (const column of columns) {
    const stored = existing.find((each) => each.name === column.name);
    if (!stored && column === audience) {
      const remedy =
        "If another of its columns holds audiences, give it as --audience-column. Else sync to a new table.";
      refuse(`${name} has no column ${excerpt(column.name)}.`, remedy);
    }
    if (!stored && column.isKey && target.key !== "*") {
      const remedy = "None of its rows could match. Correct --key, or map the column with --rename.";
      refuse(`${name} has no key column ${excerpt(column.name)}.`, remedy);
    }
    if (stored && "sourceIndex" in column.from) checkHashing(plan, column, stored);
    if (column.isIdentity && !column.isKey) {
      const remedy = "sourceIndex" in column.from ? "Leave it out with --omit." : "Give it no constant.";
      refuse(`${name} numbers its IDENTITY column ${excerpt(column.name)} itself.`, remedy);
    }
  }
  const shared = audienceColumnOf(plan, existing);
  if (!shared || shared.name === audience?.name) return;
  if (audience && shared.isAudience) {
    const problem = `${name} has its audiences in ${excerpt(shared.name)}, and not in ${excerpt(audience.name)}.`;
    refuse(problem, "Leave --audience-column out.");
  }
  // A source that has the column itself speaks for every audience. A constant names one, and does not confine the mirror.
  const isRead = columns.some((column) => column.name === shared.name && column.isKey && "sourceIndex" in column.from);
  if (effects.deletesOthers && !isRead) {
    const problem = `${name} holds audiences in ${excerpt(shared.name)}, and this mirror would delete from all of them.`;
    const isGiven = columns.some((column) => column.name === shared.name);
    refuse(problem, `Name one with --audience${isGiven ? ", and give that column no other value" : ""}.`);
  }
}

/** For a sync that has rows to insert. */
export function checkInsertable(plan: SyncPlan, current: TableColumn[]): void {
  const table = displayTableName(plan.table);
  for (const column of current) {
    const { name, nullable, isIdentity, isAudience } = column;
    const isGiven = plan.columns.some((planned) => planned.name === name);
    if (isGiven && isIdentity) {
      const problem = `The source has new keys, and ${table} numbers its IDENTITY column ${excerpt(name)} itself.`;
      refuse(problem, "Use --mode update, or another key.");
    }
    if (isGiven || isIdentity || (nullable && !isAudience)) continue;
    if (column === audienceColumnOf(plan, current)) {
      refuse(`New rows of ${table} need an audience in ${excerpt(name)}.`, "Name one with --audience.");
    }
    const problem = `New rows of ${table} need its NOT NULL column ${excerpt(name)}, which the source lacks.`;
    refuse(problem, "Add it to the source, or give it a value with --constant.");
  }
}

/**
 * For a mirror that has rows to delete. A table that remembers no audience column may still have one, from before it
 * was remembered: that is a NOT NULL text column which the source lacks.
 */
export function unnamedAudienceRefusal({ table, columns }: SyncPlan, current: TableColumn[]): FabdestError | undefined {
  const isGiven = (name: string): boolean => columns.some((column) => column.name === name);
  const likely = current.find(({ name, type, nullable }) => !nullable && type.name === "varchar" && !isGiven(name));
  if (!likely || current.some(({ isAudience }) => isAudience)) return undefined;
  return new FabdestError(
    "MASS_DELETE_REFUSED",
    `${displayTableName(table)} may hold audiences in ${excerpt(likely.name)}, and this mirror would delete from all of them.`,
    "Nothing was changed. Name one with --audience and --audience-column, or run it with --allow-deletes.",
  );
}
