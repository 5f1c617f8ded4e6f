/**
 * A fence is a row that every commit to one table updates, so that of two overlapping commits Fabric keeps only one.
 * Nothing less will do: where Fabric judges conflicts by file, two transactions that only insert both commit.
 *
 * Where it judges them by table, different rows conflict too. So the rows are spread over a few shared fence tables,
 * and a table whose commits are so long that its neighbours would always win gets a fence table of its own.
 */
import { createHash } from "node:crypto";
import { FabdestError } from "../../core/errors.js";
import type { TableName } from "../../core/names.js";
import type { SqlDatabase } from "../sql/database.js";
import { hasSqlNumber, NAME_TAKEN, NO_SUCH_OBJECT } from "../sql/errors.js";
import { quoteTable } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";
import { listOwnTables, OWN_SCHEMA } from "./own-schema.js";

/** The format's version is in the name. It covers the number of shared tables and the hash too. */
const PREFIX = "fence_v1_";
/** Adding rows updates this row, which a fence table has from its creation. So no two writers add the same row. */
const GATE = "gate";
const LONG_COMMIT_MS = 10_000;
const MAX_REPAIRS = 5;

export const isFenceTable = (name: string): boolean => name.startsWith(PREFIX);

/** Letter case is left out, as a warehouse may ignore it. */
function keyOf(target: TableName): string {
  return createHash("sha256").update(quoteTable(target).toLowerCase()).digest("hex").slice(0, 32);
}

const sharedTable = (key: string): string => PREFIX + key.slice(0, 1);
const ownTable = (key: string): string => PREFIX + key;
const quoted = (table: string): string => quoteTable({ schema: OWN_SCHEMA, table });
const rowsFor = (keys: string[]): string => `(VALUES ${keys.map((key) => `('${key}')`).join(", ")}) AS k ([target])`;

/** One of 16. Commits that run at once never conflict over a fence if their tables differ in this. */
export const fenceOf = (target: TableName): string => sharedTable(keyOf(target));

function createFences(table: string, keys: string[]): string {
  const columns =
    "CAST([target] AS varchar(32)) AS [target], CAST(0 AS bigint) AS [commits], CAST(0 AS bit) AS [moved]";
  return `CREATE TABLE ${quoted(table)} AS SELECT ${columns} FROM ${rowsFor([GATE, ...keys])}`;
}

function addFences(table: string, keys: string[]): string {
  return `MERGE INTO ${quoted(table)} AS f USING ${rowsFor([GATE, ...keys])} ON f.[target] = k.[target]
WHEN MATCHED AND f.[target] = '${GATE}' THEN UPDATE SET [commits] = f.[commits] + 1
WHEN NOT MATCHED THEN INSERT ([target], [commits], [moved]) VALUES (k.[target], 0, 0);`;
}

function updateFences(table: string, keys: string[]): string {
  const list = keys.map((key) => `'${key}'`).join(", ");
  return `UPDATE ${quoted(table)} SET [commits] = [commits] + 1 WHERE [target] IN (${list}) AND [moved] = 0`;
}

/** Ends a transaction that cannot go on until its fences are seen to. */
class Unfenced extends Error {
  constructor(readonly repair: () => Promise<void>) {
    super("The fences need repair.");
  }
}

export class Fences {
  private tables = new Set<string>();

  constructor(private readonly sql: SqlDatabase) {}

  /** Takes note of what the schema holds. */
  async list(): Promise<string[]> {
    const names = await listOwnTables(this.sql);
    this.tables = new Set(names.filter(isFenceTable));
    return names;
  }

  /** As `SqlDatabase.transaction`, for work that no other commit to these tables may overlap. */
  async transaction<T>(targets: TableName[], work: (session: SqlRunner) => Promise<T>): Promise<T> {
    const keys = [...new Set(targets.map(keyOf))];
    for (let repairs = 0; repairs <= MAX_REPAIRS; repairs++) {
      const places = this.placesOf(keys);
      await Promise.all(places.map(([table, held]) => this.createIfMissing(table, held)));
      let lastAttemptMs = 0;
      try {
        return await this.sql.transaction(async (session) => {
          const [only] = keys.length === 1 ? keys : [];
          if (only && lastAttemptMs > LONG_COMMIT_MS && !this.tables.has(ownTable(only))) {
            throw new Unfenced(() => this.moveOut(only));
          }
          const startedMs = Date.now();
          for (const [table, held] of places) {
            if (!(await this.take(session, table, held))) throw new Unfenced(() => this.enrol(keys));
          }
          return work(session).finally(() => {
            lastAttemptMs = Date.now() - startedMs;
          });
        });
      } catch (error) {
        if (!(error instanceof Unfenced)) throw error;
        await error.repair();
      }
    }
    const problem = `The tables ${OWN_SCHEMA}.${PREFIX}* do not have one row for each table that is loaded.`;
    throw new FabdestError("STATE_UNREADABLE", problem, "Nothing was loaded. Drop them all; they are made anew.");
  }

  private placesOf(keys: string[]): [table: string, keys: string[]][] {
    const places = new Map<string, string[]>();
    for (const key of keys) {
      const table = this.tables.has(ownTable(key)) ? ownTable(key) : sharedTable(key);
      places.set(table, [...(places.get(table) ?? []), key]);
    }
    return [...places];
  }

  /** Whether each key had its one row to update. */
  private async take(session: SqlRunner, table: string, keys: string[]): Promise<boolean> {
    try {
      return (await session.execute(updateFences(table, keys))) === keys.length;
    } catch (error) {
      if (hasSqlNumber(error, NO_SUCH_OBJECT)) return false;
      throw error;
    }
  }

  /** A table may be new to its fence table or have moved out of it, or someone may have dropped that. */
  private async enrol(keys: string[]): Promise<void> {
    await this.list();
    const existing = this.placesOf(keys).filter(([table]) => this.tables.has(table));
    await Promise.all(existing.map(([table, held]) => this.sql.execute(addFences(table, held))));
  }

  /** The table and its rows come in one statement, so a writer that loses the race finds both. */
  private async createIfMissing(table: string, keys: string[]): Promise<void> {
    if (this.tables.has(table)) return;
    await this.sql.execute(createFences(table, keys)).catch(unlessNameTaken);
    this.tables.add(table);
  }

  /** A commit that still holds the shared row conflicts with this, and a later one finds the row marked. */
  private async moveOut(key: string): Promise<void> {
    const move = async (session: SqlRunner): Promise<void> => {
      await session.execute(`UPDATE ${quoted(sharedTable(key))} SET [moved] = 1 WHERE [target] = '${key}'`);
      await session.execute(createFences(ownTable(key), [key]));
    };
    await this.sql.transaction(move).catch(unlessNameTaken);
    this.tables.add(ownTable(key));
  }
}

function unlessNameTaken(error: unknown): void {
  if (!hasSqlNumber(error, NAME_TAKEN)) throw error;
}
