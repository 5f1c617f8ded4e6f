/** The one path into a warehouse: rows go to a private staging table, and from there into their target exactly once. */
import { messageOf } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import { Occasional } from "../../core/occasional.js";
import { ensureSchema } from "../sql/catalog.js";
import type { SqlDatabase } from "../sql/database.js";
import { dropTable } from "../sql/render.js";
import { Fences, isFenceTable } from "./fences.js";
import { ensureLedger, LEDGER, pruneLedger } from "./ledger.js";
import { OWN_SCHEMA } from "./own-schema.js";
import { isAbandonedStage, STAGING_FOLDER } from "./stage-names.js";
import { Stages, type StagingLakehouse } from "./stages.js";

const HOUSEKEEPING_MS = 6 * 3600_000;
/** Fabric documents no limit; this keeps the statement short. */
const TABLES_PER_DROP = 100;

export class Warehouse {
  private readonly housekeeping = new Occasional(HOUSEKEEPING_MS, () => this.keepHouse());
  /** Apart from the rest, so that a stage that is never committed leaves no table behind. */
  private readonly ledger = new Occasional(HOUSEKEEPING_MS, () => this.keepLedger());
  /** Once true, a missing ledger is a loss, and is not made anew. */
  private hasHadLedger = false;
  readonly fences: Fences;
  /** Stages of this process that it failed to remove. */
  private readonly leftovers = new Set<string>();

  constructor(
    readonly sql: SqlDatabase,
    readonly staging: StagingLakehouse | undefined,
    private readonly log: Log,
  ) {
    this.fences = new Fences(sql);
  }

  /** Makes the ledger and clears what crashed runs left. It sends nothing if that was done in the last hours. */
  async prepare(): Promise<void> {
    await this.housekeeping.ensure();
    await this.ledger.ensure();
  }

  /** Removes the stages that `use` adds, however it ends. It must wait for all of them. */
  async withStages<T>(use: (stages: Stages) => Promise<T>): Promise<T> {
    await this.housekeeping.ensure();
    const stages = new Stages(this.sql, this.staging, this.ledger, this.fences);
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
    const [tables, folders = []] = await Promise.all([this.fences.list(), this.staging?.files.list(STAGING_FOLDER)]);
    if (tables.length === 0) await ensureSchema(this.sql, OWN_SCHEMA);
    // Fences are made only after the ledger, so they show that there was one.
    this.hasHadLedger ||= tables.some((name) => name === LEDGER.table || isFenceTable(name));
    const isSpent = (name: string): boolean => leftovers.has(name) || isAbandonedStage(name);
    await this.discard(tables.filter(isSpent), folders.map(({ name }) => name).filter(isSpent));
    for (const name of leftovers) this.leftovers.delete(name);
  }

  private async keepLedger(): Promise<void> {
    await (this.hasHadLedger ? pruneLedger(this.sql) : ensureLedger(this.sql));
    this.hasHadLedger = true;
  }
}
