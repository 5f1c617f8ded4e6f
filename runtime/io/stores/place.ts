/** A path in a store, as a file or as a folder. */
import { type StorePath, shownPath } from "../../../core/manifest/stores.js";
import { unreadable } from "../input.js";
import { type Access, type FileState, type Location, type Place, sourceChanged } from "../origin.js";
import type { Store } from "./store.js";

async function openStore(path: StorePath, { store: settings = {} }: Location, access: Access): Promise<Store> {
  if (path.store === "s3") return (await import("./s3.js")).s3Store(path.bucket, settings, access);
  if (path.store === "azure") return (await import("./azure.js")).azureStore(path, settings, access);
  return (await import("./onelake.js")).oneLakeStore(path, access);
}

export async function storePlace(path: StorePath, location: Location, access: Access): Promise<Place> {
  const store = await openStore(path, location, access);
  const { key } = path;
  const label = shownPath(location.path);
  const stat = async (): Promise<FileState | undefined> => (key === "" ? undefined : store.stat(key));
  async function* entries(): ReturnType<Place["entries"]> {
    // A key that ends in a slash marks the folder itself.
    for await (const entry of store.list(key)) if (entry.name !== "") yield entry;
  }
  return {
    entries,
    async kind() {
      if (location.path.endsWith("/")) return "folder";
      if (await stat()) return "file";
      for await (const _ of store.list(key)) return "folder";
      return undefined;
    },
    async open() {
      const state = await stat();
      if (!state) throw unreadable(`There is no file ${label}.`, "Check the path: its letter case counts.");
      const changed = (): Error => sourceChanged(label, "was replaced or removed");
      return {
        kind: "object",
        label,
        ...state,
        async read(target, position) {
          const length = Math.max(Math.min(target.length, state.size - position), 0);
          if (length > 0 && !(await store.read(key, state.version, target.subarray(0, length), position)))
            throw changed();
          return length;
        },
        async verify() {
          if ((await stat())?.version !== state.version) throw changed();
        },
        close: async () => {},
      };
    },
  };
}
