/** Requests to one OData service of an SAP system. The credentials go to its configured host and to no other. */
import { createHash } from "node:crypto";
import { Agent, fetch } from "undici";
import { FabdestError, messageOf, printable } from "../../../core/errors.js";
import type { OdpSource } from "../../../core/manifest/odp.js";
import { isTransientStatus, type RetryContext, retry, retryAfterMs } from "../../../fabric/retry.js";
import { keeper, withPlace } from "../../shared-state.js";

export class SapRefusal extends FabdestError {
  constructor(
    what: string,
    readonly status: number,
    readonly answer: string,
    retryAfter: unknown,
  ) {
    const remedy =
      status < 400
        ? "Redirects are not followed, so that the password stays with this host. Give the service's final URL."
        : "Check the service's URL and the user's rights; SAP's transaction /IWFND/ERROR_LOG has the details.";
    const details = { transient: isTransientStatus(status), retryAfterMs: retryAfterMs(retryAfter) };
    super("SOURCE_UNREADABLE", `SAP answered ${what} with ${status}${answer && `: ${answer}`}.`, remedy, details);
  }
}

/** SAP's own message, from JSON or XML. A logon page or a proxy's HTML has none. */
function messageIn(body: string): string {
  const message = /"value"\s*:\s*"((?:[^"\\]|\\.)*)"|<message[^>]*>([^<]*)</.exec(body.slice(0, 4000));
  return printable(message?.[1] ?? message?.[2] ?? "")
    .replace(/\.$/, "")
    .slice(0, 300);
}

export class OdpClient {
  /** Names the user and the password on this system, for all mirrors of the process. */
  private readonly logon: string;
  private isLoggedOn = false;
  private readonly root: URL;
  private readonly agent: Agent;
  /** Without its session cookie, each request would open a new session in SAP. */
  private readonly cookies = new Map<string, string>();

  constructor(
    private readonly settings: OdpSource,
    private readonly password: string,
    private readonly retryContext: RetryContext,
  ) {
    this.root = new URL(settings.url.replace(/\/*$/, "/"));
    const digest = createHash("sha256").update(password).digest("hex");
    this.logon = `sap logon ${this.root.origin} ${settings.client} ${settings.user.toUpperCase()} ${digest}`;
    const timeoutMs = Math.ceil(settings.timeoutSeconds * 1000);
    this.agent = new Agent({
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
      connect: { ca: settings.caCertificate },
    });
  }

  /** The system's three letters, if its session cookie has shown them. They outlast a change of its host name. */
  get systemId(): string | undefined {
    return /^SAP_SESSIONID_(\w{3})_/m.exec([...this.cookies.keys()].join("\n"))?.[1];
  }

  /** What follows the service's root in a link. Behind a proxy a link names an inner host, which is left out. */
  relative(link: string): string {
    const { pathname, search } = new URL(link, this.root);
    const parts = pathname.split("/");
    const service = this.root.pathname.split("/").at(-2)?.toLowerCase();
    const at = parts.findLastIndex((part) => part.toLowerCase() === service);
    return parts.slice(at < 0 ? -1 : at + 1).join("/") + search;
  }

  /** `link` is relative to the service's root. Its own query stays as it is. */
  get<T>(link: string, read: (body: string) => T, prefer?: string): Promise<T> {
    const url = new URL(this.root.href + link);
    const isMetadata = link === "$metadata";
    const wanted = { "sap-client": this.settings.client, $format: isMetadata ? undefined : "json" };
    const added = Object.entries(wanted).filter(([name, value]) => value && !url.searchParams.has(name));
    url.search = [url.search.slice(1), ...added.map((pair) => pair.join("="))].filter(Boolean).join("&");
    const headers = {
      authorization: `Basic ${Buffer.from(`${this.settings.user}:${this.password}`).toString("base64")}`,
      accept: isMetadata ? "application/xml" : "application/json",
      ...(prefer && { prefer }),
    };
    const send = (): Promise<string> =>
      withPlace(`sap requests ${url.origin}`, this.settings.maxRequests, () =>
        this.send(url, headers, link.split("?")[0] ?? ""),
      );
    // Logons go one at a time, so that a stale password is tried once: a few failures would lock the user.
    return retry(this.retryContext, async () =>
      read(await (this.isLoggedOn ? send() : withPlace(this.logon, 1, send))),
    );
  }

  private async send(url: URL, headers: Record<string, string>, what: string): Promise<string> {
    const { signal } = this.retryContext;
    if (await keeper.recall(this.logon)) throw loginRefused(this.settings);
    const cookie = [...this.cookies.values()].join("; ");
    const request = { headers: { ...headers, ...(cookie && { cookie }) }, signal, dispatcher: this.agent };
    const failed = (error: unknown): never => {
      signal?.throwIfAborted();
      const reason = messageOf((error as Error).cause ?? error);
      const untrusted = /certificate|altnames/i.test(reason);
      const remedy = untrusted
        ? "Set the source's caCertificate."
        : "Check the URL, and that this machine can reach it.";
      throw new FabdestError("UNREACHABLE", `No answer from ${url.host}: ${reason}.`, remedy, {
        transient: !untrusted,
      });
    };
    const reply = await fetch(url, { ...request, redirect: "manual" }).catch(failed);
    if (reply.status === 401) {
      await keeper.remember(this.logon, "refused");
      throw loginRefused(this.settings);
    }
    this.isLoggedOn ||= reply.ok;
    for (const line of reply.headers.getSetCookie())
      this.cookies.set(line.split("=")[0] ?? "", line.split(";")[0] ?? "");
    const body = await reply.text().catch(failed);
    if (!reply.ok) throw new SapRefusal(what, reply.status, messageIn(body), reply.headers.get("retry-after"));
    return body;
  }

  close(): Promise<void> {
    return this.agent.destroy();
  }
}

function loginRefused({ user, client }: OdpSource): FabdestError {
  const problem = `SAP refused the password of ${user}${client ? ` in client ${client}` : ""}.`;
  const remedy = "It is not tried again, as SAP would lock the user. Correct it, or unlock the user and restart.";
  return new FabdestError("SAP_LOGIN_FAILED", problem, remedy);
}
