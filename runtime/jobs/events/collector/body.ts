/** Reads and inflates a request's body within its reservation of the budget. */
import type { IncomingMessage } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import pLimit from "p-limit";
import { MAX_BODY_BYTES } from "../../../../core/events/envelope.js";
import type { Reservation } from "./budget.js";
import { Refusal, tooLarge } from "./refusals.js";

/** Above the SDKs' own limits. A larger body waits its turn, so that many of them cannot hold up other requests. */
const ORDINARY_BYTES = 512 * 1024;
const NOTHING: Buffer = Buffer.alloc(0);
const inTurn = pLimit(1);

/** The sender went away before its body was whole, so there is no one to answer. */
export class Abandoned extends Error {}

/** Only what has arrived is reserved: a declared length costs its sender nothing. */
function receive(request: IncomingMessage, reservation: Reservation): Promise<Buffer> {
  const mostBytes = Number(request.headers["content-length"] ?? MAX_BODY_BYTES);
  if (mostBytes > MAX_BODY_BYTES) throw tooLarge();
  reservation.hold(0);
  return new Promise((resolve, reject) => {
    let [held, length] = [NOTHING, 0];
    const append = (chunk: Buffer): void => {
      const needed = length + chunk.length;
      if (needed > mostBytes) throw tooLarge();
      if (needed > held.length) {
        const capacity = length === 0 ? needed : Math.min(needed * 4, mostBytes);
        reservation.hold(capacity);
        held = length === 0 ? chunk : Buffer.concat([held.subarray(0, length)], capacity);
      }
      if (held !== chunk) chunk.copy(held, length);
      length = needed;
    };
    const onData = (chunk: Buffer): void => {
      try {
        append(chunk);
      } catch (error) {
        finish(error);
      }
    };
    const onClose = (): void => finish(new Abandoned());
    // The rest of a refused body is read and dropped, or its sender might not see the answer.
    const finish = (error?: unknown): void => {
      request.off("data", onData).off("end", finish).off("close", onClose);
      reservation.budget.arriving.delete(reservation);
      if (error) reject(error);
      else resolve(held.subarray(0, length));
      held = NOTHING;
    };
    reservation.budget.arriving.set(reservation, { sinceMs: Date.now(), evict: finish });
    request.on("data", onData).on("end", finish).on("close", onClose);
    if (request.destroyed) onClose();
  });
}

/** Undefined if it would be larger than `maxBytes`. */
function inflate(sent: Buffer, maxBytes: number): Buffer | undefined {
  try {
    return gunzipSync(sent, { maxOutputLength: maxBytes, chunkSize: Math.min(sent.length * 16 + 1024, 128 * 1024) });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw new Refusal("invalid body", "The gzip body is damaged.");
  }
}

/** Gives what `judge` makes of the whole body. That should not keep the body, which the reservation covers only once. */
export async function readBody<T>(
  request: IncomingMessage,
  reservation: Reservation,
  judge: (body: Buffer) => T,
): Promise<T> {
  const sent = await receive(request, reservation);
  const isGzip = request.headers["content-encoding"]?.trim().toLowerCase() === "gzip";
  const judgeWhole = (body: Buffer | undefined): T => {
    if (!body) throw tooLarge();
    reservation.hold(body.length);
    return judge(body);
  };
  const ordinary = sent.length > ORDINARY_BYTES ? undefined : isGzip ? inflate(sent, ORDINARY_BYTES) : sent;
  if (ordinary) return judgeWhole(ordinary);
  if (isGzip) reservation.hold(MAX_BODY_BYTES);
  return inTurn(async () => {
    await nextTurn();
    return judgeWhole(isGzip ? inflate(sent, MAX_BODY_BYTES) : sent);
  });
}
