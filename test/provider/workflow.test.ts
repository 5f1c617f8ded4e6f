import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { program } from "../support/programs.js";

const actionlint = program("actionlint");
const workflow = join(import.meta.dirname, "../../examples/github-actions/fabric.yml");

/** Runs a step's script in a folder with these files, and with shell functions in place of the programs that it calls. */
function runStep(name, files, functions) {
  const dir = mkdtempSync(join(tmpdir(), "fabdest-workflow-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [file, content] of Object.entries(files)) writeFileSync(join(dir, file), content);
  const [, script] = new RegExp(`name: ${name}\\n.*?run: \\|\\n((?: {10}[^\\n]*\\n)+)`, "s").exec(
    readFileSync(workflow, "utf8"),
  );
  const env = { PATH: process.env.PATH, RUNNER_TEMP: dir, KUBECONFIG: join(dir, "kubeconfig"), PULL_REQUEST: "7" };
  return execFileSync("bash", ["--norc", "-e", "-c", `${functions}\n${script}`], { cwd: dir, env, encoding: "utf8" });
}

test.skipIf(!actionlint)("the example workflow passes actionlint", () => {
  expect(execFileSync(actionlint, [workflow], { encoding: "utf8" })).toBe("");
});

test("it comments with the warnings first, and within GitHub's limit", () => {
  const files = { "summary.txt": "Estimated cost: 3%\nwarning: it deletes\n", "diff.txt": "~ a line\n".repeat(20_000) };
  const comment = runStep("Comment", files, 'gh() { cat "$5"; }');
  expect(comment).toMatch(/\n {4}warning: it deletes\n {4}Estimated cost: 3%\n.*<details>.*~ a line/s);
  expect(comment.length).toBeLessThan(65_536);
});

test("it hands the stack's outputs to the cluster", () => {
  const functions = `pulumi() { echo "outputs $*"; }; kubectl() { if [ "$1" = create ]; then cat "$6"; else cat; fi; }`;
  expect(runStep("Hand the outputs to the runtime", {}, functions)).toMatch(
    /^outputs stack output .*--json --show-secrets/,
  );
});
