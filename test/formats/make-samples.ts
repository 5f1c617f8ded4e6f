/**
 * `node --import tsx test/formats/make-samples.ts NAME` has the product make the samples in samples/NAME. Each is
 * caught half-way through its work. A new version of a format gets a new folder; the old ones never change.
 */
import { cpSync, mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { connect, loadEvents, mirror, openEventStream, runOnce, startCollector, sync } from "../../runtime/index.js";
import { startLocal } from "../support/local.js";
import { deploy } from "./stack.js";
import { dumpLandingZone, dumpWarehouse, save } from "./stores.js";

const folder = join(import.meta.dirname, "samples", process.argv[2]);
const track = (label: string) => ({ type: "track", event: "Paid", userId: "u1", properties: { label } });

/** The events have no `messageId`, so their ids are derived, and must stay the same from release to release. */
async function events(local): Promise<void> {
  save(join(folder, "inputs/events.jsonl"), `${JSON.stringify(track("filed"))}\n`);
  await loadEvents(local.runtime, join(folder, "inputs/events.jsonl"));
  const source = { kind: "file" as const, path: local.file("people.csv", "id\n1\n") };
  await sync(local.runtime, { table: "people", key: ["id"], mode: "upsert", source });

  const stream = openEventStream(local.runtime);
  const collector = await startCollector([stream], { port: 0 });
  const post = (label: string) => {
    const headers = { authorization: `Basic ${btoa("local:")}` };
    return fetch(`${collector.url}/v1/track`, { method: "POST", headers, body: JSON.stringify(track(label)) });
  };
  await post("released");
  await runOnce(local.runtime);
  await post("in one table");
  await local.control.inject({ service: "sql", match: "^MERGE.*\\[paid\\]", effect: { kind: "error", number: 8134 } });
  await runOnce(local.runtime);
  // This seals the segment, so that the next request opens another.
  await stream.queue.pending();
  await post("waiting");
  cpSync(local.runtime.stateDir, join(folder, "state"), { recursive: true });
  await collector.close();
  await stream.close();
  save(join(folder, "warehouse.sql"), await dumpWarehouse(local.runtime, ["fabdest", "events"]));
}

/** The second file is committed, but has not been renamed to its number. */
async function landingZone(local): Promise<void> {
  const path = join(folder, "inputs/orders");
  const publish = (number: number) => {
    save(join(path, `${number}.csv`), `id,amount\n${number},${number}.50\n`);
    utimesSync(join(path, `${number}.csv`), number, number);
    const source = { kind: "folder" as const, path, settleSeconds: 0 };
    return mirror(local.runtime, { table: "sap.orders", columns: { id: "int", amount: "decimal(9,2)" }, source });
  };
  await publish(1);
  await local.control.inject({
    service: "onelake",
    match: "02\\.parquet.* FROM",
    effect: { kind: "status", status: 400 },
  });
  await publish(2).catch(() => {});
  await dumpLandingZone(local, join(folder, "landing-zone"));
}

const PROGRAM = `const made = new fabric.Destination("acme", {
  workspace: { name: "Acme" },
  mirroredDatabases: { mirror: {} },
  events: { web: { namespace: "web", sources: { site: { writeKey: "sample" } } } },
  syncs: { people: { table: "crm.people", key: ["id"], mode: "upsert", columns: { id: "int", name: "varchar(20)" } } },
  mirrors: { orders: { table: "orders", key: ["id"], columns: { id: "int", amount: "decimal(9,2)" } } },
});
export const destination = made.manifest;
`;

async function stack(local): Promise<void> {
  const { samples, fit } = await deploy(local, PROGRAM);
  const runtime = connect(fit(samples.manifest), { stateDir: local.scratch });
  save(join(folder, "owners.sql"), await dumpWarehouse(runtime, ["fabdest"]));
  await runtime.close();
  save(join(folder, "inputs/program.js"), PROGRAM);
  save(join(folder, "manifest.json"), `${samples.manifest}\n`);
  save(join(folder, "pulumi-resources.json"), `${samples.resources}\n`);
}

mkdirSync(folder);
const local = await startLocal();
try {
  await events(local);
  await landingZone(local);
  await stack(local);
} finally {
  await local.close();
}
