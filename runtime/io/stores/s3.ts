/** Amazon S3, and stores that speak its API. Keys come from the settings or the environment, and from nowhere else. */
import { AwsV4Signer } from "aws4fetch";
import { SaxesParser } from "saxes";
import { type Dispatcher, EnvHttpProxyAgent, request } from "undici";
import { FabdestError } from "../../../core/errors.js";
import { readSecret } from "../../../core/manifest/fields.js";
import type { StoreSettings } from "../../../core/manifest/stores.js";
import { unreachable } from "../../../fabric/failures.js";
import type { Access, Entry } from "../origin.js";
import { prefixOf, readPart, retrying, type Store, storeRefusal, versionOf } from "./store.js";

const ACCESS_REMEDY =
  "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (store.accessKeyId, store.secretAccessKey), which need " +
  "s3:GetObject and s3:ListBucket.";

const dispatcher = new EnvHttpProxyAgent();

interface Keys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string | undefined;
}

/** Without any, only a public bucket can be read. */
function keysOf(settings: StoreSettings): Keys | undefined {
  const { env } = process;
  const isDeclared = settings.accessKeyId !== undefined || settings.secretAccessKey !== undefined;
  if (!isDeclared && !env.AWS_ACCESS_KEY_ID) return undefined;
  return {
    accessKeyId: readSecret(settings.accessKeyId ?? { env: "AWS_ACCESS_KEY_ID" }, env),
    secretAccessKey: readSecret(settings.secretAccessKey ?? { env: "AWS_SECRET_ACCESS_KEY" }, env),
    sessionToken: isDeclared ? undefined : env.AWS_SESSION_TOKEN,
  };
}

function bucketUrl(bucket: string, region: string, endpoint: string | undefined): string {
  if (endpoint) return `${endpoint.replace(/\/+$/, "")}/${encodeURIComponent(bucket)}`;
  // Amazon's certificate does not cover a host name with more dots.
  return /^[a-z0-9-]+$/.test(bucket)
    ? `https://${bucket}.s3.${region}.amazonaws.com`
    : `https://s3.${region}.amazonaws.com/${encodeURIComponent(bucket)}`;
}

function parseListing(xml: string, prefix: string): { entries: Entry[]; next: string | undefined } {
  const entries: Entry[] = [];
  const texts = new Map<string, string>();
  const textOf = (tag: string): string => texts.get(tag) ?? "";
  let text = "";
  const parser = new SaxesParser();
  parser.on("opentag", () => {
    text = "";
  });
  parser.on("text", (more) => {
    text += more;
  });
  parser.on("closetag", ({ name }) => {
    texts.set(name, text);
    if (name === "CommonPrefixes") entries.push({ name: textOf("Prefix").slice(prefix.length, -1), file: undefined });
    if (name !== "Contents") return;
    const modifiedMs = Date.parse(textOf("LastModified"));
    const file = { version: versionOf(textOf("ETag")), size: Number(textOf("Size")), modifiedMs };
    entries.push({ name: textOf("Key").slice(prefix.length), file });
  });
  parser.write(xml).close();
  if (!texts.has("ListBucketResult")) throw new Error("the reply is no listing");
  return { entries, next: textOf("IsTruncated") === "true" ? textOf("NextContinuationToken") : undefined };
}

export function s3Store(bucket: string, settings: StoreSettings, access: Access): Store {
  const { env } = process;
  const keys = keysOf(settings);
  const endpoint = settings.endpoint ?? (env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL);
  let region = settings.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1");

  async function send(
    method: "GET" | "HEAD",
    path: string,
    given: Record<string, string>,
  ): Promise<Dispatcher.ResponseData> {
    const url = `${bucketUrl(bucket, region, endpoint)}/${path}`;
    const signer = keys && new AwsV4Signer({ ...keys, method, url, headers: given, service: "s3", region });
    const headers = signer ? Object.fromEntries((await signer.sign()).headers) : given;
    return request(url, { method, headers, dispatcher });
  }

  /** Gives undefined where there is no such file, or no such version. */
  function call<T>(
    [method, path, headers = {}]: [method: "GET" | "HEAD", path: string, headers?: Record<string, string>],
    use: (reply: Dispatcher.ResponseData) => Promise<T>,
  ): Promise<T | undefined> {
    const attempt = async (): Promise<T | undefined> => {
      let reply = await send(method, path, headers);
      const named = String(reply.headers["x-amz-bucket-region"] ?? region);
      if (reply.statusCode >= 300 && named !== region && /^[a-z0-9-]+$/.test(named)) {
        await reply.body.dump();
        region = named;
        reply = await send(method, path, headers);
      }
      const { statusCode } = reply;
      if (statusCode < 300) return use(reply);
      const code = /<Code>(\w+)</.exec(await reply.body.text())?.[1] ?? "";
      if ([404, 412, 416].includes(statusCode) && code !== "NoSuchBucket") return undefined;
      throw storeRefusal(`The bucket ${bucket}`, statusCode, code, ACCESS_REMEDY);
    };
    return retrying(access, () =>
      attempt().catch((error: unknown) => {
        throw error instanceof FabdestError
          ? error
          : unreachable(new URL(bucketUrl(bucket, region, endpoint)).host, error);
      }),
    );
  }

  const pathOf = (key: string): string => key.split("/").map(encodeURIComponent).join("/");
  return {
    stat: (key) =>
      call(["HEAD", pathOf(key)], async ({ headers, body }) => {
        await body.dump();
        // Some stores keep folders, and answer for them as for an empty file.
        if (String(headers["content-type"]).endsWith("directory")) return undefined;
        const modifiedMs = Date.parse(String(headers["last-modified"]));
        return { version: versionOf(headers.etag), size: Number(headers["content-length"]), modifiedMs };
      }),
    async *list(key) {
      const prefix = prefixOf(key);
      const query = `?list-type=2&delimiter=%2F&prefix=${encodeURIComponent(prefix)}`;
      let next: string | undefined;
      do {
        const path: string = next ? `${query}&continuation-token=${encodeURIComponent(next)}` : query;
        const page = await call(["GET", path], async ({ body }) => parseListing(await body.text(), prefix));
        yield* page?.entries ?? [];
        next = page?.next;
      } while (next);
    },
    async read(key, version, target, position) {
      const asked = { "if-match": `"${version}"`, range: `bytes=${position}-${position + target.length - 1}` };
      const isRead = await call(["GET", pathOf(key), asked], async ({ statusCode, headers, body }) => {
        await readPart({ status: statusCode, contentRange: headers["content-range"], body }, target, position);
        return versionOf(headers.etag) === version;
      });
      return isRead === true;
    },
  };
}
