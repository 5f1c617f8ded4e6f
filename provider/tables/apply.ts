/** Carries out a table's plan. Each attempt plans from the table as it is then, and so carries on after any failure. */
import { FabdestError } from "../../core/errors.js";
import { displayTableName, type TableName } from "../../core/names.js";
import { starViewRefreshes } from "../../fabric/access/views.js";
import { ensureSchema, readTables } from "../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../fabric/sql/database.js";
import { countRows, createSchemaIfMissing, dropTable } from "../../fabric/sql/render.js";
import type { SqlRunner } from "../../fabric/sql/session.js";
import { renameTable } from "../../fabric/warehouse/alter.js";
import type { Warehouse } from "../../fabric/warehouse/warehouse.js";
import type { TableDeclaration } from "./declaration.js";
import { type Alteration, nameOf } from "./plan.js";
import { whileRetiring } from "./retirement.js";
import { asideOf } from "./statements.js";

type Planner = (sql: SqlRunner) => Promise<Alteration>;

function refuse(table: TableName, problem: string): never {
  throw new FabdestError("CHANGE_REFUSED", problem, `${displayTableName(table)} was not changed.`);
}

async function runPlan(sql: SqlRunner, table: TableName, { steps, refusals }: Alteration): Promise<void> {
  if (refusals.length > 0) refuse(table, refusals.map(({ reason }) => reason).join(" "));
  for (const step of steps) {
    // Another table may make the schema in the same moment.
    if (step.sql === createSchemaIfMissing(table.schema)) await ensureSchema(sql, table.schema);
    else if (step.refusal) {
      if ((await sql.query(step.sql)).length > 0) refuse(table, step.refusal);
    } else {
      const rows = await sql.execute(step.sql);
      // The count is kept in the name, where a crash cannot lose it.
      if (step.copies) await sql.execute(renameTable(step.copies, `${step.copies.table}_${rows}`));
    }
  }
}

/** A writer that was under way when a rebuild began may commit rows that the copy could not see. */
async function dropCopiedTable(database: SqlDatabase, table: TableName): Promise<void> {
  const prefix = `${asideOf(table).table}_`;
  for (const name of (await readTables(database, table.schema)).keys()) {
    if (!name.startsWith(prefix)) continue;
    const [old, copied] = [{ schema: table.schema, table: name }, name.slice(prefix.length)];
    const [held] = await database.query<{ count: string }>(countRows(old));
    if (String(held?.count) === copied) await database.execute(dropTable(old));
    else {
      const problem =
        `${displayTableName(table)} was rebuilt from ${copied} rows, but another writer changed it meanwhile. ` +
        `Its ${held?.count} rows of that moment are kept in ${displayTableName(old)}.`;
      throw new FabdestError(
        "ROW_COUNT_MISMATCH",
        problem,
        "Carry the difference over, drop that table, and run this again.",
      );
    }
  }
}

export async function applyTable(
  database: SqlDatabase,
  openWarehouse: () => Promise<Warehouse>,
  news: TableDeclaration,
  plan: Planner,
): Promise<void> {
  const table = nameOf(news);
  const first = await plan(database);
  if (first.refusals.length > 0) return runPlan(database, table, first);
  const refreshes = first.dropped.length > 0 ? await starViewRefreshes(database, table) : [];
  await whileRetiring(database, news, async () => {
    if (!first.rebuilds) {
      return database.withSession(async (session, attempt) => {
        try {
          await runPlan(session, table, attempt === 1 ? first : await plan(session));
        } catch (error) {
          await session.rollBack();
          throw error;
        }
      });
    }
    // With the fence, no load can commit between the copy's snapshot and its end.
    const warehouse = await openWarehouse();
    await warehouse.prepare();
    const targets = [table, { ...table, table: news.renamedFrom ?? table.table }];
    await warehouse.fences.transaction(targets, async (session) => runPlan(session, table, await plan(session)));
  });
  // A view that named a dropped column cannot be mended, and says so to its readers.
  for (const statement of refreshes) await database.execute(statement).catch(() => {});
  if (news.allowRebuild) await dropCopiedTable(database, table);
}
