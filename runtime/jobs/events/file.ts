/** Files of events: JSON Lines or a JSON array, plain or gzip, or standard input. */
import { FabdestError } from "../../../core/errors.js";
import { MAX_BODY_BYTES } from "../../../core/events/envelope.js";
import { Instant } from "../../../core/events/values.js";
import { pick } from "../../../core/manifest/index.js";
import type { RuntimeContext } from "../../context.js";
import { jsonRecords } from "../../formats/json/records.js";
import type { Input, InputOptions } from "../../io/input.js";
import { Snapshot } from "../../io/snapshot.js";
import type { InputRecord } from "./input.js";
import { Loader, type LoadSummary } from "./load/load.js";
import { derivedId } from "./record.js";
import { pickStream, type Stream, sourceOf } from "./settings.js";

/** What a file's reader may set otherwise than its stream does. */
export interface FileOptions extends InputOptions {
  /** The stream's name, where the manifest has several. */
  stream?: string | undefined;
  /** The source that sent the events. Default: the stream's only source, or else one named `file`. */
  source?: string | undefined;
  skipUsersTable?: boolean | undefined;
  skipTracksTable?: boolean | undefined;
  /** Default `utf-8`. */
  encoding?: string | undefined;
}

export interface LoadOptions extends FileOptions {
  mode?: Stream["mode"] | undefined;
  /** Adds whatever the tables lack, even if the ledger says that the file was loaded: for a table that was dropped. */
  again?: boolean | undefined;
  onRejected?: ((rejected: { line: number; reason: string }) => void) | undefined;
}

export function streamForFile(streams: Parameters<typeof pickStream>[0], options: LoadOptions): Stream {
  const stream = pickStream(streams, options.stream);
  const {
    mode = stream.mode,
    skipUsersTable = stream.skipUsersTable,
    skipTracksTable = stream.skipTracksTable,
  } = options;
  if (options.source !== undefined) pick(stream.sources, options.source, "source");
  return { ...stream, mode: options.again ? "merge" : mode, skipUsersTable, skipTracksTable };
}

/** Every version of a file that has grown, or was cut or corrected, starts with the same record. */
const familyOf = (firstRecord: string): string => `files:${derivedId(firstRecord.replace(/\s+/g, ""))}`;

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
  for await (const { texts, lines } of jsonRecords(input, options.encoding)) {
    family ??= familyOf(texts[0] as string);
    yield texts.map((text, index) => {
      const [line, position] = [lines[index], ++count];
      if (text.length > MAX_BODY_BYTES) {
        const problem = `${input.label}, line ${line}: the record is over ${MAX_BODY_BYTES / 1024} KiB.`;
        throw new FabdestError("LIMIT_EXCEEDED", problem, "Write one event on each line, or an array of events.");
      }
      const seed = (): string => `${family} ${position} ${text}`;
      return { writer, position, json: text, source, receivedAt, keepsReceivedAt: true, seed, line };
    });
  }
}

async function firstRecord(input: Input, encoding: string | undefined): Promise<string | undefined> {
  for await (const { texts } of jsonRecords(input, encoding)) return texts[0];
  return undefined;
}

/**
 * Loads a file of events, or standard input for `-`. The ledger knows a file by its content, so loading it again adds
 * nothing, and loading a later version adds only the events that are new. Throws if a table failed.
 */
export async function loadEvents(
  context: RuntimeContext,
  path: string,
  options: LoadOptions = {},
): Promise<LoadSummary> {
  const { signal, encoding, onRejected } = options;
  const stream = streamForFile(context.manifest.events, options);
  const loader = new Loader(context, stream, signal);
  const snapshot = await Snapshot.open({ path }, { signal, context });
  try {
    // Only a pipe takes long enough here to show progress.
    const { sha256 } = await snapshot.identify(snapshot.isPipe ? options : { signal });
    const first = await firstRecord(snapshot.read({ signal }), encoding);
    if (first === undefined) return loader.summary;
    const writer = `file:${sha256.toString("hex")}${options.again ? `:${Date.now()}` : ""}`;
    await loader.load({
      writers: [writer],
      family: familyOf(first),
      read: () => fileRecords(snapshot.read(options), stream, options, writer),
      onRejected: ({ line = 0 }, reason) => onRejected?.({ line, reason }),
    });
  } finally {
    await snapshot.close();
  }
  loader.check();
  return loader.summary;
}
