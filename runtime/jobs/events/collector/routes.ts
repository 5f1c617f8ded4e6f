/** The paths that RudderStack's and Segment's SDKs call. */
import { createRequire } from "node:module";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { SDK_TYPES } from "../../../../core/events/message.js";
import { sourceOf } from "../settings.js";
import { accept, type Checked, check, type Sender, writeKeyIn } from "./accept.js";
import { readBody } from "./body.js";
import { Budget, Reservation } from "./budget.js";
import { Refusal } from "./refusals.js";

const PIXEL = Buffer.from("R0lGODlhAQABAIAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");
const MAX_PIXEL_DEPTH = 64;

const queryOf = ({ url }: FastifyRequest): URLSearchParams => new URLSearchParams(url.replace(/^[^?]*/, ""));
const queryKey = (request: FastifyRequest): string | undefined => queryOf(request).get("writeKey") ?? undefined;
const addressOf = ({ ip }: FastifyRequest): string => ip?.replace(/^::ffff:/, "");

function basicKey({ headers }: FastifyRequest): string | undefined {
  const encoded = /^basic +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  return encoded && Buffer.from(encoded, "base64").toString().split(":")[0];
}

interface Fields {
  [key: string]: Fields | string | string[] | undefined;
}

const isObject = (value: Fields[string]): value is Fields => typeof value === "object" && !Array.isArray(value);

/** `properties.plan=x` gives `{"properties":{"plan":"x"}}`. */
function pixelBody(query: URLSearchParams): Buffer {
  const event: Fields = Object.create(null);
  for (const [name, value] of query) {
    if (name === "writeKey") continue;
    const keys = name.split(".");
    const last = keys.splice(Math.min(keys.length - 1, MAX_PIXEL_DEPTH)).join(".");
    let object = event;
    for (const key of keys) {
      object[key] ??= Object.create(null);
      const inner = object[key];
      if (!isObject(inner)) throw new Refusal("invalid body", "A parameter is both a value and an object.");
      object = inner;
    }
    const earlier = object[last];
    if (isObject(earlier)) throw new Refusal("invalid body", "A parameter is both a value and an object.");
    object[last] = earlier === undefined ? value : [earlier, value].flat();
  }
  return Buffer.from(JSON.stringify(event));
}

export interface Gate {
  /** Throws a refusal unless the key belongs to a source that is enabled. */
  senderOf(request: FastifyRequest, writeKey: unknown): Sender;
  /** Counts and logs the refusal, and sets the reply's status. Gives the reply's text. */
  refuse(error: unknown, reply: FastifyReply): string;
}

export function addRoutes(app: FastifyInstance, { senderOf, refuse }: Gate): void {
  const budget = new Budget();
  const post = (url: string, path: string, keyOf: typeof basicKey, keyMayBeInBody = false): void => {
    app.post(url, async (request) => {
      const key = keyOf(request);
      const known = key === undefined && keyMayBeInBody ? undefined : senderOf(request, key);
      const [reservation, ip] = [new Reservation(budget, known !== undefined), addressOf(request)];
      try {
        const judge = (body: Buffer): Checked => check(known ?? senderOf(request, writeKeyIn(body)), path, body, ip);
        await accept(await readBody(request.raw, reservation, judge));
      } finally {
        reservation.release();
      }
      return "ok";
    });
  };
  for (const path of [...SDK_TYPES, "batch"]) {
    post(`/v1/${path}`, path, basicKey);
    // Segment's browser SDK uses one letter, and may send its key in the body alone.
    for (const url of [`/${path[0]}`, `/v1/${path[0]}`]) post(url, path, basicKey, true);
  }
  post("/beacon/v1/batch", "batch", queryKey);

  for (const path of ["track", "page"]) {
    app.get(`/pixel/v1/${path}`, { exposeHeadRoute: false }, async (request, reply) => {
      const reservation = new Reservation(budget, true);
      try {
        const [sender, body] = [senderOf(request, queryKey(request)), pixelBody(queryOf(request))];
        reservation.hold(body.length);
        await accept(check(sender, path, body, addressOf(request)));
      } catch (error) {
        refuse(error, reply);
      } finally {
        reservation.release();
      }
      return reply.type("image/gif").header("cache-control", "no-store").send(PIXEL);
    });
  }

  // An empty `config` keeps the SDK's error reporting off.
  app.get("/sourceConfig", (request) => {
    const { stream, source } = senderOf(request, queryKey(request) ?? basicKey(request));
    const { id, name } = sourceOf(stream.settings, source);
    return { source: { id, name, enabled: true, config: {}, destinations: [] } };
  });
  app.get<{ Params: { key: string } }>("/v1/projects/:key/settings", (request) => {
    const { params, host } = request;
    senderOf(request, params.key);
    return { integrations: { "Segment.io": { apiKey: params.key, apiHost: `${host}/v1` } }, remotePlugins: [] };
  });

  const { version } = createRequire(import.meta.url)("fabric-destination/package.json") as { version: string };
  for (const url of ["/", "/health", "/ready"]) app.get(url, () => ({ server: "UP", acceptingEvents: "TRUE" }));
  app.get("/version", () => ({ Version: version }));
}
