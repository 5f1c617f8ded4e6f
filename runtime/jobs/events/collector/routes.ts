/** The paths that RudderStack's and Segment's SDKs call. */
import { createRequire } from "node:module";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { SDK_TYPES } from "../../../../core/events/envelope.js";
import { isObject, type JsonObject } from "../../../../core/events/values.js";
import { sourceOf } from "../settings.js";
import { accept, type Body, Refusal, readBody, type Sender } from "./accept.js";

const PIXEL = Buffer.from("R0lGODlhAQABAIAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");
const MAX_PIXEL_DEPTH = 64;

const queryOf = ({ url }: FastifyRequest): URLSearchParams => new URLSearchParams(url.replace(/^[^?]*/, ""));
const queryKey = (request: FastifyRequest): string | undefined => queryOf(request).get("writeKey") ?? undefined;
const addressOf = ({ ip }: FastifyRequest): string => ip?.replace(/^::ffff:/, "");

function basicKey({ headers }: FastifyRequest): string | undefined {
  const encoded = /^basic +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  return encoded && Buffer.from(encoded, "base64").toString().split(":")[0];
}

function bodyOf({ body, headers }: FastifyRequest): Body {
  return readBody((body as Buffer | undefined) ?? Buffer.alloc(0), headers["content-encoding"]);
}

/** `properties.plan=x` gives `{"properties":{"plan":"x"}}`. */
function pixelBody(query: URLSearchParams): Body {
  const event: JsonObject = Object.create(null);
  for (const [name, value] of query) {
    if (name === "writeKey") continue;
    const keys = name.split(".");
    const last = keys.splice(Math.min(keys.length - 1, MAX_PIXEL_DEPTH)).join(".");
    let object = event;
    for (const key of keys) {
      object[key] ??= Object.create(null);
      if (!isObject(object[key])) throw new Refusal(400, "A parameter is both a value and an object.");
      object = object[key];
    }
    if (isObject(object[last])) throw new Refusal(400, "A parameter is both a value and an object.");
    object[last] = last in object ? [object[last], value].flat() : value;
  }
  return readBody(Buffer.from(JSON.stringify(event)));
}

export function addRoutes(
  app: FastifyInstance,
  senderOf: (writeKey: unknown) => Sender,
  statusOf: (error: unknown) => number,
): void {
  const post = (url: string, path: string, keyOf: (request: FastifyRequest) => unknown): void => {
    app.post(url, async (request) => {
      await accept(senderOf(keyOf(request)), path, bodyOf(request), addressOf(request));
      return "ok";
    });
  };
  for (const path of [...SDK_TYPES, "batch"]) {
    post(`/v1/${path}`, path, basicKey);
    // Segment's browser SDK uses one letter, and may send its key in the body alone.
    for (const url of [`/${path[0]}`, `/v1/${path[0]}`]) {
      post(url, path, (request) => basicKey(request) ?? bodyOf(request).json.writeKey);
    }
  }
  post("/beacon/v1/batch", "batch", queryKey);

  for (const path of ["track", "page"]) {
    app.get(`/pixel/v1/${path}`, { exposeHeadRoute: false }, async (request, reply) => {
      try {
        await accept(senderOf(queryKey(request)), path, pixelBody(queryOf(request)), addressOf(request));
      } catch (error) {
        reply.code(statusOf(error));
      }
      return reply.type("image/gif").header("cache-control", "no-store").send(PIXEL);
    });
  }

  // An empty `config` keeps the SDK's error reporting off.
  app.get("/sourceConfig", (request) => {
    const { stream, source } = senderOf(queryKey(request) ?? basicKey(request));
    const { id, name } = sourceOf(stream.settings, source);
    return { source: { id, name, enabled: true, config: {}, destinations: [] } };
  });
  app.get<{ Params: { key: string } }>("/v1/projects/:key/settings", ({ params, host }) => {
    senderOf(params.key);
    return { integrations: { "Segment.io": { apiKey: params.key, apiHost: `${host}/v1` } }, remotePlugins: [] };
  });

  const { version } = createRequire(import.meta.url)("fabric-destination/package.json") as { version: string };
  for (const url of ["/", "/health", "/ready"]) app.get(url, () => ({ server: "UP", acceptingEvents: "TRUE" }));
  app.get("/version", () => ({ Version: version }));
}
