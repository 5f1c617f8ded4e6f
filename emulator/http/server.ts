import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import type { FaultEffect, LoggedRequest, Service } from "../api.js";
import type { Tenant } from "../tenant/tenant.js";
import type { Traffic } from "../traffic.js";
import type { Certificate } from "./certificate.js";
import { BadInput, Refusal } from "./refusal.js";

/** What every HTTP service is built on. */
export interface Host {
  tenant: Tenant;
  traffic: Traffic;
  tls: Certificate;
}

/** How one service differs from the others. */
export interface Dialect {
  service: Service;
  /** Its error codes by status, for bad input (400), unknown routes (404) and faults that name no code. */
  codes: Record<number, string>;
  render(refusal: Refusal): { headers?: Record<string, string>; body: object };
  rewriteUrl?(url: string): string;
}

/** An HTTPS server that logs its requests, suffers injected faults and renders errors in the service's form. */
export function createServer({ traffic, tls }: Host, dialect: Dialect): FastifyInstance {
  const codeFor = (status: number): string =>
    dialect.codes[status] ?? (STATUS_CODES[status] ?? "Error").replaceAll(" ", "");
  const refuse = (error: FastifyError | Error, _request: FastifyRequest, reply: FastifyReply): void => {
    const status = error instanceof BadInput ? 400 : ((error as FastifyError).statusCode ?? 500);
    const refusal = error instanceof Refusal ? error : new Refusal(status, codeFor(status), error.message);
    const { headers = {}, body } = dialect.render(refusal);
    reply.code(refusal.status).headers(headers).send(body);
  };

  const app = Fastify({
    https: tls,
    forceCloseConnections: true,
    exposeHeadRoutes: false,
    routerOptions: { maxParamLength: 2048 },
    rewriteUrl: ({ url = "/" }) => dialect.rewriteUrl?.(url) ?? url,
    frameworkErrors: refuse,
  });
  app.removeAllContentTypeParsers();
  app.setErrorHandler(refuse);
  app.setNotFoundHandler((request) => {
    throw new Refusal(404, codeFor(404), `The emulator does not know ${request.method} ${request.originalUrl}.`);
  });

  const intercepted = new WeakMap<FastifyRequest, { entry: LoggedRequest; effect: FaultEffect | undefined }>();
  app.addHook("onRequest", async (request, reply) => {
    const source = request.headers["x-ms-rename-source"];
    const text = `${request.method} ${request.originalUrl}${source ? ` FROM ${source}` : ""}`;
    const { entry, effect } = traffic.intercept(dialect.service, text);
    intercepted.set(request, { entry, effect });
    if (effect?.kind === "delay" && !effect.afterWork) await pause(effect.ms);
    if (effect?.kind === "ignoreHeader") delete request.raw.headers[effect.name.toLowerCase()];
    if (effect?.kind === "drop") reply.hijack().raw.destroy();
    if (effect?.kind === "status") {
      if (effect.retryAfterSeconds !== undefined) reply.header("retry-after", effect.retryAfterSeconds);
      throw new Refusal(effect.status, effect.code ?? codeFor(effect.status), effect.message ?? "An injected fault.");
    }
  });
  app.addHook("onSend", async (request, reply, payload) => {
    const { entry, effect } = intercepted.get(request) ?? {};
    if (entry) entry.status = reply.statusCode;
    if (entry?.service === "fabric") {
      entry.requestBody = request.body;
      if (typeof payload === "string") entry.replyBody = JSON.parse(payload);
    }
    if (effect?.kind === "delay" && effect.afterWork) await pause(effect.ms);
    if (effect?.kind === "loseReply") request.socket.destroy();
  });
  return app;
}

/** A delay still pending must not keep a stopped emulator's process alive. */
function pause(ms: number): Promise<void> {
  return sleep(ms, undefined, { ref: false });
}

export function bearerToken(request: FastifyRequest): string {
  return /^Bearer (.+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
}
