import type { AccessToken, TokenCredential } from "@azure/identity";
import { type FabdestError, messageOf } from "../core/errors.js";
import type { Log } from "../core/log.js";
import type { Endpoints, Identity } from "../core/manifest/connection.js";
import { createCredential } from "./credentials.js";
import type { Transport } from "./http.js";
import { signInError } from "./sign-in-errors.js";

const SCOPES = {
  fabric: "https://api.fabric.microsoft.com/.default",
  graph: "https://graph.microsoft.com/.default",
  oneLake: "https://storage.azure.com/.default",
  sql: "https://database.windows.net/.default",
};
export type Audience = keyof typeof SCOPES;

const NEW_IDENTITY_MS = 15 * 60_000;
const SIGN_IN_TIMEOUT_MS = 60_000;

export type TokenSource = Pick<Tokens, "get" | "forget">;

/** Access tokens for one identity. The library caches and renews them; callers retry. */
export class Tokens {
  private credential: Promise<TokenCredential> | undefined;
  private source: TokenSource | undefined;
  private lastBusyAnswer: FabdestError | undefined;
  private readonly pending = new Map<Audience, Promise<AccessToken>>();

  constructor(
    private readonly identity: Identity,
    private readonly endpoints: Endpoints,
    private readonly transport: Transport,
    private readonly log: Log,
  ) {}

  /** Whether Entra and Fabric may not have caught up with this identity and its roles yet. */
  get identityIsNew(): boolean {
    const issuedAt = this.identity.method === "secret" ? this.identity.issuedAt : undefined;
    return issuedAt !== undefined && Date.now() - Date.parse(issuedAt) < NEW_IDENTITY_MS;
  }

  /** Leaves signing in to another, so that several clients share one sign-in. */
  takeFrom(source: TokenSource): void {
    this.source = source;
  }

  /** Drops the cached tokens after a service refused one. A person is not asked to sign in again. */
  forget(): void {
    this.source?.forget();
    if (this.identity.method !== "deviceCode") this.credential = undefined;
  }

  get(audience: Audience): Promise<AccessToken> {
    if (this.source) return this.source.get(audience);
    const request = this.pending.get(audience) ?? this.request(audience).finally(() => this.pending.delete(audience));
    this.pending.set(audience, request);
    return request;
  }

  private async request(audience: Audience): Promise<AccessToken> {
    // One prompt serves every audience, so the others wait for it.
    const interactive = this.identity.method === "deviceCode";
    if (interactive) await Promise.allSettled([...this.pending.values()]);
    const busyBefore = this.lastBusyAnswer;
    try {
      this.credential ??= createCredential(this.identity, this.endpoints, this.transport, this.log, (answer) => {
        this.lastBusyAnswer = answer;
      });
      const abortSignal = interactive ? undefined : AbortSignal.timeout(SIGN_IN_TIMEOUT_MS);
      const token = await (await this.credential).getToken(SCOPES[audience], { abortSignal });
      if (!token) throw new Error("Entra sent no token");
      return token;
    } catch (error) {
      if (this.lastBusyAnswer !== busyBefore) throw this.lastBusyAnswer;
      throw signInError(await this.underlyingCause(error), this.identityIsNew);
    }
  }

  /** The library reports an unknown tenant, a bad certificate and a dead network alike, so ask Entra directly. */
  private async underlyingCause(error: unknown): Promise<unknown> {
    if (!messageOf(error).includes("endpoints_resolution_error") || !("tenantId" in this.identity)) return error;
    const tenant = encodeURIComponent(this.identity.tenantId ?? "");
    const url = `${this.endpoints.authority}/${tenant}/v2.0/.well-known/openid-configuration`;
    return this.transport.send("GET", url, {}).then(
      ({ text }) => (text.includes("AADSTS") ? new Error(text) : error),
      (failure: unknown) => failure,
    );
  }
}
