/** Records the names that a change of a table gives up, so that no job brings them back. */
import { sameText } from "../../fabric/control/named.js";
import { type Retired, type RetiredColumn, readRetired, writeRetired } from "../../fabric/deployment/retired.js";
import { readColumns } from "../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../fabric/sql/database.js";
import type { TableDeclaration } from "./declaration.js";
import { nameOf } from "./plan.js";

/** A name stays retired after it leaves `dropColumns`, until it is declared again. */
export function retiredColumns(earlier: RetiredColumn[], news: TableDeclaration): RetiredColumn[] {
  const renamed = Object.entries(news.renamedColumns).map(([successor, name]) => ({ name, successor }));
  const now: RetiredColumn[] = [...renamed, ...news.dropColumns.map((name) => ({ name }))];
  const fateOf = (name: string | undefined): RetiredColumn | undefined => now.find((each) => each.name === name);
  const carried = earlier
    .filter(({ name }) => !fateOf(name))
    .map(({ name, successor }) => ({ name, successor: (fateOf(successor) ?? { successor }).successor }));
  const inUse = [...news.columns.map(({ name }) => name), ...news.keepColumns];
  return [...carried, ...now].filter(({ name }) => !inUse.some((used) => sameText(used, name)));
}

/** The record comes before the change. If that fails, the names that are still there are taken out of it again. */
export async function whileRetiring(
  database: SqlDatabase,
  news: TableDeclaration,
  change: () => Promise<void>,
): Promise<void> {
  const { schema, renamedFrom, name } = news;
  const table = nameOf(news);
  const former = renamedFrom === undefined || sameText(renamedFrom, name) ? undefined : { schema, table: renamedFrom };
  const own = await readRetired(database, table);
  const inherited = former && (await readColumns(database, former)) ? await readRetired(database, former) : undefined;
  const retired: Retired = { columns: retiredColumns((inherited ?? own).columns, news) };
  if (own.renamedTo !== undefined || own.columns.length + retired.columns.length > 0)
    await writeRetired(database, table, retired);
  if (former && inherited) await writeRetired(database, former, { ...inherited, renamedTo: name });
  try {
    await change();
  } catch (error) {
    const takeBack = async (): Promise<void> => {
      const live = (await readColumns(database, table)) ?? [];
      const columns = retired.columns.filter((column) => !live.some((each) => each.name === column.name));
      await writeRetired(database, table, { columns });
      if (former && inherited && live.length === 0) await writeRetired(database, former, inherited);
    };
    // A name that is recorded and still there does no harm, so the first failure is the one to report.
    await takeBack().catch(() => {});
    throw error;
  }
}
