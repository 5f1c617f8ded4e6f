import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { createItem, itemPath, provisionedItem } from "../../fabric/control/items.js";
import { openMirroringDefinition } from "../../fabric/control/mirroring.js";
import { doctor, runOnce } from "../../runtime/index.js";
import { fabdest, jsonLines, useLocal } from "../support/local.js";
import { administrator, newStack, syncOf, unique } from "./harness.js";

const local = useLocal();
const inDays = (days) => new Date(Date.now() + days * 86_400_000).toISOString();
const withIdentity = (changes) => ({ identity: { ...local.manifest.identity, ...changes } });
const withWarehouse = (changes) => ({ warehouses: { local: { ...local.manifest.warehouses.local, ...changes } } });
const withAddress = (changes) => withWarehouse({ sql: { ...local.manifest.warehouses.local.sql, ...changes } });

/** The failures and warnings, each as `subject / check: CODE`, and their text. Each must have a remedy. */
async function diagnose(overrides = {}, options = {}) {
  const findings = await doctor(local.connect(overrides, options));
  const faults = findings.filter(({ code }) => code);
  for (const { remedy } of faults) expect(remedy).toMatch(/\w+ \w+/);
  const name = ({ subject, check, code, status }) =>
    `${subject.replace(/ [\da-f-]{36}$/, "")} / ${check}: ${code}${status === "warning" ? " (warning)" : ""}`;
  return {
    findings,
    faults: faults.map(name),
    text: faults.map(({ problem, remedy }) => `${problem} ${remedy}`).join("\n"),
  };
}

async function everythingThere() {
  const { lakehouses, mirroredDatabases } = local.manifest;
  const filesIn = async ({ item }, folder) =>
    (await (await local.runtime.fabric.oneLake(item)).list(folder)).map(({ name }) => name);
  return {
    schemas: await local.query("SELECT name FROM sys.schemas ORDER BY name"),
    tables: await local.query("SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES"),
    lakehouse: await filesIn(lakehouses.local, "Files"),
    landingZone: await filesIn(mirroredDatabases.local, "Files/LandingZone"),
  };
}

describe("the doctor", () => {
  it("passes a sound destination through a COPY INTO round trip, and leaves nothing behind", async () => {
    const before = await everythingThere();
    const stateDir = join(local.scratch, "never", "made");
    const { findings, faults } = await diagnose(withIdentity({ expiresAt: inDays(90) }), { stateDir });
    expect(faults).toEqual([]);
    expect(findings.filter(({ status }) => status !== "ok")).toEqual([]);
    expect(findings.map(({ check }) => check)).toEqual(
      expect.arrayContaining(["OneLake", "conditions", "COPY INTO", "mirroring"]),
    );
    expect(await everythingThere()).toEqual(before);
    expect(existsSync(join(local.scratch, "never"))).toBe(false);
  });

  it.each([
    ["tenantId", randomUUID(), "TENANT_UNKNOWN", /tenant id/],
    ["clientId", randomUUID(), "CLIENT_UNKNOWN", /client id/],
    ["clientSecret", "canary-7Qx", "SECRET_WRONG", /refused the client secret/],
  ])("names a wrong %s", async (field, value, code, pattern) => {
    const { faults, text } = await diagnose(withIdentity({ [field]: value }));
    expect(faults).toEqual([`identity / sign-in: ${code}`]);
    expect(text).toMatch(pattern);
    expect(text).not.toContain("canary-7Qx");
  });

  it("fails where something on the way to OneLake ignores a stale If-Match", async () => {
    const effect = { kind: "ignoreHeader", name: "if-match" };
    await local.control.inject({ service: "onelake", match: "^PUT", times: 99, effect });
    const { faults, text } = await diagnose();
    expect(faults).toContain("mirrored database local / conditions: REQUEST_FAILED");
    expect(text).toContain("If-Match");
  });

  it("recognises the secret's id in place of its value", async () => {
    const { identity, keyId } = await administrator(local).newPrincipal();
    const { faults, text } = await diagnose({ identity: { ...identity, clientSecret: keyId } });
    expect(faults).toEqual(["identity / sign-in: SECRET_WRONG"]);
    expect(text).toContain("it is the secret's id and not its value");
  });

  it("names an expired secret", async () => {
    const { identity } = await administrator(local).newPrincipal({ password: { endDateTime: inDays(1) } });
    await local.control.advanceClock(2 * 86_400);
    expect((await diagnose({ identity })).faults).toEqual(["identity / sign-in: SECRET_EXPIRED"]);
  });

  it.each([
    [20.5, "SECRET_EXPIRING (warning)", "in 20 days"],
    [3.5, "SECRET_EXPIRING", "in 3 days"],
    [-1, "SECRET_EXPIRED", "has expired"],
  ])("tells of a secret with %d days left", async (days, code, words) => {
    const { faults, text } = await diagnose(withIdentity({ expiresAt: inDays(days) }));
    expect(faults).toEqual([`identity / expiry: ${code}`]);
    expect(text).toContain(words);
  });

  it("names the tenant setting", async () => {
    const { identity } = await administrator(local).newPrincipal();
    const turn = (enabled) =>
      administrator(local).rest("POST", "/admin/tenantsettings/ServicePrincipalAccessPermissionAPIs/update", {
        enabled,
      });
    await turn(false);
    onTestFinished(() => turn(true));
    const { faults, text } = await diagnose({ identity });
    expect(faults[0]).toBe("identity / Fabric API: TENANT_SETTING_OFF");
    expect(text).toContain("Service principals can call Fabric public APIs");
  });

  it("asks nothing of the Fabric API for a bare SQL endpoint", async () => {
    await local.control.inject({ service: "fabric", effect: { kind: "status", status: 401 }, times: 99 });
    const bare = {
      warehouses: { bare: { sql: local.manifest.warehouses.local.sql } },
      lakehouses: {},
      mirroredDatabases: {},
      events: {},
    };
    const { findings, faults } = await diagnose(bare);
    expect([faults, findings.find(({ check }) => check === "create table").status]).toEqual([[], "ok"]);
  });

  it("names a missing role once, and not each thing that follows from it", async () => {
    const { identity } = await administrator(local).newPrincipal({ role: null });
    expect((await diagnose({ identity })).faults).toEqual(["workspace / access: ROLE_MISSING"]);
  });

  it("finds that a Viewer can log in and write nothing", async () => {
    const { identity } = await administrator(local).newPrincipal({ role: "Viewer" });
    const { faults, text } = await diagnose({ identity });
    expect(faults).toEqual([
      "warehouse local / create table: ROLE_MISSING",
      "warehouse local / OneLake: ROLE_MISSING",
      "lakehouse local / OneLake: ROLE_MISSING",
      "mirrored database local / OneLake: ROLE_MISSING",
      "mirrored database local / mirroring: ROLE_MISSING",
    ]);
    expect(text).toContain("Viewer is not enough");
  });

  it("names a paused capacity without calling its items gone, and then the mirroring that stayed paused", async () => {
    await local.control.setCapacityPaused(true);
    const whilePaused = await diagnose();
    await local.control.setCapacityPaused(false);
    const afterwards = await diagnose();
    await administrator(local).rest(
      "POST",
      `${itemPath("mirroredDatabases", local.manifest.mirroredDatabases.local.item)}/startMirroring`,
    );
    expect(whilePaused.faults).toEqual(["workspace / capacity: CAPACITY_PAUSED"]);
    expect(afterwards.faults).toEqual(["mirrored database local / mirroring: MIRRORING_NOT_RUNNING"]);
    expect(afterwards.text).toContain("Resume replication");
  });

  it("names a staging lakehouse in another region, and a workspace on no capacity", async () => {
    const admin = administrator(local);
    const newWorkspace = async (capacityId) => {
      const { id } = await admin.rest("POST", "/workspaces", { displayName: unique("w"), capacityId });
      await admin.grant(local.info.ready.runtime.principalId, "Contributor", id);
      return id;
    };
    const workspaceId = await newWorkspace(
      (await local.control.addCapacity({ displayName: "far", region: "East US" })).id,
    );
    const { id } = await createItem(admin.fabric.rest, "lakehouses", workspaceId, { displayName: "far" });
    const { faults, text } = await diagnose(withWarehouse({ staging: { workspaceId, id } }));
    expect(faults).toEqual(["warehouse local / region: REGION_MISMATCH"]);
    expect(text).toMatch(/West Europe.*East US/);
    const staging = { workspaceId: await newWorkspace(undefined), id };
    expect((await diagnose(withWarehouse({ staging }))).faults).toEqual(["workspace / capacity: CAPACITY_MISSING"]);
  });

  it("names a wrong database, and gives the right one", async () => {
    const { faults, text } = await diagnose(withAddress({ database: "sales" }));
    expect(faults).toEqual([
      "warehouse local / address: SETTINGS_INVALID (warning)",
      "warehouse local / SQL login: SQL_LOGIN_FAILED",
    ]);
    expect(text).toContain('the database "sales", but it is "local_warehouse"');
  });

  it("names a wrong host, and gives the right one", async () => {
    const { faults, text } = await diagnose(withAddress({ host: "127.0.0.1" }));
    expect(faults[0]).toBe("warehouse local / address: SETTINGS_INVALID (warning)");
    expect(text).toContain(`Fabric gives ${local.info.ready.sqlHost}`);
    await local.control.inject({ service: "sql", match: "^LOGIN", effect: { kind: "drop" }, times: 99 });
    expect((await diagnose()).faults).toEqual(["warehouse local / SQL login: UNREACHABLE"]);
  });

  it("names a read-only endpoint in a warehouse's place", async () => {
    const { faults } = await diagnose(withWarehouse({ item: undefined, sql: local.manifest.lakehouses.local.sql }));
    expect(faults).toEqual(["warehouse local / create table: ENDPOINT_READ_ONLY"]);
  });

  it("names an item that is gone", async () => {
    const lakehouse = local.manifest.lakehouses.local;
    const lakehouses = { gone: { ...lakehouse, item: { ...lakehouse.item, id: randomUUID() } } };
    expect((await diagnose({ lakehouses })).faults).toEqual(["lakehouse gone / item: NOT_FOUND"]);
  });

  it.each([
    ["create table: ROLE_MISSING", "sql", "CREATE TABLE", { kind: "error", number: 262 }],
    ["OneLake: ROLE_MISSING", "onelake", "^PATCH .*parquet", { kind: "status", status: 403 }],
    ["COPY INTO: COPY_SOURCE_UNREADABLE", "sql", "^COPY INTO", { kind: "error", number: 13840 }],
  ])("reports %s, and still leaves nothing behind", async (fault, service, match, effect) => {
    const before = await everythingThere();
    await local.control.inject({ service, match, effect, times: 99 });
    expect((await diagnose({ lakehouses: {} })).faults).toEqual([`warehouse local / ${fault}`]);
    expect(await everythingThere()).toEqual(before);
  });

  it("is not misled by a COPY INTO whose reply was lost, and says what it could not remove", async () => {
    await local.control.inject({ service: "sql", match: "^COPY INTO", effect: { kind: "loseReply" } });
    await local.control.inject({ service: "sql", match: "^DROP TABLE", effect: { kind: "error", number: 229 } });
    const { faults, text } = await diagnose();
    expect(faults).toEqual(["warehouse local / tidying up: REQUEST_FAILED"]);
    await local.execute(`DROP TABLE ${/dbo\.\w+/.exec(text)[0]}`);
  });

  it("names a ledger that is gone, with the statement after which loads work again", async () => {
    const syncs = { crm: syncOf(local.file("crm.csv", "id\n1\n"), unique("t")) };
    const load = async () => (await runOnce(local.connect({ syncs, events: {} })))[0].failure?.code;
    await local.execute("CREATE SCHEMA fabdest");
    expect((await diagnose()).faults).toEqual([]);
    expect(await load()).toBeUndefined();
    await local.execute("DROP TABLE fabdest.ledger_v1");
    const { faults, text } = await diagnose();
    expect([faults, await load()]).toEqual([["warehouse local / ledger: STATE_UNREADABLE"], "STATE_UNREADABLE"]);
    await local.execute(/CREATE TABLE .*/s.exec(text)[0]);
    expect([(await diagnose()).faults, await load()]).toEqual([[], undefined]);
  });

  it("names a Kafka broker that hangs up", async () => {
    const broker = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    await once(broker, "listening");
    onTestFinished(() => void broker.close());
    const kafka = { brokers: [`127.0.0.1:${broker.address().port}`], topic: "events", tls: false };
    const { faults } = await diagnose({ events: { web: { ...local.manifest.events.events, kafka } } });
    expect(faults).toEqual([expect.stringMatching(/^events web \/ Kafka: (UNREACHABLE|QUEUE_UNAVAILABLE)$/)]);
  });

  it("names mirroring that is not running", async () => {
    const { workspaceId } = local.info.ready;
    const { rest } = administrator(local).fabric;
    const body = { displayName: unique("m"), definition: openMirroringDefinition("dbo") };
    const item = { workspaceId, id: (await createItem(rest, "mirroredDatabases", workspaceId, body)).id };
    await provisionedItem(rest, "mirroredDatabases", item);
    const { faults } = await diagnose({ mirroredDatabases: { idle: { item } } });
    expect(faults).toEqual(["mirrored database idle / mirroring: MIRRORING_NOT_RUNNING"]);
  });
});

describe("fabdest doctor", () => {
  it("reports every failure together, as text and as JSON, and exits with 1", async () => {
    const stack = newStack(
      local,
      {
        ...withIdentity({ expiresAt: inDays(1) }),
        ...withWarehouse({ item: undefined, sql: { host: local.info.ready.sqlHost, database: "nope" } }),
        syncs: { crm: syncOf(join(local.scratch, "absent.csv"), "t") },
      },
      { sources: { app: { writeKey: { env: "FABDEST_TEST_UNSET" } } } },
    );
    const args = ["doctor", "--outputs", stack.outputs, "--state-dir", join(stack.outputs, "state")];
    const [text, json] = await Promise.all([fabdest(args), fabdest([...args, "--json"])]);
    const failed = jsonLines(json.stdout).filter(({ status }) => status === "failed");
    const codes = ["SECRET_EXPIRING", "SQL_LOGIN_FAILED", "QUEUE_UNAVAILABLE", "SETTINGS_INVALID", "SOURCE_UNREADABLE"];
    expect([text.status, json.status, failed.map(({ code }) => code)]).toEqual([1, 1, codes]);
    for (const { code, problem, remedy } of failed) {
      expect(text.stdout).toContain(`${code}: ${problem}`);
      expect(text.stdout).toContain(remedy);
    }
    expect(text.stdout + json.stdout).not.toContain(stack.manifest.identity.clientSecret);
  });

  it("exits with 0 where all is well", async () => {
    expect(await local.fabdest(["doctor"])).toMatchObject({ status: 0, stdout: expect.stringContaining("0 failed") });
  });
});
