/** The tier for everyday work: the pure rules, and one short story of each job against the local Fabric. */
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import whole from "../vitest.config.js";

const FILES = [
  "core/*",
  "events/{transform,spool,stages}",
  "io/{parts,snapshot}",
  "mirror/{naming,history}",
  "privacy/people",
  "provider/{decisions,changes}",
  "service/{schedule,collector-limits}",
  "sources/{csv,json}",
  "sync/{rules,lakehouse-merge}",
];

export default defineConfig({
  test: {
    ...whole.test,
    root: join(import.meta.dirname, ".."),
    include: FILES.map((name) => `test/${name}.test.ts`),
  },
});
