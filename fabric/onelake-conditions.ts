/** Every commit to a mirror or a lakehouse rests on OneLake's conditions, and Microsoft does not document them. */
import { FabdestError, messageOf } from "../core/errors.js";
import type { OneLakeItem } from "./onelake.js";

function ignored(what: string, header: string): FabdestError {
  return new FabdestError(
    "REQUEST_FAILED",
    `OneLake ${what}, although ${header} forbade it. Two runs at once could overwrite each other's commits.`,
    `Let any proxy on the way pass the header ${header} on. If there is none, run one job at a time for each table.`,
  );
}

async function tryConditions(files: OneLakeItem, folder: string): Promise<void> {
  const target = `${folder}/target`;
  const held = async (): Promise<{ text: string; etag: string }> => {
    const found = await files.read(target);
    return { text: found?.content.toString() ?? "", etag: found?.etag ?? "" };
  };
  /** Judged by what the file holds, as a rename whose reply was lost gives a wrong outcome. */
  const replaces = async (text: string, etag?: string): Promise<boolean> => {
    await files.upload(`${folder}/${text}`, [Buffer.from(text)]);
    await files.rename(`${folder}/${text}`, target, etag);
    return (await held()).text === text;
  };

  await files.upload(target, [Buffer.from("first")]);
  await files.read(target, { offset: 1, bytes: 2 });
  const { etag: stale } = await held();
  if (await replaces("second")) throw ignored("replaced a file that exists", "If-None-Match");
  if (!(await replaces("third", stale))) {
    const problem = "OneLake did not replace a file whose ETag was the one in If-Match.";
    throw new FabdestError("REQUEST_FAILED", problem, "Check that no proxy on the way rewrites ETags.");
  }
  if (await replaces("fourth", stale)) throw ignored("replaced a file that had changed", "If-Match");
  await files.remove(target, { etag: stale });
  if (!(await files.stat(target))) throw ignored("deleted a file that had changed", "If-Match");
}

/**
 * Throws unless a read heeds its range, and a rename or a delete fails on a stale condition. `folder` is a new name, and
 * is removed afterwards.
 */
export async function proveConditions(files: OneLakeItem, folder: string): Promise<void> {
  try {
    await tryConditions(files, folder);
  } catch (error) {
    await files.remove(folder, { recursive: true, retries: false }).catch(() => {});
    throw error;
  }
  await files.remove(folder, { recursive: true }).catch((error: unknown) => {
    const problem = `The folder ${folder} could not be removed: ${messageOf(error)}`;
    throw new FabdestError("REQUEST_FAILED", problem, "Delete it by hand.");
  });
}
