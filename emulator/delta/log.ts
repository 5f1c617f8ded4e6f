/** Replays a Delta table's log. */

import { readFile } from "node:fs/promises";
import { z } from "zod";
import type { EndpointTransaction } from "../sql/contract.js";
import { quote } from "../sql/values.js";
import { type Descriptor, descriptorSchema } from "./deletion-vectors.js";

export interface DeltaField {
  name: string;
  /** The name in data files and partition values. */
  physicalName: string;
  /** `nested` for a struct, an array or a map. */
  type: string;
  nullable: boolean;
  isPartition: boolean;
}

export interface DataFile {
  /** Below the table's folder. */
  path: string;
  partitionValues: Map<string, string | null>;
  deletionVector?: Descriptor | null | undefined;
}

export interface DeltaSnapshot {
  tableId: string;
  fields: DeltaField[];
  /** By `fileKey`. */
  files: Map<string, DataFile>;
}

const EMULATED_READER_FEATURES = ["columnMapping", "deletionVectors", "timestampNtz", "vacuumProtocolCheck"];
const COMMIT = /^\d{20}\.json$/;
const CHECKPOINT = /^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$/;

/** A commit writes a map as an object; DuckDB reads a checkpoint's as a list of entries. */
const textMap = z.union([
  z
    .array(z.object({ key: z.string(), value: z.string().nullable() }))
    .transform((entries) => new Map(entries.map(({ key, value }) => [key, value]))),
  z.record(z.string(), z.string().nullable()).transform((record) => new Map(Object.entries(record))),
]);

const fileSchema = z.object({
  path: z.string().transform(decodeURIComponent),
  deletionVector: descriptorSchema.nullish(),
});

/** A `remove` takes a file out only if it repeats the deletion vector of its `add`. */
function fileKey({ path, deletionVector: vector }: z.infer<typeof fileSchema>): string {
  return vector ? `${path} ${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ""}` : path;
}

const actionSchema = z.object({
  add: fileSchema.extend({ partitionValues: textMap }).nullish(),
  remove: fileSchema.nullish(),
  protocol: z.object({ minReaderVersion: z.number(), readerFeatures: z.array(z.string()).nullish() }).nullish(),
  metaData: z
    .object({
      id: z.string(),
      schemaString: z.string(),
      partitionColumns: z.array(z.string()),
      configuration: textMap.nullish(),
    })
    .nullish(),
});
type Action = z.infer<typeof actionSchema>;

const structSchema = z.object({
  fields: z.array(
    z.object({
      name: z.string(),
      type: z.union([z.string(), z.object({}).transform(() => "nested")]),
      nullable: z.boolean(),
      metadata: z.object({ "delta.columnMapping.physicalName": z.string().optional() }).optional(),
    }),
  ),
});

/** Of the names in `_delta_log`, those to replay, in order: the newest whole checkpoint and the commits after it. */
export function filesToReplay(names: string[]): string[] {
  const sorted = names.toSorted();
  const parts = new Map<string, string[]>();
  let replay: string[] = [];
  for (const name of sorted) {
    const [, version, partCount] = CHECKPOINT.exec(name) ?? [];
    if (!version) continue;
    const found = [...(parts.get(`${version}.${partCount}`) ?? []), name];
    parts.set(`${version}.${partCount}`, found);
    if (found.length === Number(partCount ?? 1)) replay = found;
  }
  let next = replay[0] ? Number.parseInt(replay[0], 10) + 1 : 0;
  for (const name of sorted) {
    if (!COMMIT.test(name) || Number.parseInt(name, 10) !== next) continue;
    replay.push(name);
    next++;
  }
  return replay;
}

/** Throws where the log is broken or needs a reader feature that is not emulated. */
export async function readSnapshot(transaction: EndpointTransaction, logFiles: string[]): Promise<DeltaSnapshot> {
  const files: DeltaSnapshot["files"] = new Map();
  let protocol: Action["protocol"];
  let metaData: Action["metaData"];
  for (const path of logFiles) {
    for (const action of await readActions(transaction, path)) {
      protocol = action.protocol ?? protocol;
      metaData = action.metaData ?? metaData;
      if (action.remove) files.delete(fileKey(action.remove));
      if (action.add) files.set(fileKey(action.add), action.add);
    }
  }
  if (!protocol || !metaData) throw new Error("its log has no protocol or no metadata");
  const unknown = protocol.readerFeatures?.find((feature) => !EMULATED_READER_FEATURES.includes(feature));
  if (unknown || protocol.minReaderVersion > 3) {
    throw new Error(`the emulator lacks its reader feature ${unknown ?? `version ${protocol.minReaderVersion}`}`);
  }
  const hasVectors = [...files.values()].some(({ deletionVector }) => deletionVector);
  if (hasVectors && !protocol.readerFeatures?.includes("deletionVectors")) {
    throw new Error("it has a deletion vector, and its protocol lacks that feature");
  }
  return { tableId: metaData.id, fields: fieldsOf(metaData), files };
}

async function readActions(transaction: EndpointTransaction, path: string): Promise<Action[]> {
  const actions = path.endsWith(".json")
    ? (await readFile(path, "utf8")).split("\n").flatMap((line) => (line.trim() ? [JSON.parse(line)] : []))
    : await transaction.run(`FROM read_parquet(${quote(path)}, hive_partitioning = false)`);
  return actions.map((action) => actionSchema.parse(action));
}

function fieldsOf(metaData: NonNullable<Action["metaData"]>): DeltaField[] {
  const mapping = metaData.configuration?.get("delta.columnMapping.mode");
  if (mapping === "id") throw new Error("Fabric does not support column mapping by id");
  return structSchema.parse(JSON.parse(metaData.schemaString)).fields.map(({ metadata, ...field }) => ({
    ...field,
    physicalName: (mapping === "name" && metadata?.["delta.columnMapping.physicalName"]) || field.name,
    isPartition: metaData.partitionColumns.includes(field.name),
  }));
}
