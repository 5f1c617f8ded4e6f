/** Files of events: JSON Lines or a JSON array, plain or gzip, or standard input. */
import { FabdestError } from "../../../core/errors.js";
import { eventRuleProblem } from "../../../core/events/column-rules.js";
import { MAX_BODY_BYTES } from "../../../core/events/envelope.js";
import { Instant } from "../../../core/events/values.js";
import { pick } from "../../../core/manifest/index.js";
import type { ColumnRuleSettings } from "../../../core/manifest/privacy.js";
import { shownPath } from "../../../core/manifest/stores.js";
import type { RuntimeContext } from "../../context.js";
import { type JsonRecords, readRecords } from "../../formats/json/framing.js";
import { type Input, type InputOptions, unreadable } from "../../io/input.js";
import { findFiles, folderAt } from "../../io/listing.js";
import type { Access, Location } from "../../io/origin.js";
import { Snapshot } from "../../io/snapshot.js";
import { derivedId } from "./derived-id.js";
import type { InputRecord } from "./input.js";
import { Loader, type LoadSummary } from "./load/load.js";
import { pickStream, type Stream, sourceOf } from "./settings.js";

/** What a file's reader may set otherwise than its stream does. Column rules add to the stream's. */
export interface FileOptions extends InputOptions, Partial<ColumnRuleSettings> {
  /** The stream's name, where the manifest has several. */
  stream?: string | undefined;
  /** The source that sent the events. Default: the stream's only source, or else one named `file`. */
  source?: string | undefined;
  skipUsersTable?: boolean | undefined;
  skipTracksTable?: boolean | undefined;
  /** Default `utf-8`. */
  encoding?: string | undefined;
  /** How to reach the store that the paths are in. */
  store?: Location["store"];
}

export interface LoadOptions extends FileOptions {
  mode?: Stream["mode"] | undefined;
  /** Adds whatever the tables lack, even if the ledger says that the file was loaded: for a table that was dropped. */
  again?: boolean | undefined;
  onRejected?: ((rejected: { file: string; line: number; reason: string }) => void) | undefined;
}

/** The files of one load are open together, and each costs every table two entries of the ledger. */
const FILES_PER_LOAD = 200;
/** It bounds the scratch file. A larger file is a load of its own. */
const BYTES_PER_LOAD = 2 ** 31;

export function streamForFile(streams: Parameters<typeof pickStream>[0], options: LoadOptions): Stream {
  const stream = pickStream(streams, options.stream);
  const {
    mode = stream.mode,
    skipUsersTable = stream.skipUsersTable,
    skipTracksTable = stream.skipTracksTable,
  } = options;
  if (options.source !== undefined) pick(stream.sources, options.source, "source");
  const { omit = [], hash = [], rename } = options;
  const rules = {
    omit: [...stream.omit, ...omit],
    hash: [...stream.hash, ...hash],
    rename: { ...stream.rename, ...rename },
  };
  const problem = eventRuleProblem(rules);
  if (problem) throw new FabdestError("SETTINGS_INVALID", `${problem}.`, "Take that rule out.");
  return { ...stream, ...rules, mode: options.again ? "merge" : mode, skipUsersTable, skipTracksTable };
}

/** Each path is a file, a folder or a pattern. */
export async function filesAt(paths: string | string[], store: Location["store"], access: Access): Promise<Location[]> {
  const files: Location[] = [];
  for (const path of [paths].flat()) {
    const folder = path === "-" ? undefined : await folderAt({ path, store }, access);
    const found = folder ? await findFiles(folder, access) : [{ path }];
    if (found.length === 0) throw unreadable(`${shownPath(path)} names no file.`, "Check the path.");
    for (const file of found) files.push({ path: file.path, store });
  }
  return files;
}

/** Every version of a file that has grown, or was cut or corrected, starts with the same record. */
function familyOf({ bytes, starts, ends }: JsonRecords): string {
  return `files:${derivedId(bytes.toString("utf8", starts[0], ends[0]).replace(/\s+/g, ""))}`;
}

export async function* fileRecords(
  input: Input,
  stream: Stream,
  options: FileOptions,
  writer = "",
): AsyncGenerator<InputRecord[]> {
  const [only = "file", ...others] = Object.keys(stream.sources);
  const source = { ...sourceOf(stream, options.source ?? (others.length === 0 ? only : "file")), mayExtract: true };
  const receivedAt = new Instant(Date.now() * 1000);
  let family: string | undefined;
  let count = 0;
  for await (const records of readRecords(input, options.encoding)) {
    const { bytes, starts, ends, lines } = records;
    family ??= familyOf(records);
    yield lines.map((line, index) => {
      const start = starts[index] as number;
      const end = ends[index] as number;
      const position = ++count;
      if (end - start > MAX_BODY_BYTES) {
        const problem = `${input.label}, line ${line}: the record is over ${MAX_BODY_BYTES / 1024} KiB.`;
        throw new FabdestError("LIMIT_EXCEEDED", problem, "Write one event on each line, or an array of events.");
      }
      const seed = (): string => `${family} ${position} ${bytes.toString("utf8", start, end)}`;
      return { writer, position, bytes, start, end, source, receivedAt, keepsReceivedAt: true, seed, line };
    });
  }
}

interface EventFile {
  snapshot: Snapshot;
  writer: string;
  family: string;
  size: number;
}

/** Undefined for a file without records. */
async function identify(snapshot: Snapshot, options: LoadOptions, suffix: string): Promise<EventFile | undefined> {
  const { signal, encoding } = options;
  // Only a pipe takes long enough here to show progress.
  const { sha256, size } = await snapshot.identify(snapshot.isPipe ? options : { signal });
  for await (const records of readRecords(snapshot.read({ signal }), encoding)) {
    return { snapshot, writer: `file:${sha256.toString("hex")}${suffix}`, family: familyOf(records), size };
  }
  return undefined;
}

function loadFiles(loader: Loader, stream: Stream, files: Map<string, EventFile>, options: LoadOptions): Promise<void> {
  return loader.load({
    writers: [...files.keys()],
    families: new Map([...files.values()].map(({ writer, family }) => [writer, family])),
    async *read() {
      for (const { snapshot, writer } of files.values())
        yield* fileRecords(snapshot.read(options), stream, options, writer);
    },
    onRejected: ({ writer, line = 0 }, reason) =>
      options.onRejected?.({ file: files.get(writer)?.snapshot.label ?? "", line, reason }),
  });
}

/**
 * Loads files of events: each path is a file, a folder, a pattern, or `-` for standard input. The ledger knows a file by
 * its content, so loading it again adds nothing, and loading a later version adds only the events that are new. Throws
 * if a table failed.
 */
export async function loadEvents(
  context: RuntimeContext,
  paths: string | string[],
  options: LoadOptions = {},
): Promise<LoadSummary> {
  const access = { signal: options.signal, context };
  const stream = streamForFile(context.manifest.events, options);
  const loader = new Loader(context, stream, options.signal);
  const suffix = options.again ? `:${Date.now()}` : "";
  const waiting = await filesAt(paths, options.store, access);
  while (waiting.length > 0) {
    const opened: Snapshot[] = [];
    /** By writer, so that two files of one content count as one. */
    const files = new Map<string, EventFile>();
    try {
      for (let bytes = 0; waiting.length > 0 && opened.length < FILES_PER_LOAD && bytes < BYTES_PER_LOAD; ) {
        const snapshot = await Snapshot.open(waiting.shift() as Location, access);
        opened.push(snapshot);
        const file = await identify(snapshot, options, suffix);
        if (file && !files.has(file.writer)) files.set(file.writer, file);
        bytes += file?.size ?? 0;
      }
      if (files.size > 0) await loadFiles(loader, stream, files, options);
    } finally {
      await Promise.all(opened.map((snapshot) => snapshot.close()));
    }
  }
  loader.check();
  return loader.summary;
}
