/** Signing in as a person, by device code. The sign-in is kept in a file that only this user can read. */
import { createHash } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { TokenCredential } from "@azure/identity";
import {
  type AuthenticationResult,
  type ICachePlugin,
  type INetworkModule,
  type NetworkRequestOptions,
  type NetworkResponse,
  PublicClientApplication,
} from "@azure/msal-node";
import writeFileAtomic from "write-file-atomic";
import { messageOf } from "../core/errors.js";
import type { Log } from "../core/log.js";
import type { Transport } from "./http.js";
import { isTransientStatus } from "./retry.js";
import { entraIsBusy } from "./sign-in-errors.js";

/** The format is MSAL's, and our version of it is in the path. */
function signInFile(authority: string, clientId: string): string {
  const name = createHash("sha256").update(`${authority} ${clientId}`.toLowerCase()).digest("hex").slice(0, 32);
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "fabdest/sign-in-v1", `${name}.json`);
}

function keptIn(path: string, log: Log): ICachePlugin {
  return {
    async beforeCacheAccess({ tokenCache }) {
      try {
        const text = await readFile(path, "utf8");
        JSON.parse(text);
        tokenCache.deserialize(text);
      } catch {
        // Without a readable file the person is asked again.
      }
    },
    async afterCacheAccess({ tokenCache, cacheHasChanged }) {
      if (!cacheHasChanged) return;
      try {
        await mkdir(dirname(path), { recursive: true, mode: 0o700 });
        await writeFileAtomic(path, tokenCache.serialize(), { mode: 0o600 });
      } catch (error) {
        log.warn({}, `The sign-in was not saved, so the next command will ask again: ${messageOf(error)}`);
      }
    },
  };
}

function through(transport: Transport): INetworkModule {
  const sender =
    (method: "GET" | "POST") =>
    async <T>(url: string, options?: NetworkRequestOptions): Promise<NetworkResponse<T>> => {
      const { status, headers, text } = await transport.send(method, url, options?.headers ?? {}, options?.body);
      if (isTransientStatus(status)) throw entraIsBusy(status, headers["retry-after"]);
      return { status, headers: headers as Record<string, string>, body: JSON.parse(text) };
    };
  return { sendGetRequestAsync: sender("GET"), sendPostRequestAsync: sender("POST") };
}

/** The sign-in has expired or was revoked. A permission that the application lacks is not mended by signing in again. */
function needsNewSignIn(error: unknown): boolean {
  const { name, errorCode } = error as { name?: string; errorCode?: string };
  const isRefused = name === "InteractionRequiredAuthError" || errorCode === "invalid_grant";
  return isRefused && !messageOf(error).includes("AADSTS65001");
}

export function personCredential(
  { tenantId, clientId }: { tenantId: string; clientId: string },
  authorityHost: string,
  transport: Transport,
  log: Log,
): TokenCredential {
  const authority = `${authorityHost}/${tenantId}`;
  const path = signInFile(authority, clientId);
  const client = new PublicClientApplication({
    // Without a known authority, the library would ask Microsoft's public host about it.
    auth: { clientId, authority, knownAuthorities: [new URL(authority).host] },
    cache: { cachePlugin: keptIn(path, log) },
    system: { networkClient: through(transport) },
  });
  const renewed = new Set<string>();

  async function remembered(scopes: string[]): Promise<AuthenticationResult | undefined> {
    const [account] = await client.getAllAccounts();
    try {
      // An earlier command's access token may have been revoked since.
      return account && (await client.acquireTokenSilent({ account, scopes, forceRefresh: !renewed.has(`${scopes}`) }));
    } catch (error) {
      if (!account || !needsNewSignIn(error)) throw error;
      await client.getTokenCache().removeAccount(account);
      return undefined;
    }
  }

  function ask(scopes: string[]): Promise<AuthenticationResult | null> {
    return client.acquireTokenByDeviceCode({
      scopes,
      deviceCodeCallback({ message, userCode }) {
        if (message) log.warn({ userCode }, `${message} To sign out later, delete ${path}`);
      },
    });
  }

  return {
    async getToken(scope) {
      const scopes = [scope].flat();
      const result = (await remembered(scopes)) ?? (await ask(scopes));
      renewed.add(`${scopes}`);
      return result && { token: result.accessToken, expiresOnTimestamp: result.expiresOn?.getTime() ?? 0 };
    },
  };
}
