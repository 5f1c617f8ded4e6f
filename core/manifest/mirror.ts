/** A table of a mirrored database, and where its rows and changes come from. */
import { z } from "zod";
import { FabdestError } from "../errors.js";
import { mirroredTableName } from "../mirror/naming.js";
import { displayTableName } from "../names.js";
import { debeziumSchema } from "./debezium.js";
import { byColumn, columnTypeField, scheduleField } from "./fields.js";
import { kafkaSourceSchema } from "./kafka.js";
import { odpSourceSchema } from "./odp.js";
import { postgresCaptureSchema } from "./postgres.js";
import { rowRulesShape } from "./privacy.js";
import { fileFormatSchema, fileSourceSchema } from "./sources.js";
import { locationShape } from "./stores.js";

const replacementDate = z.iso
  .date("Write a date as YYYY-MM-DD, or null")
  .refine((date) => !date.startsWith("0000"), "Fabric's dates start in year 1")
  .nullable();

/** What stands in for SAP dates that are not dates. `null` is NULL. Blanks are always NULL. */
export const sapSchema = z.strictObject({
  /** For `00000000`. Default NULL. */
  year0: replacementDate.default(null),
  /** For `9999` and any four characters. Default `9999-12-31`. */
  year9999: replacementDate.default("9999-12-31"),
  /** For any other value that is no date, such as `20250231`. It is reported. Default NULL. */
  invalidDate: replacementDate.default(null),
  /** For an ODP update whose counter is 0, which usually holds differences and not totals. Default `stop`. */
  zeroCounter: z.enum(["stop", "upsert"]).default("stop"),
});
export type SapSettings = z.output<typeof sapSchema>;

/** Reads Debezium messages with these settings. Default: a JSON file that starts with one is read with the defaults. */
const debezium = debeziumSchema.optional();

const settleSeconds = z.number().min(0).max(3600);

const changeFileSchema = fileSourceSchema.extend({
  ...locationShape,
  /** It is read once it has not changed for this long. Default 5 on a schedule, else 0. */
  settleSeconds: settleSeconds.optional(),
  debezium,
});
export type ChangeFile = z.output<typeof changeFileSchema>;

const changeFolderSchema = fileFormatSchema.extend({
  kind: z.literal("folder"),
  ...locationShape,
  /** The order in which files apply. Default: by name, but files whose times say otherwise are refused. */
  order: z.enum(["name", "modified"]).optional(),
  /** Which names to read, with `*` and `?`, such as `MARA_*.csv`. Default: all but hidden and temporary files. */
  pattern: z.string().min(1).default("*"),
  /** A file is read once it has not changed for this long. Default 5. */
  settleSeconds: settleSeconds.default(5),
  /**
   * How the parts of one extract are named, with `#` for the part's number: `MARA_*_#.csv`. False where each file is
   * whole. Default: names such as `x_part2` and `x_2of3` are parts.
   */
  parts: z.union([z.literal(false), z.string().regex(/^[^#]*#[^#]*$/, "Write one # for the part's number")]).optional(),
  /** For a new file that equals an earlier one. `publish` suits values that change back. Default `refuse`. */
  copies: z.enum(["refuse", "publish"]).default("refuse"),
  debezium,
});
export type ChangeFolder = z.output<typeof changeFolderSchema>;

const changeTopicSchema = kafkaSourceSchema.safeExtend({
  cutFractions: fileFormatSchema.shape.cutFractions,
  /** How Debezium's messages are read. Default: the connector's own defaults. */
  debezium,
});
export type ChangeTopic = z.output<typeof changeTopicSchema>;

const text = z.string().optional();

/** Describes an extraction, for `nameFrom` and for Xtract Universal's name templates. */
const extractionSchema = z.strictObject({
  /** `#{Extraction.ExtractionName}#`. Default: the mirror's name. */
  name: text,
  /** `#{Extraction.FullyQualifiedExtractionName}#`: the name after its folders. Default: the name. */
  fullyQualifiedName: text,
  /** `#{Extraction.SapObjectName}#`, such as `MARA` or `/BIO/TMATERIAL`. */
  sapObject: text,
  /** `#{Source.Name}#`: the SAP system. */
  source: text,
  /** `#{Extraction.Type}#`. Default for an ODP source: `ODP`. */
  type: text,
  /** `#{Extraction.Context}#`, such as `SAPI` or `ABAP_CDS`. */
  context: text,
  /** `#{Odp.UpdateMode}#`. Default for an ODP source: `Delta` or `Full`. */
  updateMode: text,
  /** `#{TableExtraction.WhereClause}#`. */
  whereClause: text,
  /** `#{Extraction.Fields["F"].Selections[0].Value}#` and `.RangeSelections[0].LowerValue`. They filter nothing. */
  fields: z
    .record(
      z.string(),
      z.strictObject({
        selections: z.array(z.string()).default([]),
        rangeSelections: z.array(z.strictObject({ lowerValue: z.string(), upperValue: z.string() })).default([]),
      }),
    )
    .default({}),
});
export type Extraction = z.output<typeof extractionSchema>;

const mirrorFields = z.strictObject({
  /** A key of the manifest's `mirroredDatabases`. Needed only where there are several. */
  mirroredDatabase: z.string().optional(),
  /** `TABLE` or `SCHEMA.TABLE`. It may hold Xtract Universal's templates, such as `#{Extraction.SapObjectName}#`. */
  table: z.string().min(1).optional(),
  /** Takes the table's name from `extraction`, in place of `table`. */
  nameFrom: z.enum(["sapObject", "extraction", "fullyQualifiedExtraction"]).optional(),
  /** For a name without one. Default: the mirrored database's default schema. */
  schema: z.string().min(1).optional(),
  /** Appends `_YYYY_MM_DD_hh_mm_ss_fff` in UTC, so that each full extract makes a table of its own. Default false. */
  timestampSuffix: z.boolean().default(false),
  extraction: extractionSchema.prefault({}),
  /** The columns that identify a row. Default: the table's key, else the source's. Without one, rows are appended. */
  key: z.array(z.string().min(1)).default([]),
  /** T-SQL types by column name. Other columns keep the table's type, else take the source's, else are text. */
  columns: byColumn(z.string(), columnTypeField).default({}),
  ...rowRulesShape,
  /** Reads SAP's spellings of dates, times, amounts and flags: `true`, or the replacements. Always on for ODP. */
  sap: z.union([z.boolean(), sapSchema]).default(false),
  /** `merge` (default) upserts a later full extract, so rows that it lacks stay. `replace` rebuilds the table from it. */
  fullExtracts: z.enum(["merge", "replace"]).default("merge"),
  /** Lets a rebuild leave the table with less than half the rows of its last full load. Default false. */
  allowDeletes: z.boolean().default(false),
  /** Accepts a source that lacks columns of the table, which become NULL in each row that it sends. Default false. */
  allowMissingColumns: z.boolean().default(false),
  /** Accepts a full extract in which different rows share a key. The last of them counts. Default false. */
  allowRepeats: z.boolean().default(false),
  /** Keeps each change as a row of its own, with its operation, order and time. Default false. */
  history: z.boolean().default(false),
  /** Without one, rows come from `fabdest mirror FILE --name NAME` or from the library. */
  source: z
    .discriminatedUnion("kind", [
      changeFileSchema,
      changeFolderSchema,
      changeTopicSchema,
      odpSourceSchema,
      postgresCaptureSchema,
    ])
    .optional(),
  /** Default: it runs only on request. */
  schedule: z.union([scheduleField, z.literal("continuous")]).optional(),
});
export type MirrorSettings = z.output<typeof mirrorFields>;
export type MirrorInput = z.input<typeof mirrorFields>;

/** Whether the table's name holds the time of the extraction. */
export function hasTimestampedName({ timestampSuffix, table }: MirrorSettings): boolean {
  return timestampSuffix || /#\{\s*Extraction\.Timestamp\b/.test(table ?? "");
}

export const mirrorSchema = mirrorFields.superRefine((mirror, context) => {
  const refuse = (property: string, message: string): void =>
    context.addIssue({ code: "custom", path: [property], message });
  const { source } = mirror;
  if (source?.kind === "postgres") {
    const { table, nameFrom, schema, timestampSuffix, key, columns, sap } = mirror;
    const given = { table, nameFrom, schema, timestampSuffix, sap, key: key[0], columns: Object.keys(columns)[0] };
    for (const [name, value] of Object.entries(given)) {
      if (value) refuse(name, "Each PostgreSQL table keeps its own name and key, and types go in source.columns");
    }
    return;
  }
  const readsExtracts = source?.kind === "odp" ? source.updateMode === "full" : (source?.kind ?? "file") === "file";
  if (new Set(mirror.key.map((name) => name.toLowerCase())).size < mirror.key.length) {
    refuse("key", "Name each key column once");
  }
  if (mirror.key.some((name) => /^(ODQ_(CHANGEMODE|ENTITYCNTR)|TS_OPERATION|__\$operation)$/i.test(name))) {
    refuse("key", "A column that tells the kind of change cannot identify a row: leave it out of the key");
  }
  if (hasTimestampedName(mirror) && !readsExtracts) {
    refuse("timestampSuffix", "A name with a timestamp makes a new table each time, so changes would miss their rows");
  }
  if (hasTimestampedName(mirror) && mirror.userColumn !== undefined) {
    refuse(
      "userColumn",
      "A name with a timestamp makes a new table each time, and erasing would miss the earlier ones",
    );
  }
  if (mirror.schedule && !source) refuse("schedule", "A mirror without a source has nothing to run");
  if (mirror.schedule === "continuous" && source?.kind === "odp" && readsExtracts) {
    refuse("schedule", "Full loads without a pause would keep SAP busy: give a schedule, or read deltas");
  }
  try {
    mirroredTableName(mirror, { name: "mirror" });
  } catch (error) {
    if (!(error instanceof FabdestError)) throw error;
    refuse("table", error.message);
  }
});

/** What can be wrong only with several mirrors together, by the name of the mirror. */
export function mirrorConflicts(
  mirrors: Record<string, MirrorSettings>,
  databases: Record<string, { defaultSchema?: string | undefined }>,
): { name: string; message: string }[] {
  const owners = new Map<string, string>();
  return Object.entries(mirrors).flatMap(([name, mirror]) => {
    const rivalFor = (...thing: unknown[]): string | undefined => {
      // Some readers of Fabric's tables, and SAP, take no notice of case.
      const id = JSON.stringify(thing).toLowerCase();
      if (!owners.has(id)) owners.set(id, name);
      return owners.get(id) === name ? undefined : owners.get(id);
    };
    const { mirroredDatabase = Object.keys(databases)[0] ?? "", source } = mirror;
    if (source?.kind === "postgres") return [];
    try {
      const defaultSchema = databases[mirroredDatabase]?.defaultSchema;
      const table = mirroredTableName(mirror, { name, defaultSchema, time: new Date(0) });
      const sameTable = rivalFor(mirroredDatabase, table);
      if (sameTable !== undefined) {
        const message = `It and the mirror ${sameTable} would both write the table ${displayTableName(table)}: rename one`;
        return [{ name, message }];
      }
    } catch (error) {
      if (!(error instanceof FabdestError)) throw error;
      return [{ name, message: error.message }];
    }
    if (source?.kind !== "odp" || source.updateMode === "full") return [];
    const sameQueue = rivalFor(source.url.replace(/\/$/, ""), source.entitySet, source.client, source.user);
    const message = `It would share one SAP subscription with the mirror ${sameQueue}: give it a user of its own`;
    return sameQueue === undefined ? [] : [{ name, message }];
  });
}
