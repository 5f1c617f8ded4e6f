/** The configuration of `npm run test:live`. Only this one lets the suite use the tenant that the environment names. */
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { bugReport } from "./report.js";

const missing = ["AZURE_TENANT_ID", "FABDEST_LIVE_CAPACITY"].filter((name) => !process.env[name]);
if (missing.length > 0) {
  process.stderr.write(
    `Set ${missing.join(" and ")}. This suite makes a workspace in a real tenant, and nothing has been sent to one.\n` +
      "docs/assumptions.md says what it needs. `npm test` runs the same suite on the emulator.\n",
  );
  process.exit(1);
}

export default defineConfig({
  test: {
    root: join(import.meta.dirname, "../.."),
    include: ["test/live/tenant.test.ts"],
    provide: { usesEnvironment: true },
    reporters: ["verbose", bugReport],
    // Fabric takes minutes to make an item, and to show a Delta table in SQL.
    testTimeout: 30 * 60_000,
    hookTimeout: 60 * 60_000,
  },
});
