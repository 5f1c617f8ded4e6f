/** One stream's tables during an erasure. */
import pLimit from "p-limit";
import { DISCARDS_TABLE, isEventTable, REJECTED_TABLE } from "../../../../core/events/names.js";
import { displayTableName, type TableName } from "../../../../core/names.js";
import type { IdLink, People } from "../../../../core/privacy/people.js";
import { readRowFilters, refuseRowFilter } from "../../../../fabric/access/row-filters.js";
import { readTables } from "../../../../fabric/sql/catalog.js";
import { fenceOf } from "../../../../fabric/warehouse/fences.js";
import type { Warehouse } from "../../../../fabric/warehouse/warehouse.js";
import type { ErasedRows, Erasure } from "../../../privacy/erasure.js";
import { stageIds } from "../../../privacy/staged-ids.js";
import * as statements from "./statements.js";

type ErasureControl = Pick<Erasure, "dryRun" | "signal">;

export class StreamTables {
  private tables: statements.IdTable[] = [];
  private names: string[] = [];
  private readonly removed = new Map<string, number>();

  constructor(
    private readonly warehouse: Warehouse,
    private readonly schema: string,
    private readonly run: ErasureControl,
  ) {}

  get erased(): ErasedRows[] {
    const { schema } = this;
    return [...this.removed]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([table, rows]) => ({
        on: "warehouse",
        table: displayTableName({ schema, table }),
        rows,
      }));
  }

  /**
   * Call it after each change to the list of erased users. It takes every table's fence once, so a commit that read
   * the list before has then either ended or failed.
   */
  async catchUp(): Promise<void> {
    const { warehouse, schema } = this;
    const [catalog, filters] = await Promise.all([readTables(warehouse.sql, schema), readRowFilters(warehouse.sql)]);
    const own = [...catalog].filter(([table, columns]) => table === DISCARDS_TABLE || isEventTable(columns));
    for (const [table] of own) refuseRowFilter(filters, { schema, table });
    this.names = own.map(([table]) => table);
    this.tables = own.flatMap(([table, columns]) =>
      table === DISCARDS_TABLE || table === REJECTED_TABLE ? [] : statements.idTableOf({ schema, table }, columns),
    );
    if (this.run.dryRun) return;
    await warehouse.prepare();
    const byFence = new Map<string, TableName[]>();
    for (const table of this.names) {
      const name = { schema, table };
      byFence.set(fenceOf(name), [...(byFence.get(fenceOf(name)) ?? []), name]);
    }
    await this.each([...byFence.values()], (names) => warehouse.fences.transaction(names, async () => {}));
  }

  /** The links of these kinds that have one of the ids at that end. `other` is empty for a user's row that has none. */
  async links(kinds: IdLink["kind"][], end: "user" | "other", ids: string[]): Promise<IdLink[]> {
    const tables = this.tables.filter((table) => kinds.includes("device") || table.alias);
    if (tables.length === 0 || ids.length === 0) return [];
    return this.warehouse.withStages(async (stages) => {
      const stage = await stageIds(stages, ids);
      const asked = tables.flatMap((table) =>
        kinds.map((kind) => ({ kind, sql: statements.selectLinks(table, kind, end, stage) })),
      );
      const found = await this.each(asked, async ({ kind, sql }) => {
        const rows = sql ? await this.warehouse.sql.query<{ user: string; other: string | null }>(sql) : [];
        return rows.map(({ user, other }) => ({ kind, user: user.trimEnd(), other: other?.trimEnd() ?? "" }));
      });
      return found.flat();
    });
  }

  removeAnonymousRows({ anonymousIds }: People): Promise<void> {
    return this.removeWhere(anonymousIds, this.tables, statements.isAnonymousRow);
  }

  removeUserRows({ userIds }: People): Promise<void> {
    const tables = this.tables.filter(({ alias }) => !alias);
    return this.removeWhere(userIds, tables, statements.isUserRow);
  }

  /** Last, as a run that is repeated finds the users' earlier ids by them. */
  async removeAliases({ userIds }: People): Promise<void> {
    if (this.names.includes(DISCARDS_TABLE)) {
      await this.warehouse.withStages(async (stages) => {
        const from = statements.fromDiscardedIds(this.schema, await stageIds(stages, userIds));
        if ((await this.count(DISCARDS_TABLE, from)) > 0 && !this.run.dryRun)
          await this.warehouse.sql.execute(`DELETE d ${from}`);
      });
    }
    const tables = this.tables.filter(({ alias }) => alias);
    await this.removeWhere(userIds, tables, statements.isUserRow);
  }

  private async removeWhere(
    ids: string[],
    tables: statements.IdTable[],
    conditionOf: (table: statements.IdTable, stage: TableName) => string | undefined,
  ): Promise<void> {
    if (ids.length === 0 || tables.length === 0) return;
    await this.warehouse.withStages(async (stages) => {
      const stage = await stageIds(stages, ids);
      const counted = await this.each(tables, async (table) => {
        const condition = conditionOf(table, stage);
        if (!condition || (await this.count(table.name.table, statements.fromRows(table, condition))) === 0) return [];
        return [{ table, condition }];
      });
      // One at a time, as deletes from the discards would conflict.
      for (const { table, condition } of counted.flat()) await this.removeRows(table, condition);
    });
  }

  /** A discard is known only by its row, so the two go together. */
  private async removeRows(table: statements.IdTable, condition: string): Promise<void> {
    this.run.signal?.throwIfAborted();
    const discards = statements.fromDiscards(table, condition);
    const parameters = { table: table.name.table.toLowerCase() };
    const hasDiscards =
      this.names.includes(DISCARDS_TABLE) && (await this.count(DISCARDS_TABLE, discards, parameters)) > 0;
    if (this.run.dryRun) return;
    await this.warehouse.fences.transaction([table.name], async (session) => {
      if (hasDiscards) await session.execute(`DELETE d ${discards}`, parameters);
      await session.execute(`DELETE e ${statements.fromRows(table, condition)}`);
    });
  }

  /** The receipt has these counts, as a DELETE that is repeated after a lost reply reports none. */
  private async count(table: string, from: string, parameters?: Record<string, string>): Promise<number> {
    const [row] = await this.warehouse.sql.query<{ count: string }>(
      `SELECT COUNT_BIG(*) AS [count] ${from}`,
      parameters,
    );
    const count = Number(row?.count);
    if (count > 0) this.removed.set(table, (this.removed.get(table) ?? 0) + count);
    return count;
  }

  /** It waits for all of them, as their stage is dropped afterwards. */
  private async each<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
    const limit = pLimit(this.warehouse.sql.maxConnections);
    const all = items.map((item) =>
      limit(() => {
        this.run.signal?.throwIfAborted();
        return work(item);
      }),
    );
    await Promise.allSettled(all);
    return Promise.all(all);
  }
}
