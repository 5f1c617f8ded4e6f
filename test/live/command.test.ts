/** `npm run test:live` itself, with the environment naming an emulator. */
import { execFile } from "node:child_process";
import { expect, it } from "vitest";
import { root, useLocal } from "../support/local.js";

const local = useLocal();

async function testLive(variables, ...args) {
  await local.control.clearRequests();
  const env = { ...process.env, ...local.info.env, FABDEST_LIVE_CAPACITY: "local", ...variables };
  return new Promise((resolve) => {
    execFile("npm", ["run", "test:live", "--", ...args], { cwd: root, env }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, output: stderr + stdout }),
    );
  });
}

it.each(["AZURE_TENANT_ID", "FABDEST_LIVE_CAPACITY"])("stops without %s, and sends nothing", async (name) => {
  expect(await testLive({ [name]: "" })).toEqual({ status: 1, output: expect.stringContaining(`Set ${name}.`) });
  expect(await local.control.requests()).toEqual([]);
});

it("works in a workspace of its own, deletes it although a case failed, and ends with a report", async () => {
  const effect = { kind: "status", status: 400, code: "Refused" };
  await local.control.inject({ service: "onelake", match: "Files/blocks", effect });
  const { status, output } = await testLive({}, "-t", "OneLake");
  expect([status, output]).toEqual([1, expect.stringMatching(/1 failed.*\d passed/)]);
  const report = output.slice(output.indexOf("For a bug report"));
  expect(report).toMatch(
    /\nOneLake: \d+ passed, 1 failed, 0 skipped\n {2}- the flush .*: REQUEST_FAILED 400 Refused\n/,
  );
  expect(report).not.toMatch(/[\da-f]{8}|localhost/);
  expect(report).toMatch(/\nEntra: .*\n$/);
  const requests = await local.control.requests();
  const made = requests.find(({ text }) => text === "POST /v1/workspaces").replyBody.id;
  expect(requests.at(-1)).toMatchObject({ text: `DELETE /v1/workspaces/${made}`, status: 200 });
  expect(requests.filter(({ text }) => text.includes(local.info.ready.workspaceId))).toEqual([]);
});
