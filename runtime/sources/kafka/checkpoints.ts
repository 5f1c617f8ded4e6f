/**
 * How far every table of a stream has each partition. The ledger holds each table's own position, committed with its
 * rows; this is where reading may start. One that is missing or behind only makes a load read more.
 */
import { parseColumnType } from "../../../core/column-types.js";
import type { TableName } from "../../../core/names.js";
import { Occasional } from "../../../core/occasional.js";
import { DAY_MS } from "../../../core/schedule.js";
import { ensureTable } from "../../../fabric/sql/catalog.js";
import { MAX_VALUES_ROWS, quoteTable, quoteText } from "../../../fabric/sql/render.js";
import { OWN_SCHEMA } from "../../../fabric/warehouse/own-schema.js";
import type { Warehouse } from "../../../fabric/warehouse/warehouse.js";
import type { Mark } from "./topic.js";

/** Insert-only, so that loaders do not conflict on it. The format's version is in the name. */
const CHECKPOINTS: TableName = { schema: OWN_SCHEMA, table: "kafka_checkpoints_v1" };
const COLUMNS = Object.entries({
  target_schema: "varchar(512)",
  topic: "varchar(256)",
  topic_id: "varchar(64)",
  partition_number: "int",
  position: "bigint",
  last_timestamp_ms: "bigint",
  lost_messages: "bigint",
  committed_at: "datetime2(6)",
}).map(([name, type]) => ({ name, type: parseColumnType(type), nullable: name === "last_timestamp_ms" }));
const TABLE = quoteTable(CHECKPOINTS);
const OF_STREAM = "c.target_schema = @schema AND c.topic = @topic";
const IS_PASSED =
  `EXISTS (SELECT 1 FROM ${TABLE} AS later WHERE later.target_schema = c.target_schema AND later.topic = c.topic ` +
  "AND later.topic_id = c.topic_id AND later.partition_number = c.partition_number AND later.[position] > c.[position])";

export interface Checkpoint extends Mark {
  /** The topic's id and the stream's generation. */
  incarnation: string;
  partition: number;
  /** How many offsets just before the position were deleted unread. */
  lost?: number;
}

const sqlTime = (ms: number): string => new Date(ms).toISOString().slice(0, -1);

export class Checkpoints {
  private readonly upkeep = new Occasional(DAY_MS, () => this.keep());

  constructor(
    private readonly warehouse: () => Promise<Warehouse>,
    private readonly names: { schema: string; topic: string },
  ) {}

  /** The latest of each partition, in each incarnation of the topic. */
  async read(): Promise<Checkpoint[]> {
    await this.upkeep.ensure();
    const { sql } = await this.warehouse();
    const rows = await sql
      .query<{ topic_id: string; partition_number: number; position: string; last_timestamp_ms: string | null }>(
        "SELECT topic_id, partition_number, [position], last_timestamp_ms FROM (SELECT c.*, ROW_NUMBER() OVER " +
          "(PARTITION BY c.topic_id, c.partition_number ORDER BY c.[position] DESC) AS recency " +
          `FROM ${TABLE} AS c WHERE ${OF_STREAM}) AS ranked WHERE recency = 1`,
        this.names,
      )
      .catch((error: unknown) => {
        // The table may have been dropped.
        this.upkeep.forget();
        throw error;
      });
    return rows.map((row) => ({
      incarnation: row.topic_id,
      partition: row.partition_number,
      position: Number(row.position),
      lastTimestampMs: row.last_timestamp_ms === null ? null : Number(row.last_timestamp_ms),
    }));
  }

  async save(checkpoints: Checkpoint[]): Promise<void> {
    const { sql } = await this.warehouse();
    const rows = checkpoints.map(
      ({ incarnation, partition, position, lastTimestampMs, lost = 0 }) =>
        `(@schema, @topic, ${quoteText(incarnation)}, ${partition}, ${position}, ${lastTimestampMs ?? "NULL"}, ` +
        `${lost}, CAST(@now AS datetime2(6)))`,
    );
    while (rows.length > 0) {
      const values = rows.splice(0, MAX_VALUES_ROWS).join(", ");
      await sql.execute(`INSERT INTO ${TABLE} VALUES ${values}`, { ...this.names, now: sqlTime(Date.now()) });
    }
  }

  /** A record of lost messages stays. */
  private async keep(): Promise<void> {
    const warehouse = await this.warehouse();
    await warehouse.prepare();
    await ensureTable(warehouse.sql, CHECKPOINTS, COLUMNS);
    const spent =
      `FROM ${TABLE} AS c WHERE ${OF_STREAM} AND c.lost_messages = 0 ` +
      `AND c.committed_at < CAST(@before AS datetime2(6)) AND ${IS_PASSED}`;
    const parameters = { ...this.names, before: sqlTime(Date.now() - DAY_MS) };
    const found = await warehouse.sql.query(`SELECT TOP 1 1 AS found ${spent}`, parameters);
    if (found.length > 0) await warehouse.sql.execute(`DELETE c ${spent}`, parameters);
  }
}
