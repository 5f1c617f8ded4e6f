/** A workspace made for one run and then deleted: in the environment's tenant under `test:live`, else in an emulator. */
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, inject, vi } from "vitest";
import { startEmulator } from "../../emulator/index.js";
import { FabricClient } from "../../fabric/client.js";
import { chooseCapacity } from "../../fabric/control/capacities.js";
import { createItem, provisionedItem } from "../../fabric/control/items.js";
import { openMirroringDefinition, startIfNeverStarted } from "../../fabric/control/mirroring.js";
import { createWorkspace, deleteWorkspace, listWorkspaces, placeOnCapacity } from "../../fabric/control/workspaces.js";
import { connectionOf, readEnvironment } from "../../fabric/environment.js";
import { retry } from "../../fabric/retry.js";
import { connect } from "../../runtime/index.js";

export const COLLATIONS = {
  exact: "Latin1_General_100_BIN2_UTF8",
  folding: "Latin1_General_100_CI_AS_KS_WS_SC_UTF8",
};

async function pointAtEmulator(dir) {
  const emulator = await startEmulator({ dir });
  const { env, capacity } = emulator.info;
  const variables = { ...env, FABDEST_LIVE_CAPACITY: capacity.displayName, FABDEST_RETRY_DELAY_MS: "10" };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  return emulator;
}

async function makeItems({ rest, retryContext }, workspaceId) {
  const make = async (kind, displayName, fields) => {
    const { id } = await retry(retryContext, () => createItem(rest, kind, workspaceId, { displayName, ...fields }));
    const item = { workspaceId, id };
    return { item, sql: { host: (await provisionedItem(rest, kind, item)).sqlHost, database: displayName } };
  };
  const lakehouse = await make("lakehouses", "live_lakehouse", { creationPayload: { enableSchemas: true } });
  const warehouses = {};
  for (const [name, collationType] of Object.entries(COLLATIONS)) {
    const made = await make("warehouses", `live_${name}`, { creationPayload: { collationType } });
    warehouses[name] = { ...made, staging: lakehouse.item };
  }
  const mirror = await make("mirroredDatabases", "live_mirror", { definition: openMirroringDefinition("dbo") });
  await startIfNeverStarted(rest, mirror.item);
  return { warehouses, lakehouses: { live: { ...lakehouse, hasSchemas: true } }, mirroredDatabases: { live: mirror } };
}

/** The object is filled before the first test. */
export function useWorkspace() {
  const live = { name: `fabdest-live-${randomBytes(6).toString("hex")}` };
  const runtimes = [];
  let emulator;

  beforeAll(async () => {
    live.scratch = mkdtempSync(join(tmpdir(), "fabdest-live-"));
    if (!inject("usesEnvironment")) emulator = await pointAtEmulator(join(live.scratch, "fabric"));
    /** How long a SQL endpoint may lag its Delta files. */
    live.lagMs = emulator ? 15_000 : 10 * 60_000;
    const connection = connectionOf(readEnvironment());
    const fabric = new FabricClient({ ...connection, provisioning: true });
    live.fabric = fabric;
    live.capacity = await chooseCapacity(fabric.rest, process.env.FABDEST_LIVE_CAPACITY);
    const { id } = await createWorkspace(fabric.rest, { displayName: live.name, capacityId: live.capacity.id });
    live.workspace = await placeOnCapacity(fabric.rest, id, live.capacity.id);
    const items = await makeItems(fabric, id);
    // A new item refuses logins for a while, and only this client waits for that.
    for (const { sql } of Object.values(items).flatMap(Object.values)) await (await fabric.sql(sql)).query("SELECT 1");

    /** Connects with these parts of the manifest replaced. */
    live.connect = (overrides = {}) => {
      const manifest = { version: 1, hashKey: live.name, ...connection, ...items, ...overrides };
      runtimes.push(connect(manifest, { stateDir: join(live.scratch, "state") }));
      return runtimes.at(-1);
    };
    live.items = items;
    live.runtime = live.connect();
    live.sql = await fabric.sql(items.warehouses.exact.sql);
    live.files = await fabric.oneLake(items.lakehouses.live.item);
  });

  afterAll(async () => {
    const { fabric } = live;
    try {
      await Promise.all(runtimes.map((runtime) => runtime.close()));
      // By name, so that one whose creation lost its reply goes too.
      const find = async () => (await listWorkspaces(fabric.rest)).find(({ displayName }) => displayName === live.name);
      const made = live.capacity && (await find());
      if (made) await deleteWorkspace(fabric.rest, made.id);
    } catch (cause) {
      throw new Error(`Delete the workspace ${live.name} by hand.`, { cause });
    } finally {
      await fabric?.close();
      await emulator?.close();
      rmSync(live.scratch, { recursive: true, force: true });
    }
  });
  return live;
}
