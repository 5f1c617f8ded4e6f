/** The files of a lakehouse, read as the runtime's own identity. */
import { FabdestError } from "../../../core/errors.js";
import { pick } from "../../../core/manifest/index.js";
import type { StorePath } from "../../../core/manifest/stores.js";
import type { FileInfo } from "../../../fabric/onelake.js";
import type { Access, FileState } from "../origin.js";
import { type Store, versionOf } from "./store.js";

const stateOf = ({ etag, bytes, modified }: FileInfo): FileState => ({
  version: versionOf(etag),
  size: bytes,
  modifiedMs: modified.getTime(),
});

export async function oneLakeStore(
  path: Extract<StorePath, { store: "lakehouse" | "oneLake" }>,
  { context }: Access,
): Promise<Store> {
  if (!context) {
    const remedy = "Download the file, or use a command that takes --outputs, --stack or --local.";
    throw new FabdestError("SETTINGS_INVALID", "A file in OneLake cannot be read without a destination.", remedy);
  }
  const files = await context.fabric.oneLake(
    path.store === "lakehouse"
      ? pick(context.manifest.lakehouses, path.lakehouse, "lakehouse")[1].item
      : { workspaceId: path.workspace, id: path.item },
  );
  const stat: Store["stat"] = async (key) => {
    const info = await files.stat(key);
    return info && !info.isDirectory ? stateOf(info) : undefined;
  };
  return {
    stat,
    async *list(key) {
      for (const info of (await files.list(key)) ?? [])
        yield { name: info.name, file: info.isDirectory ? undefined : stateOf(info) };
    },
    // OneLake is not known to honour If-Match on a read, so the ETag of the reply decides.
    async read(key, version, target, position) {
      const part = await files.read(key, { offset: position, bytes: target.length }).catch(async (error: unknown) => {
        // A range beyond the end of a file that was cut is refused.
        if ((await stat(key))?.version === version) throw error;
      });
      if (!part || versionOf(part.etag) !== version || part.content.length !== target.length) return false;
      target.set(part.content);
      return true;
    },
  };
}
