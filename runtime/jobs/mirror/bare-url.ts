/** A destination that is only a landing zone's URL, for a mirrored database that no stack made. */
import { z } from "zod";
import { excerpt, FabdestError, hasCode } from "../../../core/errors.js";
import { MANIFEST_VERSION, type ManifestInput } from "../../../core/manifest/index.js";
import { mirroredDatabasePath } from "../../../fabric/landing-zone/replication.js";
import { type ConnectOptions, connect, type Runtime } from "../../connect.js";

export interface LandingZoneAccess extends Pick<ManifestInput, "identity" | "endpoints" | "retry"> {
  /** As the portal shows it: `https://onelake.dfs.fabric.microsoft.com/WORKSPACE_ID/ITEM_ID/Files/LandingZone`. */
  url: string;
  /** The schema of tables in the landing zone's root. Default: asked of Fabric; `dbo` for a user, or if it will not say. */
  defaultSchema?: string | undefined;
}

function parseUrl(text: string): { origin: string; item: { workspaceId: string; id: string } } {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const [, workspaceId = "", id = ""] =
    /^\/([^/]+)\/([^/]+)(?:\/Files\/LandingZone)?\/*$/i.exec(url?.pathname ?? "") ?? [];
  if (url?.protocol === "https:" && [workspaceId, id].every((part) => z.guid().safeParse(part).success)) {
    return { origin: url.origin, item: { workspaceId, id } };
  }
  const remedy = "Copy it from the mirrored database's page: https://HOST/WORKSPACE_ID/ITEM_ID/Files/LandingZone.";
  throw new FabdestError("SETTINGS_INVALID", `${excerpt(text)} is not the URL of a landing zone.`, remedy);
}

/** Close it when the work is done. */
export async function connectLandingZone(access: LandingZoneAccess, options: ConnectOptions = {}): Promise<Runtime> {
  const { url, defaultSchema, endpoints, ...rest } = access;
  const { origin, item } = parseUrl(url);
  const manifest = { version: MANIFEST_VERSION, ...rest, endpoints: { ...endpoints, oneLake: origin } };
  const runtime = connect({ ...manifest, mirroredDatabases: { landingZone: { item, defaultSchema } } }, options);
  // An application for desktop sign-in is often allowed OneLake only, and the user would be prompted in vain.
  if (defaultSchema !== undefined || rest.identity.method === "deviceCode") return runtime;
  try {
    const { properties } = await runtime.fabric.rest.get<{ properties?: { defaultSchema?: string | null } }>(
      mirroredDatabasePath(item),
    );
    runtime.manifest.mirroredDatabases.landingZone = { item, defaultSchema: properties?.defaultSchema || "dbo" };
  } catch (error) {
    // Writing files needs only OneLake, which has a tenant setting of its own.
    if (hasCode(error, "TENANT_SETTING_OFF")) return runtime;
    await runtime.close();
    throw error;
  }
  return runtime;
}
