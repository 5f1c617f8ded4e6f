import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll } from "vitest";
import { localManifest } from "../../cli/local-manifest.js";
import { startEmulator } from "../../emulator/index.js";
import { connect, query } from "../../runtime/index.js";

export const root = join(import.meta.dirname, "../..");
export const quickRetry = { retries: 7, firstDelayMs: 10 };
/** Where a command remembers a sign-in, which must not be the developer's own. */
const stateHome = join(tmpdir(), `fabdest-state-${randomUUID()}`);

/** Starts the real command. `done` resolves when it has ended. */
export function startFabdest(args, { env = {}, input = "", cwd = undefined } = {}) {
  const child = spawn(process.execPath, [join(root, "dist/cli/main.js"), ...args], {
    cwd,
    env: { ...process.env, XDG_STATE_HOME: stateHome, FABDEST_RETRY_DELAY_MS: String(quickRetry.firstDelayMs), ...env },
  });
  // The command may end without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (chunk) => {
      output[name] += chunk;
    });
  }
  const done = new Promise((resolve) => child.on("close", (status, signal) => resolve({ status, signal, ...output })));
  return { child, output, done };
}

export const fabdest = (args, options = {}) => startFabdest(args, options).done;
export const jsonLines = (output) =>
  output
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** A local Fabric in this process, with its ready destination. */
export async function startLocal() {
  const scratch = mkdtempSync(join(tmpdir(), "fabdest-test-"));
  const dir = join(scratch, "fabric");
  const emulator = await startEmulator({ dir });
  const manifest = { ...localManifest(emulator.info), retry: quickRetry };
  const runtimes = [];
  /** Connects with these parts of the manifest replaced. */
  const connectWith = (overrides = {}, options = {}) => {
    runtimes.push(connect({ ...manifest, ...overrides }, { stateDir: join(scratch, "state"), ...options }));
    return runtimes.at(-1);
  };
  const runtime = connectWith();
  return {
    dir,
    scratch,
    info: emulator.info,
    control: emulator.control,
    manifest,
    runtime,
    connect: connectWith,
    query: (sql, on = "warehouse") => query(runtime, sql, { on }),
    execute: async (sql) => (await runtime.fabric.sql(manifest.warehouses.local.sql)).execute(sql),
    /** Writes a scratch file and gives its path. */
    file(name, content) {
      writeFileSync(join(scratch, name), content);
      return join(scratch, name);
    },
    fabdest: (args, options = {}) => fabdest([...args, "--local", dir], options),
    async close() {
      await Promise.all(runtimes.map((each) => each.close()));
      await emulator.close();
      rmSync(scratch, { recursive: true, force: true });
    },
  };
}

/** One local Fabric for a test file. The object is filled before the first test, and faults end with each test. */
export function useLocal() {
  const local = {};
  beforeAll(async () => void Object.assign(local, await startLocal()));
  afterEach(() => local.control.clearFaults());
  afterAll(() => local.close());
  return local;
}
