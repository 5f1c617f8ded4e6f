/** How Debezium's messages are read. */
import { z } from "zod";

export const debeziumSchema = z.strictObject({
  /** `TABLE` or `SCHEMA.TABLE` at the source. Needed only where the messages are of several tables. */
  sourceTable: z.string().min(1).optional(),
  /** The connector's `decimal.handling.mode`. Needed only without schemas, for text such as `1234` that fits both. */
  decimals: z.enum(["precise", "string"]).optional(),
  /** The connector's `unavailable.value.placeholder`. */
  placeholder: z.string().min(1).default("__debezium_unavailable_value"),
});
export type DebeziumSettings = z.output<typeof debeziumSchema>;
