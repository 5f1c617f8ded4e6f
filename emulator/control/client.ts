import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import type { Emulator, EmulatorControl, EmulatorInfo } from "../api.js";

/** Which process runs the emulator on a folder, and how to control it. */
export interface Owner {
  version: 1;
  pid: number;
  port: number;
  token: string;
}

export const ownerFile = (dir: string): string => join(dir, "owner.json");

/** Bounds the wait for an emulator that is starting, stopping or suspended. */
const ATTACH_TIMEOUT_MS = 120_000;

/** Joins the emulator on `dir` as a guest. The open reply is the lease, so a killed guest holds nothing up. */
export async function attach(dir: string): Promise<Emulator | undefined> {
  const owner = readOwner(dir);
  if (!owner || !isAlive(owner.pid)) return undefined;

  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), ATTACH_TIMEOUT_MS);
  const lease = await post(owner, "attach", [], patience.signal).catch(() => undefined);
  clearTimeout(timer);
  if (patience.signal.aborted) {
    throw new Error(`The emulator on ${dir} (process ${owner.pid}) does not answer. Resume or stop that process.`);
  }
  if (lease?.headers["x-emulator-pid"] !== String(owner.pid)) {
    lease?.destroy();
    return undefined;
  }

  const lines = createInterface({ input: lease });
  const [line] = await once(lines, "line");
  // A broken lease only means that the emulator has stopped, which the next call reports.
  lines.on("error", () => {});
  lease.socket.unref();
  return {
    info: JSON.parse(line) as EmulatorInfo,
    control: remoteControl(owner),
    close: async () => void lease.destroy(),
  };
}

function readOwner(dir: string): Owner | undefined {
  try {
    return JSON.parse(readFileSync(ownerFile(dir), "utf8")) as Owner;
  } catch (error) {
    // The error decides, not a second look: another process may claim the folder in between.
    const { code } = error as NodeJS.ErrnoException;
    if (error instanceof SyntaxError || code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

function post(owner: Owner, name: string, args: unknown[], signal?: AbortSignal): Promise<IncomingMessage> {
  const target = { host: "127.0.0.1", port: owner.port, path: `/${name}`, method: "POST", agent: false, signal };
  return new Promise((resolve, reject) => {
    request({ ...target, headers: { authorization: `Bearer ${owner.token}` } }, resolve)
      .on("error", reject)
      .end(JSON.stringify(args));
  });
}

function remoteControl(owner: Owner): EmulatorControl {
  const method =
    (name: keyof EmulatorControl) =>
    async <Result>(...args: unknown[]): Promise<Result> => {
      const reply = await post(owner, name, args);
      const body = await text(reply);
      if (reply.statusCode !== 200) throw new Error(body);
      return JSON.parse(body).result;
    };
  return {
    inject: method("inject"),
    clearFaults: method("clearFaults"),
    requests: method("requests"),
    clearRequests: method("clearRequests"),
    configure: method("configure"),
    setCapacityPaused: method("setCapacityPaused"),
    addCapacity: method("addCapacity"),
    addGroup: method("addGroup"),
    shareItem: method("shareItem"),
    approveDeviceCode: method("approveDeviceCode"),
    advanceClock: method("advanceClock"),
    applyMirroring: method("applyMirroring"),
    sqlSessions: method("sqlSessions"),
  };
}
