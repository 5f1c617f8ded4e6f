import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { root } from "../support/local.js";

/** In a process of its own, which the refusal ends. No resource has an output yet, as in a first preview. */
const preview = (path) =>
  promisify(execFile)(
    process.execPath,
    [
      "--input-type=module",
      "--eval",
      `import * as pulumi from "@pulumi/pulumi";
      import { Destination } from "fabric-destination";
      import { RuntimeHost } from "fabric-destination/azure";
      const mocks = { newResource: () => ({ id: undefined, state: {} }), call: () => ({}) };
      await pulumi.runtime.setMocks(mocks, "project", "test", true);
      const { manifest } = new Destination("acme", {
        workspace: { name: "Acme" },
        mirrors: { orders: { table: "orders", key: ["id"], source: { kind: "folder", path: ${JSON.stringify(path)} } } },
      });
      new RuntimeHost("runtime", { location: "westeurope", image: "fabdest", manifest });
      console.log("known:", await manifest.isKnown);`,
    ],
    { cwd: root },
  );

test("the first preview refuses a path that the container cannot have", async () => {
  expect((await preview("/data/orders")).stdout).toBe("known: false\n");
  await expect(preview("/mnt/sap/orders")).rejects.toThrow(
    /"orders" reads \/mnt\/sap\/orders, which the host's container/,
  );
});
