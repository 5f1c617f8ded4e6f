/** Change files and full extracts. A file is identified by its content, so its name and place do not matter. */
import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { type ChangeFile, debeziumSchema } from "../../core/manifest/mirror.js";
import { startsAsJson } from "../formats/text.js";
import { type InputOptions, openInput, readFromStart, unreadable } from "../io/input.js";
import { spill } from "../io/scratch.js";
import type { ChangeBatch, ChangeRows, ChangeSet, ChangeSource, ReadRequest } from "./change-source.js";
import { openSource } from "./source.js";

export type FileOptions = Pick<InputOptions, "onProgress">;

/** Differs once a file has been written to or replaced. */
export function versionOf({ ino, size, mtimeMs }: Stats): string {
  return `${ino} ${size} ${mtimeMs}`;
}

interface HashedFile {
  file: FileHandle;
  label: string;
  content: string;
  version: string;
  startsAsJson: boolean;
  close(): Promise<void>;
}

/** Keeps the file open, so that the rows that are read are those that were hashed. A pipe is copied to disk. */
async function openHashed({ path, encoding }: ChangeFile, signal: AbortSignal | undefined): Promise<HashedFile> {
  const input = await openInput(path, { signal });
  try {
    const hash = createHash("sha256");
    async function* hashed(): AsyncGenerator<Buffer> {
      for await (const chunk of input.bytes) {
        hash.update(chunk);
        if (!input.file) yield chunk;
      }
    }
    const file = input.file ?? (await spill(hashed()));
    const version = versionOf(await file.stat());
    if (input.file) await hashed().next();
    const head = new TextDecoder(encoding).decode(input.head);
    return {
      file,
      label: input.label,
      content: hash.digest().subarray(0, 16).toString("base64url"),
      version,
      // A file of Debezium messages may start with a tombstone.
      startsAsJson: startsAsJson(head) || /^\s*null\s/.test(head),
      close: async () => void (await Promise.all([input.close(), file.close()])),
    };
  } catch (error) {
    await input.close();
    throw error;
  }
}

async function rowsOf(
  settings: ChangeFile,
  hashed: HashedFile,
  request: ReadRequest,
  { onProgress }: FileOptions,
): Promise<ChangeRows> {
  const { debezium, ...format } = settings;
  const { file, label } = hashed;
  const options = { signal: request.signal, onProgress };
  const isJson = settings.format ? settings.format.startsWith("json") : hashed.startsAsJson;
  if (debezium || isJson) {
    const { debeziumRows, holdsDebezium } = await import("../formats/debezium/file.js");
    if (debezium || (await holdsDebezium(await readFromStart(file, label, {}), settings.encoding))) {
      const input = await readFromStart(file, label, options);
      return debeziumRows(input, settings.encoding, debezium ?? debeziumSchema.parse({}), request);
    }
  }
  const source = await openSource(format, { ...options, expectedColumns: request.key, opened: { file, label } });
  const { columns, spelling } = source;
  async function* batches(): AsyncGenerator<ChangeBatch> {
    for await (const batch of source.batches) yield { ...batch, columns };
  }
  return { columns, batches: batches(), spelling, sparse: isJson, close: () => source.close() };
}

/** One set, for as long as the file is open. */
export async function* fileSets(
  settings: ChangeFile,
  request: ReadRequest,
  options: FileOptions,
): AsyncGenerator<ChangeSet & { content: string; version: string }> {
  const hashed = await openHashed(settings, request.signal);
  const { label, content, version } = hashed;
  async function* whileUnchanged(batches: ChangeRows["batches"]): AsyncGenerator<ChangeBatch> {
    yield* batches;
    if (versionOf(await hashed.file.stat()) === version) return;
    throw unreadable(`${label} changed while it was read.`, "Nothing was published. Run again once it is complete.");
  }
  const open = async (): Promise<ChangeRows> => {
    const rows = await rowsOf(settings, hashed, request, options);
    return { ...rows, batches: whileUnchanged(rows.batches) };
  };
  try {
    yield { label, content, version, open };
  } finally {
    await hashed.close();
  }
}

export function fileSource(settings: ChangeFile, options: FileOptions = {}): ChangeSource {
  return (request) => fileSets(settings, request, options);
}
