import { MAX_COLUMNS } from "../column-types.js";
import { excerpt, FabdestError } from "../errors.js";

/** `Order ID`, `order_id` and `orderId` are the same name to a person. */
export function looseName(name: string): string {
  return name
    .normalize("NFC")
    .toLowerCase()
    .replace(/[\s_]+/g, "");
}

/**
 * For each name, the index of the candidate that it means, or -1. Exact matches come first, then those that differ in
 * case, then those that also differ in blanks and underscores. No candidate is given out twice.
 */
export function matchNames(names: string[], candidates: string[]): number[] {
  const matches = names.map(() => -1);
  const free = new Set(candidates.keys());
  for (const keyOf of [String, (name: string) => name.toLowerCase(), looseName]) {
    const wanted = groupBy(
      [...names.keys()].filter((index) => matches[index] === -1),
      (index) => keyOf(names[index] as string),
    );
    for (const [key, found] of groupBy([...free], (index) => keyOf(candidates[index] as string))) {
      const askers = wanted.get(key);
      if (!askers) continue;
      if (askers.length > 1 || found.length > 1) {
        const list = (indexes: number[], all: string[]): string =>
          indexes.map((index) => excerpt(all[index] as string)).join(" or ");
        const problem = `It is not clear which columns go together: ${list(askers, names)} with ${list(found, candidates)}.`;
        throw new FabdestError("SETTINGS_INVALID", problem, "Spell each name exactly alike on both sides.");
      }
      matches[askers[0] as number] = found[0] as number;
      free.delete(found[0] as number);
    }
  }
  return matches;
}

function groupBy(indexes: number[], keyOf: (index: number) => string): Map<string, number[]> {
  const groups = new Map<string, number[]>();
  for (const index of indexes) {
    const key = keyOf(index);
    groups.set(key, [...(groups.get(key) ?? []), index]);
  }
  return groups;
}

/** The index of the column that `name` means, or -1. */
export function findColumn(columns: { name: string }[], name: string): number {
  return matchNames(
    [name],
    columns.map((column) => column.name),
  )[0] as number;
}

/** As `findColumn`, for a column that must be there. `role` is for the message: `key column`. */
export function requireColumn(
  source: { label: string; columns: { name: string }[] },
  name: string,
  role = "column",
): number {
  const index = findColumn(source.columns, name);
  if (index >= 0) return index;
  const names = source.columns.map((column) => excerpt(column.name));
  const has =
    names.length === 0 ? "no columns" : `${names.slice(0, 20).join(", ")}${names.length > 20 ? " and more" : ""}`;
  const remedy = "Correct the name. If a CSV file was misread, give --delimiter or --header-line.";
  throw new FabdestError("SETTINGS_INVALID", `${source.label} has no ${role} ${excerpt(name)}; it has ${has}.`, remedy);
}

/** `where` names the source, and the line if there is one. */
export function checkColumnCount(where: string, count: number): void {
  if (count <= MAX_COLUMNS) return;
  const problem = `${where}: there are more than ${MAX_COLUMNS} columns, which is all that a table can have.`;
  throw new FabdestError("LIMIT_EXCEEDED", problem, "Leave some out, or gather them in one JSON value.");
}

export function checkColumnNames(where: string, names: string[]): void {
  checkColumnCount(where, names.length);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated === undefined) return;
  throw new FabdestError("SOURCE_UNREADABLE", `${where}: two columns are named ${excerpt(repeated)}.`, "Rename one.");
}
