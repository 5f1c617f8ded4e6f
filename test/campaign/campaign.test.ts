import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bundleCommand } from "../../build/bundle.js";
import { root } from "../support/local.js";
import { runCampaign } from "./campaign.js";

const seed = Number(process.env.FABDEST_SEED ?? 1);

/** Builds the command from a copy of the source in which one file has lost some of its code. */
async function buildWithout(file: string, removed: RegExp[]): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "fabdest-mutant-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ["cli", "core", "fabric", "runtime", "package.json", "tsconfig.json"]) {
    cpSync(join(root, name), join(folder, name), { recursive: true });
  }
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  let code = readFileSync(join(folder, file), "utf8");
  for (const pattern of removed) {
    expect(code).toMatch(pattern);
    code = code.replace(pattern, "");
  }
  writeFileSync(join(folder, file), code);
  await bundleCommand(folder);
  return join(folder, "dist");
}

test("no job loses or doubles a row, or leaves staging, under any kind of fault", { timeout: 1_200_000 }, async () => {
  const { byKind, byJob } = await runCampaign({ faults: 50, seed });
  expect(Object.values(byKind)).not.toContain(0);
  expect(Object.values(byJob).map(({ faults }) => faults)).not.toContain(0);
});

test("nor where Fabric judges write conflicts by table", { timeout: 600_000 }, async () => {
  const jobs = ["events over HTTP", "events from files", "sync to warehouse"];
  const kinds = ["rival writer", "lost reply", "write conflict"];
  const { byKind } = await runCampaign({ faults: 20, seed, jobs, kinds, writeConflicts: "table" });
  expect(Object.values(byKind)).not.toContain(0);
});

test("the campaign finds doubled rows once the fence is not taken", { timeout: 600_000 }, async () => {
  const dist = await buildWithout("fabric/warehouse/fences.ts", [/if \(!\(await this\.take\(.*/]);
  const campaign = runCampaign({ faults: 60, seed, dist, jobs: ["events from files"], kinds: ["rival writer"] });
  await expect(campaign).rejects.toThrow(/\d+ doubled/);
});

// Events would not show it, as a table leaves out an id that it has just received.
test("the campaign finds a sync that is applied twice once the ledger is not checked", async () => {
  const dist = await buildWithout("fabric/warehouse/ledger.ts", [/if \(recorded.length > 0\) return .*/]);
  const campaign = runCampaign({ faults: 30, seed, dist, jobs: ["sync to warehouse"], kinds: ["lost reply"] });
  await expect(campaign).rejects.toThrow(/strictly deep-equal/);
});

test("the campaign finds staging once it is not swept", async () => {
  const dist = await buildWithout("fabric/warehouse/warehouse.ts", [/ \|\| isAbandonedStage\(name\)/]);
  const campaign = runCampaign({ faults: 4, seed, dist, jobs: ["sync to warehouse"], kinds: ["kill"] });
  await expect(campaign).rejects.toThrow(/Staging is left/);
});
