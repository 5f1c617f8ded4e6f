import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { sendEvents, until } from "../service/harness.js";
import { jsonLines, useLocal } from "../support/local.js";
import { ALL_JOBS_DONE, canInstall, copyCheckout, useAllJobs, userEnv, useScratch } from "./checkout.js";
import { buildInFolders, unprivilegedRunner } from "./dockerfile.js";

describe.runIf(canInstall)("the Dockerfile's install", () => {
  const scratch = useScratch();
  const local = useLocal();
  const image = {};
  let runner;

  beforeAll(async () => {
    const context = join(scratch, "context");
    await copyCheckout(context);
    writeFileSync(join(context, "outputs.json"), "{}");
    runner = await unprivilegedRunner(scratch);
    Object.assign(image, await buildInFolders(context, scratch, runner));
    image.cwd = join(image.root, image.workdir);
    image.variables = {
      ...runner.env,
      ...image.env,
      PATH: [join(image.root, "usr/local/bin"), runner.env.PATH].join(delimiter),
      FABDEST_STATE_DIR: join(image.root, image.env.FABDEST_STATE_DIR),
      FABDEST_OUTPUTS: JSON.stringify({ destination: local.manifest }),
    };
  }, 900_000);

  const inContainer = ([command, ...args], variables = {}) =>
    runner.run(image.cwd, command, args, { ...image.variables, ...variables });

  test("holds no Pulumi, DuckDB, build tool or stray file", () => {
    const packages = readdirSync(join(image.cwd, "node_modules"), { recursive: true });
    expect(packages.filter((path) => /(^|node_modules\/)(@pulumi\/|@duckdb\/|typescript$)/.test(path))).toEqual([]);
    expect(readdirSync(image.cwd).sort()).toEqual(["LICENSE", "dist", "node_modules", "package.json"]);
    expect(readdirSync(join(scratch, "build/app"))).not.toContain("outputs.json");
  });

  test("is not root, keeps its state on the volume and exposes only the collector", async () => {
    expect(Number(await inContainer(["id", "-u"]))).not.toBe(0);
    const { FABDEST_STATE_DIR: volume, FABDEST_PORT: port } = image.env;
    expect(image).toMatchObject({ user: "1000:1000", volume, port });
  });

  test("loads, syncs and mirrors", async () => {
    const fabdest = (...args) => inContainer([...image.entrypoint, ...args]);
    expect(await useAllJobs(scratch, fabdest)).toEqual(ALL_JOBS_DONE);
  });

  test("says what is missing for --local", async () => {
    const tried = inContainer([...image.entrypoint, "query", "SELECT 1", "--local", join(scratch, "local")]);
    await expect(tried).rejects.toThrow(/emulator needs the optional package/);
  });

  test("serves by default, is healthy until it is stopped, and loses no event", async () => {
    const [command, ...args] = [...image.entrypoint, ...image.command];
    const env = { ...userEnv, ...image.variables, FABDEST_HOST: "127.0.0.1", FABDEST_PORT: "0" };
    const service = spawn(command, args, { ...runner.user, cwd: image.cwd, env });
    onTestFinished(() => void service.kill("SIGKILL"));
    let log = "";
    service.stderr.on("data", (chunk) => {
      log += chunk;
    });
    const { port } = await until(() => log.endsWith("\n") && jsonLines(log).find((line) => line.port));
    const checkHealth = () => inContainer(image.healthCheck, { FABDEST_PORT: String(port) });

    await checkHealth();
    expect(await sendEvents(`http://127.0.0.1:${port}`, ["sent"], { writeKey: "local" })).toBe(200);
    service.kill("SIGTERM");
    expect(await once(service, "close")).toEqual([0, null]);
    await expect(checkHealth()).rejects.toThrow(/ECONNREFUSED/);

    await inContainer([...image.entrypoint, "run", "--once"]);
    expect(await local.query("SELECT id FROM events.clicked")).toEqual([{ id: "sent" }]);
  });
});
