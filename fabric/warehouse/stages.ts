/** Private staging tables, and the files that fill them. Those of one load are removed together. */

import type { Vectors } from "../../core/batch/batch.js";
import { type Column, parquetColumnType } from "../../core/column-types.js";
import { FabdestError, hasCode } from "../../core/errors.js";
import type { TableName } from "../../core/names.js";
import type { Occasional } from "../../core/occasional.js";
import type { OneLakeItem } from "../onelake.js";
import { type AnyIterable, encodeRowGroups, parquetParts, type RowGroup } from "../parquet/writer.js";
import { ensureTable } from "../sql/catalog.js";
import type { SqlDatabase } from "../sql/database.js";
import { copyInto, countRows } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";
import type { Fences } from "./fences.js";
import { type Filling, insertStatements } from "./insert-rows.js";
import { commitOnce, type TableAdvances } from "./ledger.js";
import { OWN_SCHEMA } from "./own-schema.js";
import { newStageName, STAGING_FOLDER } from "./stage-names.js";

export const KEPT_FOLDER = "Files/fabdest/kept";

export interface StageInput {
  columns: Column[];
  /** Row groups that are already encoded need a staging lakehouse. */
  rows: { batches: AnyIterable<Vectors> } | { groups: AnyIterable<RowGroup> };
  /** Keeps the Parquet files, under `Files/fabdest/kept`. */
  keepFiles?: boolean;
}

export interface Stage {
  /** Has the input's columns, all nullable. `time` and `uniqueidentifier` columns hold text: cast them. */
  table: TableName;
  rowCount: number;
}

export interface StagingLakehouse {
  files: OneLakeItem;
  apiCall: Occasional;
}

export class Stages {
  /** The names of all that may exist. The folder of their files is named as the first. */
  readonly tables: string[] = [];
  private fileCount = 0;
  /** Those whose statement was repeated. The first try may have finished after its connection was lost. */
  private readonly doubtful: { table: TableName; rowCount: number }[] = [];

  constructor(
    private readonly sql: SqlDatabase,
    private readonly staging: StagingLakehouse | undefined,
    private readonly ledger: Occasional,
    private readonly fences: Fences,
  ) {}

  async add(input: StageInput): Promise<Stage> {
    const table = { schema: OWN_SCHEMA, table: newStageName() };
    this.tables.push(table.table);
    const columns = input.columns.map((column) => ({ name: column.name, type: parquetColumnType(column.type) }));
    await ensureTable(this.sql, table, columns);
    let rowCount = 0;
    let repeated = false;
    for await (const filling of this.fillings(table, columns, input)) {
      rowCount += filling.rowCount;
      await this.sql.withSession(async (session, attempt) => {
        repeated ||= attempt > 1;
        if (attempt > 1 && (await rowsIn(session, table)) === rowCount) return;
        if (attempt > 1) await this.staging?.apiCall.ensure();
        const loaded = await session.execute(filling.sql, filling.parameters).catch((error: unknown) => {
          // The API call that COPY INTO depends on may have lapsed.
          if (hasCode(error, "COPY_SOURCE_UNREADABLE")) this.staging?.apiCall.forget();
          throw error;
        });
        // Microsoft does not document the count that COPY INTO reports, so the table has the last word.
        if (loaded !== filling.rowCount) checkCount(await rowsIn(session, table), rowCount);
      });
    }
    if (repeated) this.doubtful.push({ table, rowCount });
    return { table, rowCount };
  }

  /** `commitOnce`, for statements that read these stages. */
  async commit<Result extends object>(
    changes: TableAdvances[],
    apply: (session: SqlRunner) => Promise<Result[]>,
  ): Promise<Result[]> {
    await this.ledger.ensure();
    return commitOnce(this.fences, changes, async (session) => {
      for (const { table, rowCount } of this.doubtful) checkCount(await rowsIn(session, table), rowCount);
      return apply(session);
    });
  }

  private async *fillings(
    table: TableName,
    columns: Column[],
    { rows, keepFiles }: StageInput,
  ): AsyncGenerator<Filling> {
    if (!this.staging) {
      if ("batches" in rows) return yield* insertStatements(table, columns, rows.batches);
      const remedy = "Give the warehouse a staging lakehouse in the Destination.";
      throw new FabdestError("SETTINGS_INVALID", "This load needs a lakehouse for its Parquet files.", remedy);
    }
    const { files, apiCall } = this.staging;
    const urls: string[] = [];
    let rowCount = 0;
    for await (const part of parquetParts(
      columns,
      "batches" in rows ? encodeRowGroups(columns, rows.batches) : rows.groups,
    )) {
      const path = keepFiles
        ? `${KEPT_FOLDER}/${table.table}/part-${urls.length + 1}.parquet`
        : `${STAGING_FOLDER}/${this.tables[0]}/part-${++this.fileCount}.parquet`;
      await files.upload(path, part.bytes);
      urls.push(files.url(path));
      rowCount += part.rowCount;
    }
    if (rowCount === 0) return;
    await apiCall.ensure();
    yield {
      sql: copyInto(
        table,
        columns.map(({ name }) => name),
        urls,
      ),
      rowCount,
    };
  }
}

async function rowsIn(session: SqlRunner, table: TableName): Promise<number> {
  const [row] = await session.query<{ count: string }>(countRows(table));
  return Number(row?.count);
}

/** COPY INTO can succeed without loading a file. */
function checkCount(found: number, sent: number): void {
  if (found === sent) return;
  const problem = `Fabric staged ${found} rows of the ${sent} that were sent.`;
  throw new FabdestError("ROW_COUNT_MISMATCH", problem, "No table was changed; run again.");
}
