/** What the landing zone remembers of a slot. docs/formats.md describes the format. */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { FabdestError } from "../../../../core/errors.js";
import { OWN_FOLDER } from "../../../../fabric/landing-zone/layout.js";
import type { OneLakeItem } from "../../../../fabric/onelake.js";
import { newerFormat } from "../../../queue/record.js";

export const RECORD_VERSION = 1;

const recordSchema = z.object({
  version: z.literal(RECORD_VERSION),
  /** New each time that the slot is created. */
  id: z.string(),
  /** The server and the database that the slot is in, and the OID of its publication. */
  database: z.string(),
  publication: z.number(),
  /** The slot is never acknowledged beyond this. Absent while it is being created. */
  through: z.string().optional(),
  /** The tables that have every change before `through`, each with the position of its load. */
  tables: z.record(z.string(), z.string()),
});
export type SlotRecord = z.output<typeof recordSchema>;

export class SlotRecords {
  private readonly path: string;
  private etag: string | undefined;

  constructor(
    private readonly files: OneLakeItem,
    private readonly slot: string,
  ) {
    this.path = `${OWN_FOLDER}/_slots/${slot}.json`;
  }

  async read(): Promise<SlotRecord | undefined> {
    const stored = await this.files.read(this.path);
    this.etag = stored?.etag;
    if (!stored) return undefined;
    let json: { version?: number } | undefined;
    try {
      json = JSON.parse(stored.content.toString());
      return recordSchema.parse(json);
    } catch (cause) {
      if (Number(json?.version) > RECORD_VERSION) throw newerFormat(this.path, Number(json?.version));
      const remedy = `Restore it, or delete it and drop the slot ${this.slot}: every table is then loaded again.`;
      throw new FabdestError("STATE_UNREADABLE", `${this.path} in OneLake is damaged.`, remedy, { cause });
    }
  }

  /** Replaces the record that was last read or saved. */
  async save(record: SlotRecord): Promise<SlotRecord> {
    const staged = `${this.path}.${randomUUID()}`;
    await this.files.upload(staged, [Buffer.from(JSON.stringify(record))]);
    if ((await this.files.rename(staged, this.path, this.etag)) === "conflict") await this.files.remove(staged);
    // Where a reply was lost, only the content tells whether the rename was ours.
    if (isDeepStrictEqual(await this.read(), record)) return record;
    throw new FabdestError("WRITER_FENCED", `Another run has moved the slot ${this.slot} on.`, "Run again.");
  }

  async remove(): Promise<void> {
    await this.files.remove(this.path);
  }
}
