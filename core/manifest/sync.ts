import { z } from "zod";
import { checkName } from "../names.js";
import { byColumn, checkedBy, columnTypeField, scheduleField, tableNameField } from "./fields.js";
import { modelSchema, modelSchemas } from "./models.js";
import { rowRulesShape } from "./privacy.js";
import { fileSourceSchema } from "./sources.js";

const SYNC_MODES = ["upsert", "insert", "update", "mirror", "add", "remove"] as const;
export type SyncMode = (typeof SYNC_MODES)[number];

export const DEFAULT_AUDIENCE_COLUMN = "audience";

const columnName = checkedBy((name) => checkName("column", name));
const keyField = z
  .array(columnName)
  .min(1, 'Name at least one column, or write "*" for the whole row')
  .refine((names) => new Set(names.map((name) => name.toLowerCase())).size === names.length, "Name each column once");

/** Where rows go and how they change the table. */
export const syncTargetSchema = z.strictObject({
  /** The kind of item that holds the table. Default `warehouse`. */
  on: z.enum(["warehouse", "lakehouse"]).default("warehouse"),
  /** A key of the manifest's `warehouses` or `lakehouses`. Needed only where there are several. */
  item: z.string().optional(),
  /** `TABLE` or `SCHEMA.TABLE`; the default schema is `dbo`. A mode that inserts creates it. */
  table: tableNameField,
  /** The columns that identify a row, by their names in the table, or `"*"` for the whole row. */
  key: z.union([keyField, z.literal("*")], 'List the key columns, such as ["id"], or write "*" for the whole row'),
  /**
   * `upsert` inserts and updates. `insert` and `add` take new keys only, `update` existing keys only. `mirror` upserts
   * and then deletes what the source lacks. `remove` deletes the source's keys.
   */
  mode: z.enum(SYNC_MODES),
  /** Confines the sync to this audience's rows, so that several audiences can share the table. */
  audience: z.string().trim().min(1).optional(),
  /** The column that holds the audience's name. Default: the one that the table remembers, else `audience`. */
  audienceColumn: columnName.default(DEFAULT_AUDIENCE_COLUMN),
  /** T-SQL types by the column's name in the table, such as `{ amount: "decimal(18,2)" }`. */
  columns: byColumn(columnName, columnTypeField).default({}),
  ...rowRulesShape,
  /** Columns that get one value in every row, such as `{ origin: "crm" }`. */
  constants: byColumn(columnName, z.union([z.string(), z.number(), z.boolean(), z.null()])).default({}),
  /** A mirror is refused if it would delete more than this share of the table or audience. */
  deleteGuard: z
    .strictObject({
      /** Default 50. */
      maxPercent: z.number().min(0).max(100).default(50),
      /** The share is not checked where there are fewer rows than this. Default 100. */
      minRows: z.int().min(0).default(100),
    })
    .prefault({}),
});
export type SyncTarget = z.output<typeof syncTargetSchema>;

function refuseMirrorByCursor(
  { mode, source }: { mode: SyncMode; source?: object | undefined },
  context: z.RefinementCtx,
): void {
  if (mode !== "mirror" || !(source && "cursor" in source && source.cursor !== undefined)) return;
  const message = "A mirror would delete every row that the cursor leaves out. Use the mode upsert, or no cursor";
  context.addIssue({ code: "custom", path: ["source", "cursor"], message });
}

export const modelSyncSchema = z
  .object({ mode: z.enum(SYNC_MODES), source: modelSchema })
  .superRefine(refuseMirrorByCursor);

export const syncSchema = syncTargetSchema
  .extend({
    /** Without one, rows come from `fabdest sync FILE --name NAME` or from code. */
    source: z.discriminatedUnion("kind", [fileSourceSchema, ...modelSchemas]).optional(),
    /** Without one, it runs only on request. */
    schedule: scheduleField.optional(),
  })
  .refine(({ source, schedule }) => source !== undefined || schedule === undefined, {
    path: ["source"],
    message: "A sync with a schedule needs a source",
  })
  .superRefine(refuseMirrorByCursor);
