import { excerpt } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import type { Replaced } from "../../core/values/cell.js";

/** `label` is the source's. */
export function warnOfReplaced(log: Log, table: string, label: string, replaced: Replaced[]): void {
  for (const { column, reason, count, examples } of replaced) {
    const shown = `${count} replaced (${reason}), such as ${examples.map(excerpt).join(", ")}`;
    log.warn({ table, column, reason, count }, `${label}, column ${excerpt(column)}: ${shown}.`);
  }
}
