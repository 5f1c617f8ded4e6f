/** The HTTP server that takes events. */
import type { AddressInfo } from "node:net";
import cors from "@fastify/cors";
import Fastify from "fastify";
import { FabdestError, hasCode, messageOf } from "../../../../core/errors.js";
import { MAX_BODY_BYTES } from "../../../../core/events/envelope.js";
import { type Log, silentLog } from "../../../../core/log.js";
import { readSecret } from "../../../../core/manifest/fields.js";
import type { EventStream } from "../stream.js";
import { Refusal, type Sender, TOO_LARGE } from "./accept.js";
import { addRoutes } from "./routes.js";

export interface CollectorOptions {
  /** Default `127.0.0.1`. */
  host?: string | undefined;
  /** Default 8080. With 0, any free port. */
  port?: number | undefined;
  /** Whose `X-Forwarded-For` is believed: addresses or CIDR ranges, or the number of proxies in front. Default none. */
  trustedProxies?: string[] | number | undefined;
  log?: Log | undefined;
}

export interface Collector {
  /** Such as `http://127.0.0.1:8080`. */
  url: string;
  port: number;
  /** Takes effect with the next request. If it throws, the earlier streams stay. */
  setStreams(streams: EventStream[]): void;
  /** Answers the requests that have begun, and stops. The streams stay open. */
  close(): Promise<void>;
}

const REQUEST_TIMEOUT_MS = 60_000;
const CLOSE_GRACE_MS = 10_000;
const LOG_PAUSE_MS = 10_000;

function sendersOf(streams: EventStream[]): Map<unknown, Sender> {
  const senders = new Map<unknown, Sender>();
  for (const stream of streams) {
    for (const [source, { writeKey }] of Object.entries(stream.settings.sources)) {
      const key = readSecret(writeKey, process.env);
      const other = senders.get(key);
      if (other) {
        const problem = `The sources ${other.stream.name}.${other.source} and ${stream.name}.${source} share a write key.`;
        throw new FabdestError("SETTINGS_INVALID", problem, "Give each source a key of its own.");
      }
      senders.set(key, { stream, source });
    }
  }
  return senders;
}

export async function listen(streams: EventStream[], options: CollectorOptions): Promise<Collector> {
  const { host = "127.0.0.1", port = 8080, trustedProxies = [], log = silentLog } = options;
  let senders = sendersOf(streams);
  const senderOf = (writeKey: unknown): Sender => {
    const sender = senders.get(writeKey);
    if (!sender) throw new Refusal(401, writeKey ? "The write key is unknown." : "The write key is missing.");
    if (!sender.stream.settings.sources[sender.source]?.enabled) throw new Refusal(404, "The source is disabled.");
    return sender;
  };

  let loggedMs = 0;
  /** SDKs try again after 429 and 5xx, and drop their events after any other refusal. */
  const refusalFor = (error: unknown): Refusal => {
    const { statusCode } = error as Partial<Refusal>;
    if (statusCode && statusCode < 500)
      return new Refusal(statusCode, statusCode === 413 && !(error instanceof Refusal) ? TOO_LARGE : messageOf(error));
    if (Date.now() - loggedMs > LOG_PAUSE_MS) {
      loggedMs = Date.now();
      log.error({ code: (error as FabdestError).code }, `Events are being refused. ${messageOf(error)}`);
    }
    if (hasCode(error, "LIMIT_EXCEEDED")) return new Refusal(413, error.message);
    return new Refusal(hasCode(error, "QUEUE_FULL") ? 429 : 503, "The events cannot be stored now. Send them again.");
  };

  const app = Fastify({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    trustProxy:
      typeof trustedProxies === "number"
        ? (_, hop) => hop < trustedProxies
        : trustedProxies.length > 0 && trustedProxies,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true },
  });
  await app.register(cors, { origin: true, credentials: true, maxAge: 900, exposedHeaders: ["Retry-After"] });
  // SDKs label their JSON as text, as a form, or not at all.
  app.addHook("onRequest", (request, _, done) => {
    request.raw.headers["content-type"] = "application/octet-stream";
    done();
  });
  app.addContentTypeParser("application/octet-stream", { parseAs: "buffer" }, (_, body, done) => done(null, body));
  app.setErrorHandler((error, _, reply) => {
    const { statusCode, message } = refusalFor(error);
    if (statusCode === 429 || statusCode === 503) reply.header("retry-after", 5);
    return reply
      .code(statusCode)
      .type("text/plain; charset=utf-8")
      .header("x-content-type-options", "nosniff")
      .send(message);
  });
  addRoutes(app, senderOf, (error) => refusalFor(error).statusCode);

  const url = await app.listen({ host, port }).catch((error: unknown) => {
    const problem = `The collector cannot listen on ${host}:${port}: ${messageOf(error)}.`;
    throw new FabdestError("PORT_UNAVAILABLE", problem, "Choose another port or address.", { cause: error });
  });
  return {
    url,
    port: (app.server.address() as AddressInfo).port,
    setStreams(changed) {
      senders = sendersOf(changed);
    },
    async close() {
      // A kept connection becomes idle only after its last answer, and a slow sender must not hold up a shutdown.
      const sweep = setInterval(() => app.server.closeIdleConnections(), 50);
      const cutOff = setTimeout(() => app.server.closeAllConnections(), CLOSE_GRACE_MS);
      await app.close().finally(() => {
        clearInterval(sweep);
        clearTimeout(cutOff);
      });
    },
  };
}
