/** What a snapshot needs of the place that an input is in. */
import { FabdestError } from "../../core/errors.js";
import type { RuntimeContext } from "../context.js";
import type { ByteRanges } from "./input.js";

/** A path where the runtime runs, or `-` for standard input. */
export interface Location {
  path: string;
}

export interface Access {
  signal?: AbortSignal | undefined;
  /** Reaches the stack's lakehouses, and signs in to Azure's stores. */
  context?: Pick<RuntimeContext, "manifest" | "fabric"> | undefined;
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

export function sourceChanged(label: string, how: string): FabdestError {
  return new FabdestError("SOURCE_CHANGED", `${label} ${how} while it was read.`, "Run again once it is complete.");
}
