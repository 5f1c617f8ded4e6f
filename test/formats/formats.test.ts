// Each folder under samples/ holds what one release stored. Every later release must carry on from it.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { ownersOf, recordOwner } from "../../provider/tables/owners.js";
import { connect, declaredSync, loadEvents, mirror, query, runOnce, status, sync } from "../../runtime/index.js";
import { expectNoChanges } from "../provider/support.js";
import { startLocal, useLocal } from "../support/local.js";
import { pulumiCli } from "../support/pulumi.js";
import { deploy } from "./stack.js";
import { restoreLandingZone, restoreWarehouse } from "./stores.js";

const samples = join(import.meta.dirname, "samples");

describe.each(readdirSync(samples).filter((name) => !name.startsWith(".")))("the samples %s", (name) => {
  const local = useLocal();
  const sample = (path: string): string => join(samples, name, path);
  const column = async (sql: string) => (await local.query(sql)).map((row) => Object.values(row)[0]);

  test("the spool and the ledger give each table the events that it lacks, under the same ids", async () => {
    await restoreWarehouse(local, readFileSync(sample("warehouse.sql"), "utf8"));
    cpSync(sample("state"), local.runtime.stateDir, { recursive: true });
    const [job] = (await status(local.runtime)).jobs;
    expect(job.failure).toMatchObject({ code: "SQL_FAILED", count: 1 });
    expect(await column("SELECT label FROM events.paid ORDER BY label")).toEqual(["filed", "released"]);

    expect(await runOnce(local.runtime)).toEqual([{ kind: "events", name: "events", failure: undefined }]);
    const labels = await column("SELECT label FROM events.paid ORDER BY label");
    expect(labels).toEqual(["filed", "in one table", "released", "waiting"]);
    const idsOf = (table: string) => column(`SELECT id FROM events.${table} ORDER BY id`);
    expect(await idsOf("tracks")).toEqual(await idsOf("paid"));
  });

  test("the ledger knows a file, and a later version of it", async () => {
    expect((await loadEvents(local.runtime, sample("inputs/events.jsonl"))).tables).toEqual([]);
    const line = readFileSync(sample("inputs/events.jsonl"), "utf8");
    await loadEvents(local.runtime, local.file("grown.jsonl", line + line.replace("filed", "filed later")));
    const labels = await column("SELECT label FROM events.paid WHERE label LIKE 'filed%' ORDER BY label");
    expect(labels).toEqual(["filed", "filed later"]);
  });

  test("the landing zone's claim is carried out, and only the new file is published after it", async () => {
    await restoreLandingZone(local, sample("landing-zone"));
    const path = join(local.scratch, "orders");
    cpSync(sample("inputs/orders"), path, { recursive: true });
    writeFileSync(join(path, "3.csv"), "id,amount\n3,3.50\n");
    const source = { kind: "folder", path, settleSeconds: 0 };
    expect(await mirror(local.runtime, { table: "sap.orders", source }, { wait: true })).toMatchObject({ files: 1 });
    expect(await local.query("SELECT id, amount FROM sap.orders ORDER BY id", "mirror")).toEqual(
      [1, 2, 3].map((id) => ({ id, amount: `${id}.50` })),
    );
  });

  test("the record of owners knows the stack's table", async () => {
    const other = await startLocal();
    onTestFinished(() => other.close());
    await restoreWarehouse(other, readFileSync(sample("owners.sql"), "utf8"));
    const sql = await other.runtime.fabric.sql(other.manifest.warehouses.local.sql);
    await recordOwner(sql, "[crm].[people]", "another/stack");
    expect((await ownersOf(sql, "[crm].[people]")).sort()).toEqual(["another/stack", "sample/test"]);
  });

  test.skipIf(!pulumiCli)("the stack upgrades with nothing touched, and its manifest runs every job", async () => {
    const read = (path: string): string => readFileSync(sample(path), "utf8");
    const { project, fit, replaceResources } = await deploy(local, read("inputs/program.js"));
    replaceResources(fit(read("pulumi-resources.json")));
    const sentBefore = (await local.control.requests()).length;
    const before = project.resources();
    const { changes } = await project.up({ refresh: true });
    // Of the first release's resources, only the one that held all the jobs' settings is updated.
    expect(Object.keys(changes).filter((kind) => !["same", "create", "update"].includes(kind))).toEqual([]);
    const kept = ({ type }) => type.includes("/fabric:") && !type.endsWith("DestinationSettings");
    const stored = (resources) => resources.filter(kept).map(({ urn, id, outputs }) => [urn, id, outputs.updatedAt]);
    expect(stored(project.resources())).toEqual(expect.arrayContaining(stored(before)));
    const sent = (await local.control.requests()).slice(sentBefore).map(({ text }) => text);
    expect(sent.filter((text) => !/^(GET|HEAD|SELECT|SET|LOGIN) |oauth2|getMirroringStatus/i.test(text))).toEqual([]);
    expectNoChanges(await project.preview());

    const runtime = connect(fit(read("manifest.json")), { stateDir: local.scratch });
    onTestFinished(() => runtime.close());
    const source = (content: string) => ({ kind: "file", path: local.file("rows.csv", content) });
    await loadEvents(runtime, sample("inputs/events.jsonl"));
    await sync(runtime, { ...declaredSync(runtime, "people"), source: source("id,name\n1,Ada\n") });
    await mirror(runtime, { ...runtime.manifest.mirrors.orders, source: source("id,amount\n1,2\n") }, { wait: true });
    expect(await query(runtime, "SELECT label, name FROM web.paid CROSS JOIN crm.people")).toEqual([
      { label: "filed", name: "Ada" },
    ]);
    expect(await query(runtime, "SELECT amount FROM orders", { on: "mirror" })).toEqual([{ amount: "2.00" }]);
  });
});
