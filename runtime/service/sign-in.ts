/** The service's one sign-in. Every job takes its tokens from here, so a new secret reaches even a run that is under way. */
import type { Log } from "../../core/log.js";
import type { Manifest } from "../../core/manifest/index.js";
import { FabricClient } from "../../fabric/client.js";
import type { Audience, TokenSource } from "../../fabric/tokens.js";

export class SignIn implements TokenSource {
  private current: { client: FabricClient; fingerprint: string } | undefined;

  constructor(private readonly log: Log) {}

  async use({ identity, endpoints, retry }: Manifest): Promise<void> {
    const [before, fingerprint] = [this.current, JSON.stringify([identity, endpoints])];
    if (before?.fingerprint === fingerprint) return;
    this.current = { client: new FabricClient({ identity, endpoints, retry, log: this.log }), fingerprint };
    await before?.client.close();
  }

  get(audience: Audience): ReturnType<TokenSource["get"]> {
    if (!this.current) throw new Error("A token was asked for before the outputs were read.");
    return this.current.client.tokens.get(audience);
  }

  forget(): void {
    this.current?.client.tokens.forget();
  }

  async close(): Promise<void> {
    await this.current?.client.close();
  }
}
