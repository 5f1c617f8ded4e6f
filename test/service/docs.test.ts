import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { runCommand } from "../../cli/commands/run.js";
import { Metrics } from "../../runtime/service/metrics.js";
import { root } from "../support/local.js";

const read = (path) => readFileSync(join(root, path), "utf8");
const allOf = (pattern, text) => [...new Set([...text.matchAll(pattern)].map(([, found]) => found))].sort();

describe("the docs", () => {
  it("explain every error code, and for no other", () => {
    const codes = allOf(/^ {2}\| "([A-Z_]+)"/gm, read("core/errors.ts"));
    expect(codes).toContain("UNEXPECTED");
    expect(allOf(/^\| `([A-Z_]+)` \| .+ \|$/gm, read("docs/troubleshooting.md"))).toEqual(codes);
  });

  it("name every option of run, whose variable follows from its name", () => {
    for (const { long, envVar } of runCommand().options) {
      expect(read("docs/operations.md")).toContain(`\`${long}\``);
      if (envVar) expect(envVar).toBe(`FABDEST_${long.slice(2).replaceAll("-", "_").toUpperCase()}`);
    }
  });

  it("name every metric, and no other", () => {
    const names = new Metrics(() => undefined).registry.getMetricsAsArray().map(({ name }) => name);
    const table = /\| `fabdest_` and[\s\S]*?\n\n/.exec(read("docs/operations.md"))[0];
    expect(allOf(/`(?!fabdest_)(\w+)`/g, table)).toEqual(allOf(/fabdest_(\w+)/g, names.join()));
  });
});
