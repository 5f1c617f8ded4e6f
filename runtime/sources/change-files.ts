/** Change files and full extracts. */
import { FabdestError } from "../../core/errors.js";
import { debeziumSchema } from "../../core/manifest/debezium.js";
import type { ChangeFile } from "../../core/manifest/mirror.js";
import type { SourceFile } from "../../core/mirror/published-files.js";
import { refusingPlaceholders } from "../formats/debezium/guard.js";
import { startsAsJson } from "../formats/text.js";
import type { InputOptions } from "../io/input.js";
import type { Access } from "../io/origin.js";
import { Snapshot } from "../io/snapshot.js";
import type { ChangeRows, ChangeSource, ReadRequest } from "./change-source.js";
import { openSource } from "./source.js";

export type FileOptions = Pick<InputOptions, "onProgress"> & Pick<Access, "context">;

function holdsJson({ format, encoding }: ChangeFile, snapshot: Snapshot): boolean {
  if (format) return format.startsWith("json");
  const head = new TextDecoder(encoding).decode(snapshot.head);
  // A file of Debezium messages may start with a tombstone.
  return startsAsJson(head) || /^\s*null\s/.test(head);
}

/** The snapshot is left open. */
export async function changesIn(
  settings: ChangeFile,
  snapshot: Snapshot,
  request: ReadRequest,
  { onProgress }: FileOptions,
): Promise<ChangeRows> {
  const { debezium, settleSeconds: _, ...format } = settings;
  const options = { signal: request.signal, onProgress };
  const isJson = holdsJson(settings, snapshot);
  if (debezium || isJson) {
    const { debeziumRows, holdsDebezium } = await import("../formats/debezium/file.js");
    if (debezium || (await holdsDebezium(snapshot.read(), settings.encoding)))
      return debeziumRows(snapshot.read(options), format, debezium ?? debeziumSchema.parse({}), request);
  }
  const source = await openSource(format, { ...options, expectedColumns: request.key, snapshot });
  const { columns, spelling } = source;
  const batches = refusingPlaceholders(source.label, source.batches, request);
  return { columns, batches, spelling, sparse: isJson, close: () => source.close() };
}

export async function contentOf(snapshot: Snapshot, signal: AbortSignal | undefined): Promise<string> {
  return (await snapshot.identify({ signal })).sha256.subarray(0, 16).toString("base64url");
}

export function fileSource(settings: ChangeFile, found: SourceFile["found"], options: FileOptions): ChangeSource {
  let wasPipe = false;
  return async function* (request) {
    if (wasPipe) {
      const problem = "Another writer changed the table during this run, and a pipe cannot be read again.";
      throw new FabdestError("WRITER_FENCED", problem, "Nothing was published. Run again.");
    }
    const { signal } = request;
    const snapshot = await Snapshot.open(settings, { ...options, settleSeconds: settings.settleSeconds, signal });
    try {
      const { label, name, modifiedMs } = snapshot;
      const file = { name, modifiedMs, found, content: "" };
      const identify = async (): Promise<void> => {
        file.content = await contentOf(snapshot, signal);
      };
      // A file that cannot be a repeat is read only once.
      if (request.takesAnyFile && !snapshot.isPipe) snapshot.identifyAsRead();
      else await identify();
      wasPipe = snapshot.isPipe;
      yield {
        label,
        files: [file],
        open: () => changesIn(settings, snapshot, request, options),
        verify: () => identify().then(() => snapshot.verify()),
      };
      wasPipe = false;
    } finally {
      await snapshot.close();
    }
  };
}
