import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { parseEnv } from "node:util";
import { request } from "undici";
import { beforeEach, expect, it, onTestFinished } from "vitest";
import { findEmulator, openEmulator, startEmulator } from "../../emulator/index.js";
import { startFabdest } from "../support/local.js";
import { clientsFor, eventually, scratchFolder } from "./clients.js";

let dir;
beforeEach(() => {
  dir = scratchFolder();
  return () => rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});

const entry = new URL("../../dist/emulator/index.js", import.meta.url);

/** Runs a script in another process, where `open()` opens the emulator. */
function runElsewhere(script) {
  const preamble = `import { openEmulator } from "${entry}"; const open = () => openEmulator({ dir: process.argv[1] });`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", preamble + script, dir]);
  onTestFinished(() => child.kill("SIGKILL"));
  return { child, exited: once(child, "exit"), stderr: text(child.stderr) };
}

/** Opens the emulator in another process, which closes it when its input ends. */
async function openElsewhere() {
  const { child, exited, stderr } = runElsewhere(`
    const emulator = await open();
    console.log(JSON.stringify(emulator.info));
    process.stdin.resume().on("end", () => emulator.close());`);
  for await (const line of createInterface({ input: child.stdout })) return { child, exited, info: JSON.parse(line) };
  throw new Error(`The process ended without opening the emulator:\n${await stderr}`);
}

async function using(emulator, work) {
  const clients = clientsFor(emulator.info);
  try {
    return await work(clients, emulator.info);
  } finally {
    await clients.close();
    await emulator.close?.();
  }
}

it("runs once on a folder, writes its variables there and keeps secrets private", async () => {
  expect(await findEmulator({ dir })).toBeUndefined();
  await using(await startEmulator({ dir }), async (_clients, info) => {
    await expect(startEmulator({ dir })).rejects.toThrow("already running");
    expect({ ...parseEnv(readFileSync(join(dir, "env"), "utf8")) }).toEqual(info.env);
    expect(readFileSync(info.env.FABDEST_CA_FILE, "utf8")).toBe(info.endpoints.caCertificate);
    for (const name of ["env", "tenant.json", "key.pem", "owner.json"])
      expect(statSync(join(dir, name)).mode & 0o777).toBe(0o600);
    const { port } = JSON.parse(readFileSync(join(dir, "owner.json"), "utf8"));
    expect((await request(`http://127.0.0.1:${port}/attach`, { method: "POST", body: "[]" })).statusCode).toBe(401);
  });
  expect(await findEmulator({ dir })).toBeUndefined();
});

it("comes back after a kill with its ports, tenant, files and tables", async () => {
  const first = await openElsewhere();
  const file = `${first.info.ready.lakehouse.id}/Files/a`;
  const workspace = await using(first, async (clients) => {
    await clients.runtime.lake().getFileClient(file).upload(Buffer.from("kept"));
    await clients.runtime.sql("CREATE TABLE t (a int); INSERT INTO t VALUES (7)");
    return clients.newWorkspace();
  });
  first.child.kill("SIGKILL");
  await first.exited;

  await using(await startEmulator({ dir }), async ({ runtime, deployer }, info) => {
    expect(info).toEqual(first.info);
    expect((await deployer.fabric("GET", workspace)).status).toBe(200);
    expect(await text((await runtime.lake().getFileClient(file).read()).readableStreamBody)).toBe("kept");
    expect(await runtime.sql("SELECT a FROM t")).toEqual([[7]]);
  });
});

it.each(["SIGINT", "SIGTERM"] as const)("stops cleanly when its command gets %s", async (signal) => {
  const { child, output, done } = startFabdest(["emulator", "--local", dir]);
  onTestFinished(() => child.kill("SIGKILL"));
  await eventually(() => output.stdout).toContain("ready");
  child.kill(signal);
  expect(await done).toMatchObject({ status: 0, stderr: "" });
});

it("moves off ports that have been taken", async () => {
  const { endpoints } = await using(await startEmulator({ dir }), (_clients, info) => info);
  for (const port of [endpoints.sqlPort, Number(new URL(endpoints.fabric).port)]) {
    const squatter = createServer().listen(port, "127.0.0.1");
    onTestFinished(() => squatter.close());
    await once(squatter, "listening");
  }
  await using(await startEmulator({ dir }), async ({ runtime }, info) => {
    expect(info.endpoints.graph).toBe(endpoints.graph);
    expect((await runtime.fabric("GET", "/workspaces")).status).toBe(200);
    expect(await runtime.sql("SELECT 1")).toEqual([[1]]);
  });
});

it("is shared by commands that race, and runs until the last has let go", async () => {
  const racers = await Promise.all([openElsewhere(), openElsewhere(), openElsewhere()]);
  const guest = await openEmulator({ dir });
  for (const { info } of racers) expect(info).toEqual(guest.info);
  const { pid } = JSON.parse(readFileSync(join(dir, "owner.json"), "utf8"));
  const [leaving, killed] = racers.filter(({ child }) => child.pid !== pid);
  for (const { child } of racers) if (child !== killed.child) child.stdin.end();
  killed.child.kill("SIGKILL");
  await Promise.all([leaving.exited, killed.exited]);

  await using(guest, async ({ deployer }) => {
    await guest.control.inject({ service: "fabric", effect: { kind: "status", status: 503 } });
    expect((await deployer.fabric("GET", "/capacities")).status).toBe(503);
    expect((await guest.control.requests()).at(-1)).toMatchObject({ text: "GET /v1/capacities", fault: "status" });
    await expect(guest.control.configure({ pageSize: 0 })).rejects.toThrow("pageSize");
  });
  expect(await racers.find(({ child }) => child.pid === pid).exited).toEqual([0, null]);
});

it("is not found, without an error, while another process keeps claiming the folder and letting it go", async () => {
  // Damaged state makes each start end just after its claim.
  writeFileSync(join(dir, "tenant.json"), "{");
  const { child, stderr } = runElsewhere(
    "for (let turn = 0; turn < 500; turn++) await open().catch((error) => console.error(error.message));",
  );
  while (child.exitCode === null && child.signalCode === null) {
    expect(await findEmulator({ dir })).toBeUndefined();
    await setImmediate();
  }
  expect((await stderr).match(/is damaged/g)).toHaveLength(500);
});

it.each([
  ['{"version":99}', "format version 99"],
  ['{"signingKey":"secret', "is damaged"],
])("refuses the state %s, and lets the folder go", async (content, message) => {
  writeFileSync(join(dir, "tenant.json"), content);
  await expect(startEmulator({ dir })).rejects.toThrow(message);
  expect(readFileSync(join(dir, "tenant.json"), "utf8")).toBe(content);
  expect(await findEmulator({ dir })).toBeUndefined();
});

it.each(["rows.csv", "rows.csv/below"])("refuses %s as its folder, and leaves the file alone", async (path) => {
  writeFileSync(join(dir, "rows.csv"), "id");
  const options = { dir: join(dir, path) };
  expect(await findEmulator(options)).toBeUndefined();
  await expect(openEmulator(options)).rejects.toThrow(`${options.dir} cannot be the emulator's folder`);
  expect(readFileSync(join(dir, "rows.csv"), "utf8")).toBe("id");
});
