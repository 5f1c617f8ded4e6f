import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { root, useLocal } from "../support/local.js";
import { program } from "../support/programs.js";
import { ALL_JOBS_DONE, canInstall, copyCheckout, run, useAllJobs, userEnv, useScratch } from "./checkout.js";

const { devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const besides = ["@pulumi/pulumi", "@pulumi/azure-native", "typescript", "@types/node"].map(
  (name) => `${name}@${devDependencies[name]}`,
);

/** Each turns a copy of the checkout into what a user gives `npm install`. */
const ORIGINS = {
  async tarball(source) {
    symlinkSync(join(root, "node_modules"), join(source, "node_modules"));
    await run(source, "npm", ["pack"]);
    return join(
      source,
      readdirSync(source).find((name) => name.endsWith(".tgz")),
    );
  },
  async git(source) {
    const author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Release"]]) await run(source, "git", args);
    return `git+${pathToFileURL(source)}`;
  },
};

describe.runIf(canInstall).each(Object.keys(ORIGINS))("an install from %s", (origin) => {
  const scratch = useScratch();
  const local = useLocal();
  const project = join(scratch, "project");
  const fabdest = (...args) => run(project, join(project, "node_modules/.bin/fabdest"), args);
  const pulumi = program("pulumi");

  beforeAll(async () => {
    await copyCheckout(join(scratch, "source"));
    const spec = await ORIGINS[origin](join(scratch, "source"));
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
    await run(project, "npm", ["install", spec, ...besides]);
    cpSync(join(import.meta.dirname, "project"), project, { recursive: true });
  }, 900_000);

  test("holds the built code, the alert rules and nothing else", () => {
    const shipped = readdirSync(join(project, "node_modules/fabric-destination"));
    expect(shipped.filter((name) => !/^(node_modules|README\.md|CHANGELOG\.md)$/.test(name)).sort()).toEqual([
      "LICENSE",
      "dist",
      "package.json",
      "prometheus",
    ]);
  });

  test("loads, syncs and mirrors with --local", async () => {
    expect(await useAllJobs(project, (...args) => fabdest(...args, "--local", "fabric"))).toEqual(ALL_JOBS_DONE);
  });

  test("type-checks a strict program against every entry point, their declarations included", async () => {
    expect(await run(project, join(project, "node_modules/.bin/tsc"), [])).toBe("");
  });

  test.skipIf(!pulumi)("deploys with pulumi up, and the command uses the outputs", async () => {
    await run(project, "node", ["up.js"], {
      ...local.info.env,
      PATH: [dirname(pulumi), userEnv.PATH].join(delimiter),
      PULUMI_HOME: join(scratch, "pulumi"),
      PULUMI_BACKEND_URL: pathToFileURL(scratch).href,
      PULUMI_CONFIG_PASSPHRASE: "test",
      PULUMI_SKIP_UPDATE_CHECK: "true",
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    });
    const event = { type: "track", event: "Deployed", messageId: "m1", userId: "u1" };
    writeFileSync(join(project, "deployed.jsonl"), JSON.stringify(event));
    await fabdest("load", "deployed.jsonl", "--outputs", "outputs.json");
    const rows = await fabdest("query", "SELECT id FROM web.deployed", "--json", "--outputs", "outputs.json");
    expect(JSON.parse(rows)).toEqual({ id: "m1" });
  });
});
