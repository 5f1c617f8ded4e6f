import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { afterAll } from "vitest";
import { root } from "../support/local.js";

/** These tests need the npm registry, which a plain `npm test` must not. */
export const canInstall = Boolean(process.env.CI) || process.env.npm_lifecycle_event === "test:install";

/** A user's shell: nothing in it leads back to this checkout, as what `npm run` adds would. */
export const userEnv = {
  ...Object.fromEntries(Object.entries(process.env).filter(([, value]) => !value.includes(root))),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.includes("node_modules"))
    .join(delimiter),
  NODE_ENV: undefined,
  NODE_PATH: undefined,
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
};

/** Gives the standard output. A failure's error holds all that was printed. */
export function run(cwd, command, args, env = {}, user = {}) {
  return new Promise((resolve, reject) => {
    execFile(command, args, { ...user, cwd, env: { ...userEnv, ...env }, maxBuffer: 2 ** 26 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

/** A folder outside the checkout, for one test file. */
export function useScratch() {
  const scratch = canInstall ? mkdtempSync(join(tmpdir(), "fabdest-install-")) : "";
  afterAll(() => scratch && rmSync(scratch, { recursive: true, force: true }));
  return scratch;
}

/** Copies what a commit of the working tree would hold. */
export async function copyCheckout(folder) {
  const listed = await run(root, "git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const name of listed.split("\0")) {
    if (name && existsSync(join(root, name))) cpSync(join(root, name), join(folder, name));
  }
}

/** Loads, syncs and mirrors a file each, and gives what the tables then hold. */
export async function useAllJobs(folder, fabdest) {
  const event = { type: "track", event: "Order Completed", messageId: "m1", userId: "u1", properties: { tier: "pro" } };
  writeFileSync(join(folder, "events.jsonl"), `${JSON.stringify(event)}\n`);
  writeFileSync(join(folder, "customers.csv"), "id,name\n1,Zoë\n");
  writeFileSync(join(folder, "orders.csv"), "VBELN,NETWR\n0000004711,19.90\n");
  const file = (name) => join(folder, name);
  const amount = ["--column", "NETWR:decimal(15,2)"];
  await fabdest("load", file("events.jsonl"));
  await fabdest("sync", file("customers.csv"), "--table", "customers", "--key", "id", "--mode", "upsert");
  await fabdest("mirror", file("orders.csv"), "--table", "orders", "--key", "VBELN", ...amount, "--wait");
  const row = async (...args) => JSON.parse(await fabdest("query", "--json", ...args));
  return {
    ...(await row("SELECT e.tier, c.name FROM events.order_completed e CROSS JOIN dbo.customers c")),
    ...(await row("SELECT VBELN, NETWR FROM dbo.orders", "--on", "mirror")),
  };
}

export const ALL_JOBS_DONE = { tier: "pro", name: "Zoë", VBELN: "0000004711", NETWR: "19.90" };
