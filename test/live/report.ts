/** Ends a live run with what to paste into a bug report. It quotes no message, as those hold ids, hosts and names. */
import { readFileSync } from "node:fs";
import type { Reporter, TestCase, TestModule } from "vitest/node";

const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

function causeOf(error: Record<string, unknown> | undefined): string {
  const { name, code, number, status, apiCode } = error ?? {};
  const parts = [code ?? name, number, status, apiCode];
  return parts.filter((part) => part !== undefined && /^([A-Za-z_]{1,60}|\d{1,6})$/.test(String(part))).join(" ");
}

function describeGroup(name: string, cases: TestCase[]): string[] {
  const inState = (state: string): TestCase[] => cases.filter((each) => each.result().state === state);
  const counts = ["passed", "failed", "skipped"].map((state) => `${inState(state).length} ${state}`);
  const failures = inState("failed").map((each) => `  - ${each.name}: ${causeOf(each.result().errors?.[0])}`);
  return [`${name}: ${counts.join(", ")}`, ...failures];
}

export const bugReport: Reporter = {
  onTestRunEnd(modules: readonly TestModule[]) {
    const lines = modules.flatMap((module) => [
      ...module.errors().map((error) => `The workspace could not be made or removed: ${causeOf(error)}`),
      ...[...module.children.suites()].flatMap((suite) => describeGroup(suite.name, [...suite.children.allTests()])),
    ]);
    const machine = `fabric-destination ${version}, Node ${process.versions.node}, ${process.platform} ${process.arch}`;
    const title = "For a bug report. It holds no secret, id or name of your tenant.";
    process.stdout.write(`\n${[title, `${machine}, ${new Date().toISOString().slice(0, 10)}`, ...lines].join("\n")}\n`);
  },
};
