import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { messageOf } from "../../core/errors.js";
import { unreadable } from "./input.js";

export const startsAsGzip = (head: Buffer): boolean => head[0] === 0x1f && head[1] === 0x8b;

export async function* gunzip(bytes: AsyncIterable<Buffer>, label: string): AsyncGenerator<Buffer> {
  // The stream reads ahead, and the next chunk overwrites this one.
  async function* copies(): AsyncGenerator<Buffer> {
    for await (const chunk of bytes) yield Buffer.from(chunk);
  }
  try {
    // A failure reaches us through the last stream, so the callback has nothing to do.
    yield* pipeline(copies(), createGunzip({ chunkSize: 2 ** 18 }), () => {});
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
    const problem = `${label} is a gzip file that is cut off or damaged: ${messageOf(error)}.`;
    throw unreadable(problem, "Get it again.", error);
  }
}
