/** The HTTP server that takes events. */
import type { AddressInfo } from "node:net";
import cors from "@fastify/cors";
import Fastify, { type FastifyRequest } from "fastify";
import { FabdestError, messageOf } from "../../../../core/errors.js";
import { type Log, silentLog } from "../../../../core/log.js";
import { readSecret } from "../../../../core/manifest/fields.js";
import type { EventStream } from "../stream.js";
import type { Sender } from "./accept.js";
import { Abandoned } from "./body.js";
import { Refusal, RefusalLog, type RefusalReason, refusalFor } from "./refusals.js";
import { addRoutes, type Gate } from "./routes.js";

export interface CollectorOptions {
  /** Default `127.0.0.1`. */
  host?: string | undefined;
  /** Default 8080. With 0, any free port. */
  port?: number | undefined;
  /** Whose `X-Forwarded-For` is believed: addresses or CIDR ranges, or the number of proxies in front. Default none. */
  trustedProxies?: string[] | number | undefined;
  log?: Log | undefined;
  onRefusal?: ((request: RefusedRequest) => void) | undefined;
}

export interface RefusedRequest {
  /** The stream, where the write key named one. */
  job: string | undefined;
  status: number;
  reason: RefusalReason;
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
const MAX_SENDER_CHARS = 100;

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
  const refusals = new RefusalLog(log);
  const streamNames = new WeakMap<FastifyRequest, string>();
  const gate: Gate = {
    senderOf(request, writeKey) {
      if (!writeKey) throw new Refusal("missing write key", "The write key is missing.");
      const sender = senders.get(writeKey);
      if (!sender) throw new Refusal("unknown write key", "The write key is unknown.");
      const { stream, source } = sender;
      streamNames.set(request, stream.name);
      if (!stream.settings.sources[source]?.enabled) throw new Refusal("disabled source", "The source is disabled.");
      return sender;
    },
    refuse(error, reply) {
      const refusal = refusalFor(error);
      const { status, reason, message } = refusal;
      if (!(error instanceof Abandoned)) {
        const job = streamNames.get(reply.request);
        const { origin, "user-agent": agent } = reply.request.headers;
        refusals.add({ refusal, job, sender: (origin ?? agent)?.slice(0, MAX_SENDER_CHARS) });
        options.onRefusal?.({ job, status, reason });
      }
      if (status === 429 || status === 503) reply.header("retry-after", 5);
      reply.code(status);
      return message;
    },
  };

  const app = Fastify({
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
  // The routes read the body themselves, once they have seen the key.
  app.addContentTypeParser("application/octet-stream", (_request, _body, done) => done(null));
  app.setErrorHandler((error, _, reply) =>
    reply.type("text/plain; charset=utf-8").header("x-content-type-options", "nosniff").send(gate.refuse(error, reply)),
  );
  addRoutes(app, gate);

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
        refusals.close();
      });
    },
  };
}
