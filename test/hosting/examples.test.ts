import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect, onTestFinished, test } from "vitest";
import { administrator } from "../service/harness.js";
import { fabdest, root } from "../support/local.js";
import { containerOf, deploy, useLocalDeployer } from "./azure-mocks.js";

const local = useLocalDeployer();
const run = (path) => async () => ({ ...(await import(path)) });

test("examples/azure puts the workspace on its capacity, and lets the host's identity write to it", async () => {
  const admin = administrator(local);
  const { principalId, identity } = await admin.newPrincipal({ role: null });
  const capacity = await local.control.addCapacity({ displayName: "example", region: "West Europe" });
  const config = { location: "westeurope", capacityName: "example", administrator: "ana", image: "i", writeKey: "key" };
  for (const [key, value] of Object.entries(config)) pulumi.runtime.setConfig(`project:${key}`, value);

  const stack = await deploy(run(join(root, "examples/azure/index.js")), {
    outputs: { "managedidentity:UserAssignedIdentity": { principalId, clientId: identity.clientId } },
  });

  expect(stack.outputs).toMatchObject({ dataPlaneUrl: "https://runtime1a2b3c4d.apps.test", egressIp: "192.0.2.7" });
  const hosted = JSON.parse(containerOf(stack, "runtime").variables.FABDEST_OUTPUTS);
  expect(hosted).toEqual(stack.outputs.destination);
  expect(hosted.identity).toEqual({ method: "managed", clientId: identity.clientId });
  const workspace = `/workspaces/${hosted.warehouses.warehouse.item.workspaceId}`;
  expect(await admin.rest("GET", workspace)).toMatchObject({ capacityId: capacity.id });
  const { value: roles } = await admin.rest("GET", `${workspace}/roleAssignments`);
  expect(roles.find(({ principal }) => principal.id === principalId)).toMatchObject({ role: "Contributor" });
});

test("the manual's program gives the container all that it needs to load events", async () => {
  await local.control.addCapacity({ displayName: "acmedata", region: "West Europe" });
  const [, program] = /```js\n(import .*?)```/s.exec(readFileSync(join(root, "docs/hosting.md"), "utf8"));
  // Only inside the package does its own name resolve.
  const path = join(root, "dist", `hosting-${process.pid}.js`);
  writeFileSync(path, program);
  onTestFinished(() => rmSync(path));

  const { variables } = containerOf(await deploy(run(path)), "runtime");

  const env = { ...variables, FABDEST_STATE_DIR: local.scratch };
  const events = local.file("events.jsonl", '{"type":"track","event":"Hosted","messageId":"m1","userId":"u"}');
  expect(await fabdest(["load", events], { env })).toMatchObject({ status: 0 });
  expect((await fabdest(["query", "SELECT id FROM web.hosted", "--json"], { env })).stdout).toBe('{"id":"m1"}\n');
});
