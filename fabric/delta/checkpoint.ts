/** A checkpoint is a Parquet file with one row for each action that a table's state rests on. */
import {
  loadCodecs,
  parquetMetadata,
  parquetReadObjects,
  parquetSchema,
  type SchemaElement,
} from "../parquet/hyparquet.js";
import { nestedParquetFile } from "../parquet/nested.js";
import type { Action } from "./actions.js";

type ElementsOf = (name: string, repetition?: "OPTIONAL" | "REQUIRED" | "REPEATED") => SchemaElement[];

function leaf(element: Partial<SchemaElement>): ElementsOf {
  return (name, repetition_type = "OPTIONAL") => [{ name, repetition_type, ...element }];
}

function group(children: SchemaElement[][], element: Partial<SchemaElement> = {}): ElementsOf {
  return (name, repetition_type = "OPTIONAL") => [
    { name, repetition_type, num_children: children.length, ...element },
    ...children.flat(),
  ];
}

const struct = (fields: Record<string, ElementsOf>): ElementsOf =>
  group(Object.entries(fields).map(([name, shape]) => shape(name)));
const text = leaf({ type: "BYTE_ARRAY", converted_type: "UTF8" });
const int = leaf({ type: "INT32" });
const long = leaf({ type: "INT64" });
const flag = leaf({ type: "BOOLEAN" });
const list = group([group([text("element")])("list", "REPEATED")], { converted_type: "LIST" });
const map = group([group([text("key", "REQUIRED"), text("value")])("key_value", "REPEATED")], {
  converted_type: "MAP",
});

const deletionVector = struct({
  storageType: text,
  pathOrInlineDv: text,
  offset: int,
  sizeInBytes: int,
  cardinality: long,
});
const file = { path: text, partitionValues: map, size: long, dataChange: flag, tags: map, deletionVector };

const ACTIONS = {
  txn: struct({ appId: text, version: long, lastUpdated: long }),
  add: struct({ ...file, modificationTime: long, stats: text }),
  remove: struct({ ...file, deletionTimestamp: long, extendedFileMetadata: flag }),
  metaData: struct({
    id: text,
    name: text,
    description: text,
    format: struct({ provider: text, options: map }),
    schemaString: text,
    partitionColumns: list,
    configuration: map,
    createdTime: long,
  }),
  protocol: struct({ minReaderVersion: int, minWriterVersion: int, readerFeatures: list, writerFeatures: list }),
};

export function encodeCheckpoint(actions: Action[]): Buffer {
  return nestedParquetFile(struct(ACTIONS)("root", "REQUIRED"), actions);
}

export async function decodeCheckpoint(content: Buffer): Promise<Action[]> {
  const { buffer } = new Uint8Array(content);
  const metadata = parquetMetadata(buffer);
  const columns = parquetSchema(metadata)
    .children.map(({ element }) => element.name)
    .filter((name) => Object.hasOwn(ACTIONS, name));
  // The library has Snappy of its own.
  const isSnappy = metadata.row_groups.every((group) =>
    group.columns.every((column) => column.meta_data?.codec === "SNAPPY"),
  );
  const compressors = isSnappy ? {} : await loadCodecs();
  const rows = await parquetReadObjects({ file: buffer, metadata, columns, compressors });
  // Through JSON, an action gets the form that it has in a commit.
  const plain = (_: string, value: unknown): unknown => (typeof value === "bigint" ? Number(value) : value);
  return rows.map((row) => JSON.parse(JSON.stringify(row, plain)) as Action);
}
