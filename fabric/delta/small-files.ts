/** Which of a table's files to join. Each small sync adds one, and each costs every reader a request. */
import type { AddFile, DeltaVersion } from "./actions.js";

/** Other writers' files may be ordered or sized on purpose. */
const OWN_NAME = /(^|\/)part-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\.snappy\.parquet$/;
const SMALL_BYTES = 4 * 2 ** 20;
/** Rewriting a file of this size costs about as much as asking for it. */
const TINY_BYTES = 128 * 1024;
const MIN_FILES = 8;
/** A table that has more is put right over several runs. */
const MAX_FILES = 500;
const MAX_BYTES = 128 * 2 ** 20;

/** A file joins only others that together are as large, so a row is rewritten a few times at most as its table grows. */
function joinable(files: AddFile[]): AddFile[] {
  const bySize = files.toSorted((a, b) => a.size - b.size);
  let [count, smallerBytes] = [0, 0];
  for (const [index, { size }] of bySize.entries()) {
    if (size <= Math.max(smallerBytes, TINY_BYTES)) count = index + 1;
    smallerBytes += size;
  }
  return count >= MIN_FILES ? bySize.slice(0, count) : [];
}

/** By partition, and then oldest first. */
export function filesToCompact({ files, metadata }: DeltaVersion): AddFile[] {
  if (metadata.configuration?.["delta.autoOptimize.autoCompact"]?.toLowerCase() === "false") return [];
  const partitions = new Map<string, AddFile[]>();
  for (const file of files) {
    if (file.size >= SMALL_BYTES || !OWN_NAME.test(file.path)) continue;
    const partition = JSON.stringify(Object.entries(file.partitionValues).sort());
    if (!partitions.get(partition)?.push(file)) partitions.set(partition, [file]);
  }
  const chosen: AddFile[] = [];
  let bytes = 0;
  for (const small of partitions.values()) {
    for (const file of joinable(small).sort((a, b) => a.modificationTime - b.modificationTime)) {
      bytes += file.size;
      if (bytes > MAX_BYTES || chosen.length === MAX_FILES) return chosen;
      chosen.push(file);
    }
  }
  return chosen;
}
