/** A small table in which deployments leave a record for later ones, and for the runtime. */
import { parseColumnType } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";
import { Occasional } from "../../core/occasional.js";
import { ensureSchema, ensureTable } from "../sql/catalog.js";
import type { SqlDatabase } from "../sql/database.js";
import { nameList, quoteName, quoteTable } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";
import { OWN_SCHEMA } from "../warehouse/own-schema.js";

type Row<Column extends string> = Record<Column, string>;

/** Every column is text. The table is made by the first row, and until then reads as empty. */
export class OwnTable<Column extends string> {
  readonly name: TableName;
  private readonly made = new WeakMap<SqlDatabase, Occasional>();

  constructor(
    table: string,
    private readonly columns: readonly Column[],
  ) {
    this.name = { schema: OWN_SCHEMA, table };
  }

  /** Never fails for a missing table, so it can run in a transaction. */
  async select(sql: SqlRunner, match: Partial<Row<Column>> = {}): Promise<Row<Column>[]> {
    const table = quoteTable(this.name);
    const [found] = await sql.query<{ id: number | null }>("SELECT OBJECT_ID(@table, 'U') AS id", { table });
    if (!found?.id) return [];
    return sql.query(
      `SELECT DISTINCT ${nameList([...this.columns])} FROM ${table}${where(match)}`,
      match as Row<Column>,
    );
  }

  /** Inserts never conflict. A repeat after a lost reply leaves a twin, which `select` leaves out. */
  async insert(database: SqlDatabase, row: Row<Column>): Promise<void> {
    const made = this.made.get(database) ?? new Occasional(Number.POSITIVE_INFINITY, () => this.create(database));
    this.made.set(database, made);
    await made.ensure();
    const values = this.columns.map((column) => `@${column}`).join(", ");
    await database.execute(
      `INSERT INTO ${quoteTable(this.name)} (${nameList([...this.columns])}) VALUES (${values})`,
      row,
    );
  }

  /** Deletes can conflict with each other, so there is none unless something is to go. */
  async remove(database: SqlDatabase, match: Partial<Row<Column>>): Promise<void> {
    if ((await this.select(database, match)).length === 0) return;
    await database.execute(`DELETE FROM ${quoteTable(this.name)}${where(match)}`, match as Row<Column>);
  }

  private async create(database: SqlDatabase): Promise<void> {
    const type = parseColumnType("varchar(2000)");
    await ensureSchema(database, OWN_SCHEMA);
    await ensureTable(
      database,
      this.name,
      this.columns.map((name) => ({ name, type })),
    );
  }
}

function where(match: object): string {
  const conditions = Object.keys(match).map((column) => `${quoteName(column)} = @${column}`);
  return conditions.length > 0 ? ` WHERE ${conditions.join(" AND ")}` : "";
}
