/** A Delta table binds its writers to its features. Those that we cannot honour are refused by name. */
import { FabdestError } from "../../core/errors.js";
import type { DeltaVersion } from "./actions.js";
import { fieldsOf, MAPPING_MODE } from "./schema.js";

/** Each is honoured, or refused below where the table makes use of it. */
const KNOWN = new Set([
  "allowColumnDefaults",
  "appendOnly",
  "changeDataFeed",
  "checkConstraints",
  "columnMapping",
  "deletionVectors",
  "generatedColumns",
  "identityColumns",
  "invariants",
  "timestampNtz",
  "vacuumProtocolCheck",
  "variantType",
]);

/** These need Spark SQL expressions to be evaluated. */
const BY_COLUMN_METADATA = Object.entries({
  "delta.invariants": "invariants",
  "delta.generationExpression": "generatedColumns",
  "delta.identity.start": "identityColumns",
  CURRENT_DEFAULT: "allowColumnDefaults",
});

const USE_SPARK = "Sync to another table, and merge from it in Spark.";

function refuse(table: string, feature: string, why: string, remedy: string = USE_SPARK): never {
  throw new FabdestError("CHANGE_REFUSED", `${table} uses the Delta feature ${feature}, ${why}.`, remedy);
}

export function checkWritable(table: string, { protocol, metadata }: DeltaVersion): void {
  const { minReaderVersion: reader, minWriterVersion: writer, readerFeatures, writerFeatures } = protocol;
  const settings = metadata.configuration ?? {};
  const unsupported = [
    ...(reader > 3 || writer > 7 ? [`protocol ${reader}/${writer}`] : []),
    ...[...(readerFeatures ?? []), ...(writerFeatures ?? [])].filter((feature) => !KNOWN.has(feature)),
    ...(settings[MAPPING_MODE] === "id" ? ["columnMapping by id"] : []),
    ...(Object.keys(settings).some((name) => name.startsWith("delta.constraints.")) ? ["checkConstraints"] : []),
    ...fieldsOf(metadata).flatMap((field) =>
      BY_COLUMN_METADATA.filter(([name]) => field.metadata?.[name] !== undefined).map(([, feature]) => feature),
    ),
  ];
  if (unsupported.length > 0) refuse(table, [...new Set(unsupported)].join(" and "), "which a sync cannot honour");
}

/** For a commit that updates or deletes rows. */
export function checkRewritable(table: string, { metadata }: DeltaVersion): void {
  const isOn = (setting: string): boolean => metadata.configuration?.[setting]?.toLowerCase() === "true";
  const remedy = (setting: string): string =>
    `Set its property ${setting} to false, or only insert, with --mode insert.`;
  if (isOn("delta.appendOnly")) refuse(table, "appendOnly", "so its rows cannot change", remedy("delta.appendOnly"));
  if (isOn("delta.enableChangeDataFeed")) {
    refuse(table, "changeDataFeed", "which a sync honours only for inserts", remedy("delta.enableChangeDataFeed"));
  }
}

export function outsideFolder(table: string): never {
  return refuse(table, "shallow clone", "so it has files outside its folder");
}
