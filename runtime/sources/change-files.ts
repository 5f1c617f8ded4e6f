/** Change files and full extracts. A file is identified by its content, so its name and place do not matter. */
import { type ChangeFile, debeziumSchema } from "../../core/manifest/mirror.js";
import { startsAsJson } from "../formats/text.js";
import type { InputOptions } from "../io/input.js";
import { Snapshot, type SnapshotOptions } from "../io/snapshot.js";
import type { ChangeBatch, ChangeRows, ChangeSet, ChangeSource, ReadRequest } from "./change-source.js";
import { openSource } from "./source.js";

export type FileOptions = Pick<InputOptions, "onProgress"> & Omit<SnapshotOptions, "signal">;

function holdsJson({ format, encoding }: ChangeFile, snapshot: Snapshot): boolean {
  if (format) return format.startsWith("json");
  const head = new TextDecoder(encoding).decode(snapshot.head);
  // A file of Debezium messages may start with a tombstone.
  return startsAsJson(head) || /^\s*null\s/.test(head);
}

async function rowsOf(
  settings: ChangeFile,
  snapshot: Snapshot,
  request: ReadRequest,
  { onProgress }: FileOptions,
): Promise<ChangeRows> {
  const { debezium, ...format } = settings;
  const options = { signal: request.signal, onProgress };
  const isJson = holdsJson(settings, snapshot);
  if (debezium || isJson) {
    const { debeziumRows, holdsDebezium } = await import("../formats/debezium/file.js");
    if (debezium || (await holdsDebezium(snapshot.read(), settings.encoding)))
      return debeziumRows(snapshot.read(options), settings.encoding, debezium ?? debeziumSchema.parse({}), request);
  }
  const source = await openSource(format, { ...options, expectedColumns: request.key, snapshot });
  const { columns, spelling } = source;
  async function* batches(): AsyncGenerator<ChangeBatch> {
    for await (const batch of source.batches) yield { ...batch, columns };
    await snapshot.verify();
  }
  return { columns, batches: batches(), spelling, sparse: isJson, close: () => source.close() };
}

/** One set, for as long as the file is open. */
export async function* fileSets(
  settings: ChangeFile,
  request: ReadRequest,
  options: FileOptions,
): AsyncGenerator<ChangeSet & { content: string; version: string | undefined }> {
  const { signal } = request;
  const snapshot = await Snapshot.open(settings, { ...options, signal });
  try {
    const { label, version } = snapshot;
    const content = (await snapshot.identify({ signal })).sha256.subarray(0, 16).toString("base64url");
    yield { label, content, version, open: () => rowsOf(settings, snapshot, request, options) };
  } finally {
    await snapshot.close();
  }
}

export function fileSource(settings: ChangeFile, options: FileOptions = {}): ChangeSource {
  return (request) => fileSets(settings, request, options);
}
