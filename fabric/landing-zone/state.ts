/** What the landing zone remembers of a table. docs/formats.md describes the format. */
import { z } from "zod";
import { formatColumnType, parseColumnType } from "../../core/column-types.js";
import { FabdestError } from "../../core/errors.js";
import { columnTypeField } from "../../core/manifest/fields.js";

export const STATE_VERSION = 2;

const columnType = z.codec(columnTypeField, z.custom<ReturnType<typeof parseColumnType>>(), {
  decode: parseColumnType,
  encode: formatColumnType,
});

const publishedFileSchema = z.object({
  content: z.string(),
  name: z.string().optional(),
  isExtract: z.boolean().optional(),
  isSuperseded: z.boolean().optional(),
  isListed: z.boolean().optional(),
  isGrown: z.boolean().optional(),
  rows: z.object({ count: z.int(), first: z.string(), last: z.string(), all: z.string() }).optional(),
});

const tableSchema = z.object({
  key: z.array(z.string()),
  columns: z.array(
    z.object({
      name: z.string(),
      type: columnType,
      inUse: z.boolean().optional(),
      hashedWith: z.string().optional(),
      hasLargeArrays: z.boolean().optional(),
      required: z.boolean().optional(),
      withoutZone: z.boolean().optional(),
    }),
  ),
  /** Absent while the table is only declared. */
  folder: z.string().optional(),
  /** The name of an empty file in the folder. A folder without it has been made anew, and this record is void. */
  seal: z.string().optional(),
  nextFile: z.int(),
  sentRows: z.int(),
  sentAt: z.string().optional(),
  /** Fabric's count of processed rows when the folder was taken over from another writer. */
  rowsBefore: z.int().optional(),
  fullLoadRows: z.int(),
  /** These three are a `FileRecord`. */
  files: z.array(publishedFileSchema),
  basis: z
    .object({
      content: z.string().optional(),
      takenMs: z.number(),
      publishedMs: z.number(),
      followedBy: z.array(z.string()),
    })
    .optional(),
  extractKeys: z.object({ rows: z.int(), hashes: z.array(z.int()) }).optional(),
  /** The highest sequence number of its changes, as the source wrote it. */
  sequence: z.string().optional(),
  /** It has lost its rows, and takes no changes until it has had a full extract. */
  awaitsExtract: z.boolean().optional(),
  /** Each change is a row, so Fabric knows it by its order, and not by the key. */
  keepsHistory: z.boolean().optional(),
  positions: z.record(z.string(), z.unknown()),
});
export type TableState = z.output<typeof tableSchema>;

/** The work that a commit leaves, in order. A step is still to do for as long as its staged file exists. */
const claimSchema = z.object({
  /** Staged files that their writers abandoned. */
  discard: z.array(z.string()),
  /** Deletes these folders and waits for the table to leave Fabric, then deletes the staged file `token`. */
  drop: z.object({ folders: z.array(z.string()), token: z.string() }).optional(),
  /** From a staged file to a name in the table's folder. `replacing` is an ETag. */
  moves: z.array(z.object({ from: z.string(), to: z.string(), replacing: z.string().optional() })),
  /** A name that another tool took first. */
  lost: z.string().optional(),
});
export type Claim = z.output<typeof claimSchema>;

const stateSchema = z.object({
  version: z.literal(STATE_VERSION),
  /** Ids of the latest commits, oldest first. */
  commits: z.array(z.string()),
  /** Absent after a drop. */
  table: tableSchema.optional(),
  claim: claimSchema,
});
export type State = z.output<typeof stateSchema>;

export const NO_STATE: State = { version: STATE_VERSION, commits: [], claim: { discard: [], moves: [] } };
export const EMPTY_TABLE: TableState = {
  key: [],
  columns: [],
  nextFile: 1,
  sentRows: 0,
  fullLoadRows: 0,
  files: [],
  positions: {},
};

/** What is still true of a table whose rows have gone. */
export function emptied({
  sentRows,
  rowsBefore,
  awaitsExtract,
  fullLoadRows,
  files,
  basis,
  positions,
}: TableState): TableState {
  const hadRows = Boolean(sentRows || rowsBefore || awaitsExtract);
  return { ...EMPTY_TABLE, fullLoadRows, files, basis, positions, ...(hadRows && { awaitsExtract: true }) };
}

const version1Schema = z.looseObject({
  version: z.literal(1),
  table: z.looseObject({ contents: z.array(z.string()), lastExtract: z.string().optional() }).optional(),
});

/** Version 1 kept only the hashes of files, with no word on which came after the extract. All are taken to have. */
function fromVersion1(stored: unknown): unknown {
  const { table, ...state } = version1Schema.parse(stored);
  const extract = table?.lastExtract === undefined ? [] : [{ content: table.lastExtract, isExtract: true }];
  const files = [...extract, ...(table?.contents ?? []).map((content) => ({ content }))];
  return { ...state, version: STATE_VERSION, table: table && { ...table, files } };
}

export function encodeState(state: State): Buffer {
  return Buffer.from(JSON.stringify(z.encode(stateSchema, state)));
}

export function decodeState(content: Buffer, path: string): State {
  let stored: { version?: unknown } | undefined;
  try {
    stored = JSON.parse(content.toString());
    return stateSchema.parse(stored?.version === 1 ? fromVersion1(stored) : stored);
  } catch (cause) {
    if (Number(stored?.version) > STATE_VERSION) {
      const problem = `${path} has version ${stored?.version}, and this runtime reads up to ${STATE_VERSION}.`;
      throw new FabdestError("STATE_UNREADABLE", problem, "Upgrade fabric-destination.");
    }
    const remedy = "Restore it, or delete it and rebuild the table: without it, sources start from their beginning.";
    throw new FabdestError("STATE_UNREADABLE", `${path} in OneLake is damaged.`, remedy, { cause });
  }
}
