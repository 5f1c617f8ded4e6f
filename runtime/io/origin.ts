/** What a snapshot needs of the place that an input is in. */
import { FabdestError } from "../../core/errors.js";
import type { StoreSettings } from "../../core/manifest/stores.js";
import type { RuntimeContext } from "../context.js";
import type { ByteRanges } from "./input.js";

export interface Location {
  /** Where the runtime runs, in a store, or `-` for standard input. */
  path: string;
  store?: StoreSettings | undefined;
}

export interface Access {
  signal?: AbortSignal | undefined;
  /** Reaches the stack's lakehouses, and signs in to Azure's stores. */
  context?: Pick<RuntimeContext, "manifest" | "fabric" | "log"> | undefined;
}

/** One state of a file. */
export interface FileState {
  /** Differs once the file has been written to or replaced. */
  version: string;
  size: number;
  modifiedMs: number;
}

interface Opened {
  /** For messages. It holds no secret. */
  label: string;
  close(): Promise<void>;
}

/** Each read throws SOURCE_CHANGED, rather than give bytes of another version. */
export interface StillOrigin extends Opened, FileState, ByteRanges {
  kind: "file" | "object";
  verify(): Promise<void>;
}

export interface PipeOrigin extends Opened {
  kind: "pipe";
  chunks: AsyncIterable<Buffer>;
}

export type Origin = StillOrigin | PipeOrigin;

export interface Entry {
  name: string;
  /** Undefined for a folder. */
  file: FileState | undefined;
}

/** What is at a location. */
export interface Place {
  /** Undefined where nothing is there. A pipe counts as a file. */
  kind(): Promise<"file" | "folder" | undefined>;
  open(): Promise<Origin>;
  /** A folder's direct children, in any order. */
  entries(): AsyncIterable<Entry>;
}

export function sourceChanged(label: string, how: string): FabdestError {
  return new FabdestError("SOURCE_CHANGED", `${label} ${how} while it was read.`, "Run again once it is complete.");
}
