import { readFile } from "node:fs/promises";
import type { AccessToken, TokenCredential, TokenCredentialOptions } from "@azure/identity";
import type { FabdestError } from "../core/errors.js";
import type { Log } from "../core/log.js";
import type { Endpoints, Identity } from "../core/manifest/connection.js";
import { readSecret } from "../core/manifest/fields.js";
import { sdkRoute, type Transport } from "./http.js";
import { isTransientStatus } from "./retry.js";
import { entraIsBusy } from "./sign-in-errors.js";

/** Gets Entra's answer where that was "not now". The library then fails with an error that does not say so. */
type OnBusy = (error: FabdestError) => void;

/** Keeps such an answer from the library, which would repeat it for a minute without asking Entra again. */
function busyAnswers(onBusy: OnBusy): NonNullable<TokenCredentialOptions["additionalPolicies"]>[number] {
  return {
    position: "perRetry",
    policy: {
      name: "busyAnswers",
      async sendRequest(request, next) {
        const reply = await next(request);
        const { status, headers } = reply;
        if (!isTransientStatus(status)) return reply;
        const error = entraIsBusy(status, headers.get("retry-after"));
        onBusy(error);
        throw error;
      },
    },
  };
}

/** Each method is named outright: a chain that probes for one could sign in as someone else. */
export async function createCredential(
  identity: Identity,
  endpoints: Endpoints,
  transport: Transport,
  log: Log,
  onBusy: OnBusy,
): Promise<TokenCredential> {
  const azure = await import("@azure/identity");
  const options = {
    authorityHost: endpoints.authority,
    // Discovery would ask Microsoft's public host about any other authority.
    disableInstanceDiscovery: true,
    retryOptions: { maxRetries: 0 },
    additionalPolicies: [busyAnswers(onBusy)],
    ...sdkRoute(endpoints.authority, endpoints.caCertificate),
  };
  switch (identity.method) {
    case "secret": {
      const secret = readSecret(identity.clientSecret, process.env);
      return new azure.ClientSecretCredential(identity.tenantId, identity.clientId, secret, options);
    }
    case "certificate":
      return new azure.ClientCertificateCredential(
        identity.tenantId,
        identity.clientId,
        identity.certificateFile,
        options,
      );
    case "federated": {
      const { token, tokenFile = { env: "AZURE_FEDERATED_TOKEN_FILE" } } = identity;
      // The platform renews the file, so it is read for each sign-in.
      const assertion = async (): Promise<string> =>
        token ? readSecret(token, process.env) : (await readFile(readSecret(tokenFile, process.env), "utf8")).trim();
      return new azure.ClientAssertionCredential(identity.tenantId, identity.clientId, assertion, options);
    }
    case "github":
      return new azure.ClientAssertionCredential(
        identity.tenantId,
        identity.clientId,
        () => githubToken(transport),
        options,
      );
    case "managed":
      return new azure.ManagedIdentityCredential({ clientId: identity.clientId });
    case "deviceCode":
      return (await import("./person.js")).personCredential(identity, endpoints.authority, transport, log);
    case "azureCli":
      return remembering(new azure.AzureCliCredential({ tenantId: identity.tenantId }));
  }
}

/** It lasts only minutes, so each sign-in asks for a new one. */
async function githubToken(transport: Transport): Promise<string> {
  const url = new URL(readSecret({ env: "ACTIONS_ID_TOKEN_REQUEST_URL" }, process.env));
  url.searchParams.set("audience", "api://AzureADTokenExchange");
  const authorization = `Bearer ${readSecret({ env: "ACTIONS_ID_TOKEN_REQUEST_TOKEN" }, process.env)}`;
  const reply = await transport.send("GET", url.href, { authorization });
  if (reply.status !== 200) throw new Error(`GitHub answered the request for an OIDC token with ${reply.status}`);
  return (JSON.parse(reply.text) as { value: string }).value;
}

const RENEWAL_MARGIN_MS = 5 * 60_000;

/** This credential alone keeps no tokens, and would start `az` for every request. */
function remembering(credential: TokenCredential): TokenCredential {
  const tokens = new Map<string, AccessToken | null>();
  return {
    async getToken(scope, options) {
      const expiresMs = tokens.get(`${scope}`)?.expiresOnTimestamp ?? 0;
      if (expiresMs - Date.now() < RENEWAL_MARGIN_MS) tokens.set(`${scope}`, await credential.getToken(scope, options));
      return tokens.get(`${scope}`) ?? null;
    },
  };
}
