/** The entries of a Delta log, as its protocol names them. */

export interface Protocol {
  minReaderVersion: number;
  minWriterVersion: number;
  readerFeatures?: string[] | null;
  writerFeatures?: string[] | null;
}

export interface Metadata {
  id: string;
  format: { provider: string; options?: Record<string, string> };
  schemaString: string;
  partitionColumns: string[];
  configuration?: Record<string, string> | null;
  createdTime?: number;
}

export interface DeletionVector {
  storageType: string;
  pathOrInlineDv: string;
  offset?: number | null;
  sizeInBytes: number;
  cardinality: number;
}

interface FileAction {
  /** A URI, relative to the table's folder unless it is absolute. */
  path: string;
  dataChange: boolean;
  deletionVector?: DeletionVector | null | undefined;
}

export interface AddFile extends FileAction {
  partitionValues: Record<string, string | null>;
  size: number;
  modificationTime: number;
  /** JSON. */
  stats?: string | null;
}

export interface RemoveFile extends FileAction {
  deletionTimestamp?: number | null;
  extendedFileMetadata?: boolean;
  partitionValues?: Record<string, string | null>;
  size?: number;
}

/** How far a streaming writer has got. We only carry it into checkpoints. */
export interface AppTransaction {
  appId: string;
  version: number;
}

/** Has one of its fields. */
export interface Action {
  protocol?: Protocol | null;
  metaData?: Metadata | null;
  add?: AddFile | null;
  remove?: RemoveFile | null;
  txn?: AppTransaction | null;
  commitInfo?: Record<string, unknown> | null;
}

/** A table at one version. */
export interface DeltaVersion {
  version: number;
  /** Of the checkpoint that it was read from; -1 without one. */
  checkpointVersion: number;
  protocol: Protocol;
  metadata: Metadata;
  files: AddFile[];
  tombstones: RemoveFile[];
  transactions: AppTransaction[];
}

export function actionsOf(latest: DeltaVersion): Action[] {
  return [
    { protocol: latest.protocol },
    { metaData: latest.metadata },
    ...latest.transactions.map((txn) => ({ txn })),
    ...latest.files.map((add) => ({ add })),
    ...latest.tombstones.map((remove) => ({ remove })),
  ];
}

/** One data file can be in the log twice, with different deletion vectors. */
function identityOf({ path, deletionVector: vector }: FileAction): string {
  return JSON.stringify([decodeURIComponent(path), vector?.storageType, vector?.pathOrInlineDv, vector?.offset]);
}

/** What actions add up to, in the order of the log. Undefined where they do not define a table. */
export function replay(
  actions: Iterable<Action>,
  version: number,
  checkpointVersion: number,
): DeltaVersion | undefined {
  let protocol: Protocol | undefined;
  let metadata: Metadata | undefined;
  const files = new Map<string, AddFile>();
  const tombstones = new Map<string, RemoveFile>();
  const transactions = new Map<string, AppTransaction>();
  for (const { add, remove, txn, ...action } of actions) {
    protocol = action.protocol ?? protocol;
    metadata = action.metaData ?? metadata;
    if (txn) transactions.set(txn.appId, txn);
    if (add) {
      files.set(identityOf(add), add);
      tombstones.delete(identityOf(add));
    }
    if (remove) {
      tombstones.set(identityOf(remove), remove);
      files.delete(identityOf(remove));
    }
  }
  if (!protocol || !metadata) return undefined;
  return {
    version,
    checkpointVersion,
    protocol,
    metadata,
    files: [...files.values()],
    tombstones: [...tombstones.values()],
    transactions: [...transactions.values()],
  };
}
