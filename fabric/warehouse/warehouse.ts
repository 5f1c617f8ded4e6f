/** The one path into a warehouse: rows go to a private staging table, and from there into their target exactly once. */
import { messageOf } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import { Occasional } from "../../core/occasional.js";
import { ensureSchema } from "../sql/catalog.js";
import type { SqlDatabase } from "../sql/database.js";
import { dropTable } from "../sql/render.js";
import { ensureLedger, LEDGER, OWN_SCHEMA, pruneLedger } from "./ledger.js";
import { isAbandonedStage, STAGING_FOLDER } from "./stage-names.js";
import { Stages, type Staging } from "./stages.js";

const HOUSEKEEPING_MS = 6 * 3600_000;
/** Fabric documents no limit; this keeps the statement short. */
const TABLES_PER_DROP = 100;

export class Warehouse {
  private readonly housekeeping = new Occasional(HOUSEKEEPING_MS, () => this.keepHouse());
  /** Apart from the rest, so that a stage that is never committed leaves no table behind. */
  private readonly ledger = new Occasional(HOUSEKEEPING_MS, () => this.keepLedger());
  private hasLedger = false;
  /** Stages of this process that it failed to remove. */
  private readonly leftovers = new Set<string>();

  constructor(
    readonly sql: SqlDatabase,
    readonly staging: Staging | undefined,
    private readonly log: Log,
  ) {}

  /** Makes the ledger and clears what crashed runs left. It sends nothing if that was done in the last hours. */
  async prepare(): Promise<void> {
    await this.housekeeping.ensure();
    await this.ledger.ensure();
  }

  /** Removes the stages that `use` adds, however it ends. It must wait for all of them. */
  async withStages<T>(use: (stages: Stages) => Promise<T>): Promise<T> {
    await this.housekeeping.ensure();
    const stages = new Stages(this.sql, this.staging, this.ledger);
    const { tables } = stages;
    try {
      return await use(stages);
    } finally {
      await this.discard(tables, tables.slice(0, 1)).catch((error: unknown) => {
        for (const name of tables) this.leftovers.add(name);
        this.housekeeping.forget();
        this.log.warn({ stage: tables[0] }, `A later run will remove this stage: ${messageOf(error)}`);
      });
    }
  }

  private async discard(tables: string[], folders: string[]): Promise<void> {
    const dropTables = async (): Promise<void> => {
      for (let start = 0; start < tables.length; start += TABLES_PER_DROP) {
        const some = tables.slice(start, start + TABLES_PER_DROP);
        await this.sql.execute(dropTable(...some.map((table) => ({ schema: OWN_SCHEMA, table }))));
      }
    };
    const removeFolders = async (): Promise<void> => {
      for (const name of folders) await this.staging?.files.remove(`${STAGING_FOLDER}/${name}`, { recursive: true });
    };
    await Promise.all([dropTables(), removeFolders()]);
  }

  private async keepHouse(): Promise<void> {
    const leftovers = new Set(this.leftovers);
    const [tables, folders = []] = await Promise.all([
      this.sql.query<{ name: string }>(
        "SELECT TABLE_NAME AS [name] FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = @schema",
        { schema: OWN_SCHEMA },
      ),
      this.staging?.files.list(STAGING_FOLDER),
    ]);
    if (tables.length === 0) await ensureSchema(this.sql, OWN_SCHEMA);
    this.hasLedger = tables.some(({ name }) => name === LEDGER.table);
    const spent = (found: { name: string }[]): string[] =>
      found.map(({ name }) => name).filter((name) => leftovers.has(name) || isAbandonedStage(name));
    await this.discard(spent(tables), spent(folders));
    for (const name of leftovers) this.leftovers.delete(name);
  }

  private async keepLedger(): Promise<void> {
    await (this.hasLedger ? pruneLedger(this.sql) : ensureLedger(this.sql));
  }
}
