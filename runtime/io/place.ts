import { parseStorePath } from "../../core/manifest/stores.js";
import { localPlace } from "./local.js";
import type { Access, Location, Place } from "./origin.js";

export async function placeOf(location: Location, access: Access): Promise<Place> {
  const inStore = parseStorePath(location.path);
  return inStore
    ? (await import("./stores/place.js")).storePlace(inStore, location, access)
    : localPlace(location.path);
}
