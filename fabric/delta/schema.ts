/** A Delta table's columns, as our column types. */
import { randomUUID } from "node:crypto";
import { type Column, type ColumnType, INSTANT, parseColumnType, TEXT } from "../../core/column-types.js";
import { excerpt, FabdestError } from "../../core/errors.js";
import type { ParquetColumn } from "../parquet/schema.js";
import type { Metadata, Protocol } from "./actions.js";

export interface DeltaField {
  name: string;
  type: string | { type: string };
  nullable: boolean;
  metadata?: Record<string, unknown>;
}

export interface DeltaColumn extends Column {
  nullable: boolean;
  /** What data files, statistics and partition values call it. */
  stored: ParquetColumn;
  /** Its values are in the log, and not in the data files. */
  isPartition: boolean;
  /** A sync has written the name of an audience to it. */
  isAudience: boolean;
  /** A sync has written hashes to it. */
  isHashed: boolean;
}

export const MAPPING_MODE = "delta.columnMapping.mode";
/** Holds the stored name, which a column keeps when it is renamed. */
const AUDIENCE_COLUMN = "fabdest.audienceColumn";
/** Followed by a stored name. */
const HASHED_COLUMN = "fabdest.hashed.";
const MAX_COLUMN_ID = "delta.columnMapping.maxColumnId";
const COLUMN_ID = "delta.columnMapping.id";
const PHYSICAL_NAME = "delta.columnMapping.physicalName";
/** Spark takes these in a name only where the table maps its columns. */
const NEEDS_MAPPING = /[ ,;{}()\n\t=]/;

const TYPES = new Map<string, ColumnType>(
  Object.entries({
    boolean: { name: "bit" },
    short: { name: "smallint" },
    integer: { name: "int" },
    long: { name: "bigint" },
    float: { name: "real" },
    double: { name: "float" },
    date: { name: "date" },
    timestamp: INSTANT,
    timestamp_ntz: INSTANT,
    string: TEXT,
    binary: { name: "varbinary", length: "max" },
  }),
);

function deltaTypeOf(type: ColumnType): string {
  if (type.name === "decimal") return `decimal(${type.precision},${type.scale})`;
  return [...TYPES].find(([, { name }]) => name === type.name)?.[0] ?? "string";
}

export function fieldsOf(metadata: Metadata): DeltaField[] {
  return (JSON.parse(metadata.schemaString) as { fields: DeltaField[] }).fields;
}

function typeOf({ name, type, metadata }: DeltaField): ColumnType {
  const typeName = typeof type === "string" ? type : type.type;
  // Spark counts these characters, so as many bytes always fit.
  const length = /char\((\d+)\)/.exec(String(metadata?.__CHAR_VARCHAR_TYPE_STRING))?.[1];
  if (length && typeName === "string") return { name: "varchar", length: Number(length) };
  const known = typeName.startsWith("decimal(") ? parseColumnType(typeName) : TYPES.get(typeName);
  if (known) return known;
  throw unwritable(name, typeName);
}

function unwritable(column: string, typeName: string): FabdestError {
  const problem = `The column ${excerpt(column)} has the Delta type ${typeName}, which a sync cannot write.`;
  return new FabdestError(
    "CHANGE_REFUSED",
    problem,
    "Sync to a table without that column, and merge from it in Spark.",
  );
}

export function columnsOf(metadata: Metadata): DeltaColumn[] {
  const isMapped = metadata.configuration?.[MAPPING_MODE] === "name";
  return fieldsOf(metadata).map((field) => {
    const { name, nullable } = field;
    const type = typeOf(field);
    const mapping = isMapped && {
      name: field.metadata?.[PHYSICAL_NAME] as string,
      fieldId: field.metadata?.[COLUMN_ID] as number,
    };
    const stored = { name, type, withoutZone: field.type === "timestamp_ntz", ...mapping };
    const isPartition = metadata.partitionColumns.includes(name);
    if (isPartition && type.name === "varbinary") throw unwritable(name, "binary and partitions the table");
    return {
      name,
      type,
      nullable,
      stored,
      isPartition,
      isAudience: metadata.configuration?.[AUDIENCE_COLUMN] === stored.name,
      isHashed: metadata.configuration?.[HASHED_COLUMN + stored.name] === "true",
    };
  });
}

function withFields(metadata: Metadata, added: DeltaField[], physicalName: (name: string) => string): Metadata {
  const settings = metadata.configuration ?? {};
  const lastId = Number(settings[MAX_COLUMN_ID]);
  const isMapped = settings[MAPPING_MODE] === "name";
  const fields = added.map((field, index) => ({
    ...field,
    metadata: isMapped ? { [COLUMN_ID]: lastId + index + 1, [PHYSICAL_NAME]: physicalName(field.name) } : {},
  }));
  return {
    ...metadata,
    schemaString: JSON.stringify({ type: "struct", fields: [...fieldsOf(metadata), ...fields] }),
    configuration: isMapped ? { ...settings, [MAX_COLUMN_ID]: String(lastId + added.length) } : settings,
  };
}

/** The oldest protocol that holds these columns, so that every reader can read the table. */
export function newTable(columns: (Column & { nullable: boolean })[]): { protocol: Protocol; metadata: Metadata } {
  const isMapped = columns.some(({ name }) => NEEDS_MAPPING.test(name));
  const empty = {
    id: randomUUID(),
    format: { provider: "parquet", options: {} },
    schemaString: '{"fields":[]}',
    partitionColumns: [],
    configuration: isMapped ? { [MAPPING_MODE]: "name", [MAX_COLUMN_ID]: "0" } : null,
    createdTime: Date.now(),
  };
  const fields = columns.map(({ name, type, nullable }) => ({ name, type: deltaTypeOf(type), nullable }));
  return {
    protocol: isMapped ? { minReaderVersion: 2, minWriterVersion: 5 } : { minReaderVersion: 1, minWriterVersion: 2 },
    metadata: withFields(empty, fields, (name) => name),
  };
}

/** The same object where the table already has that value. */
export function withProperty(metadata: Metadata, name: string, value: string): Metadata {
  const { configuration } = metadata;
  return configuration?.[name] === value
    ? metadata
    : { ...metadata, configuration: { ...configuration, [name]: value } };
}

function storedName(metadata: Metadata, name: string): string {
  return (columnsOf(metadata).find((column) => column.name === name) as DeltaColumn).stored.name;
}

export function withAudienceColumn(metadata: Metadata, name: string): Metadata {
  return withProperty(metadata, AUDIENCE_COLUMN, storedName(metadata, name));
}

export function withHashedColumn(metadata: Metadata, name: string): Metadata {
  return withProperty(metadata, HASHED_COLUMN + storedName(metadata, name), "true");
}

export function withColumns(metadata: Metadata, columns: Column[]): Metadata {
  const unfit = columns.find(({ name }) => NEEDS_MAPPING.test(name));
  if (unfit && metadata.configuration?.[MAPPING_MODE] !== "name") {
    const problem = `The new column ${excerpt(unfit.name)} has a blank or one of ,;{}()= in its name, and the table does not map its columns.`;
    throw new FabdestError(
      "CHANGE_REFUSED",
      problem,
      "Give it another name with --rename, or leave it out with --omit.",
    );
  }
  const fields = columns.map(({ name, type }) => ({ name, type: deltaTypeOf(type), nullable: true }));
  // Old files may still hold a dropped column of the same name.
  return withFields(metadata, fields, () => `col-${randomUUID()}`);
}
