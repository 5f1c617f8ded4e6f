/** What `fabdest erase` asks of a sync or a mirror, and what it hears back. */

export interface Erasure {
  /** Each user id and alias, both as it is and as a hashed column holds it. None may appear in SQL or in a message. */
  ids: string[];
  /** Counts, and changes nothing. */
  dryRun: boolean;
  signal: AbortSignal | undefined;
  /** Hears each of `ids` that a row has, at least once. */
  onMatch?: ((id: string) => void) | undefined;
}

export interface ErasedRows {
  on: "warehouse" | "lakehouse" | "mirror" | "files";
  /** `SCHEMA.TABLE`, or a folder. */
  table: string;
  rows: number;
}
