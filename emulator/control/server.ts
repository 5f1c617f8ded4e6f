import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { rmSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import lockfile from "proper-lockfile";
import type { Emulator, EmulatorControl } from "../api.js";
import { writePrivateFile } from "../private-file.js";
import { attach, type Owner, ownerFile } from "./client.js";

/**
 * A folder belongs to the process whose control port answers. The system frees that port when the process dies and
 * keeps it while the process is merely busy, which a lock with a time limit cannot tell apart. The lock here only
 * covers the moment between looking and claiming.
 */
export async function claimFolder(dir: string): Promise<{ running: Emulator } | { server: ControlServer }> {
  await mkdir(dir, { recursive: true }).catch((cause: Error) => {
    const remedy = "Give the path of a folder, new or existing, that you may write to.";
    throw new Error(`${dir} cannot be the emulator's folder: ${cause.message}. ${remedy}`, { cause });
  });
  const unlock = await lockfile.lock(ownerFile(dir), {
    realpath: false,
    retries: { retries: 3000, factor: 1, minTimeout: 50 },
  });
  try {
    const running = await attach(dir);
    return running ? { running } : { server: await ControlServer.listen(dir) };
  } finally {
    await unlock();
  }
}

/** Lets other processes use and control an emulator. */
export class ControlServer {
  private readonly token = randomBytes(32).toString("hex");
  private readonly http = createServer((request, reply) => {
    this.answer(request, reply).catch((error: Error) => reply.writeHead(400).end(error.message));
  });
  private readonly events = new EventEmitter().setMaxListeners(0);
  /** Absent while starting and stopping. Callers then wait, for the start or for their connection to close. */
  private emulator: Emulator | undefined;
  private guests = 0;

  private constructor(private readonly dir: string) {}

  static async listen(dir: string): Promise<ControlServer> {
    const server = new ControlServer(dir);
    await once(server.http.listen(0, "127.0.0.1"), "listening");
    const { port } = server.http.address() as AddressInfo;
    const owner: Owner = { version: 1, pid: process.pid, port, token: server.token };
    writePrivateFile(ownerFile(dir), JSON.stringify(owner));
    return server;
  }

  serve(emulator: Emulator, { waitForGuests }: { waitForGuests: boolean }): Emulator {
    this.emulator = emulator;
    this.events.emit("started");
    const stop = async (): Promise<void> => {
      while (waitForGuests && this.guests > 0) await once(this.events, "left");
      this.emulator = undefined;
      await emulator.close().finally(() => this.release());
    };
    let stopped: Promise<void> | undefined;
    return { ...emulator, close: () => (stopped ??= stop()) };
  }

  /** Gives the folder up. */
  async release(): Promise<void> {
    rmSync(ownerFile(this.dir), { force: true });
    this.http.close();
    this.http.closeAllConnections();
    await once(this.http, "close");
  }

  private async answer(request: IncomingMessage, reply: ServerResponse): Promise<void> {
    if (request.headers.authorization !== `Bearer ${this.token}`) return void reply.writeHead(401).end("Wrong token.");
    const args = (await json(request)) as unknown[];
    while (!this.emulator) await once(this.events, "started");

    const name = request.url?.slice(1) ?? "";
    if (name === "attach") return this.admit(reply, this.emulator);
    if (!Object.hasOwn(this.emulator.control, name)) throw new Error(`The emulator has no control named ${name}.`);
    const method = this.emulator.control[name as keyof EmulatorControl];
    reply.end(JSON.stringify({ result: await Reflect.apply(method, undefined, args) }));
  }

  private admit(reply: ServerResponse, emulator: Emulator): void {
    if (reply.destroyed) return;
    this.guests++;
    reply.on("close", () => {
      this.guests--;
      this.events.emit("left");
    });
    reply.writeHead(200, { "x-emulator-pid": process.pid }).write(`${JSON.stringify(emulator.info)}\n`);
  }
}
