/** Keeps a sync from bringing back a table or a column that a deployment has dropped or renamed. */
import { excerpt } from "../../../../core/errors.js";
import type { Log } from "../../../../core/log.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { findColumn } from "../../../../core/mapping/names.js";
import { displayTableName, parseTableName } from "../../../../core/names.js";
import { findRetired, readRetired, refuseRetired } from "../../../../fabric/deployment/retired.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import type { RowSource } from "../../../sources/source.js";
import { mapFields } from "../mapping.js";
import type { TableColumn } from "../plan.js";

/** Gives settings under which such a column of the source is left out, or goes to its successor. */
export async function withoutRetired(
  sql: SqlRunner,
  target: SyncTarget,
  source: RowSource,
  existing: TableColumn[] | undefined,
  log: Log,
): Promise<SyncTarget> {
  const isNew = (name: string): boolean => findColumn(existing ?? [], name) < 0;
  const added = mapFields(source, { ...target, audience: undefined }, []).filter(({ name }) => isNew(name));
  if (added.length === 0) return target;
  const table = parseTableName(target.table);
  const retired = await readRetired(sql, table);
  const named = [
    ...Object.keys(target.columns),
    ...Object.keys(target.constants),
    ...(target.key === "*" ? [] : target.key),
  ];
  refuseRetired(table, retired, named.filter(isNew));

  let { omit, rename } = target;
  for (const { name, from } of added) {
    const column = findRetired(retired, name);
    const field = "sourceIndex" in from ? source.columns[from.sourceIndex]?.name : undefined;
    if (!column || field === undefined) continue;
    if (column.successor) rename = { ...rename, [field]: column.successor };
    else omit = [...omit, field];
    const fate = column.successor
      ? `renamed it, so it goes to ${excerpt(column.successor)}`
      : "dropped it, so it is left out";
    log.warn(
      { table: displayTableName(table), column: name },
      `The source has ${excerpt(name)}. A deployment ${fate}.`,
    );
  }
  return { ...target, omit, rename };
}
