/** Declares, reads and drops mirrored tables, without rows. */
import type { Column } from "../../core/column-types.js";
import { evolve, type Shape, sameShape } from "../../core/mirror/shape.js";
import type { TableName } from "../../core/names.js";
import type { FabricClient } from "../client.js";
import { commit } from "./commit.js";
import { stageEmptyFile } from "./data-files.js";
import { PARTNER_EVENTS } from "./layout.js";
import { EMPTY_TABLE, emptied } from "./state.js";
import { type LandingZone, TableStore } from "./store.js";
import { hasLostFolder, inspect, settle } from "./view.js";

/** The key and columns, with those that sources have added. Undefined where there is no such table. It writes nothing. */
export async function readTable(fabric: FabricClient, zone: LandingZone, name: TableName): Promise<Shape | undefined> {
  const view = await inspect(await TableStore.open(fabric, zone, name));
  const table = hasLostFolder(view) ? undefined : view.table;
  return table && { key: table.key, columns: table.columns.map(({ name, type }) => ({ name, type })) };
}

/**
 * Makes the table, takes its folder over, or adds columns to it; a repeat does nothing. A change that would stop the
 * table is refused. Until the key's types are known the table is only recorded, and it appears with its first rows.
 */
export async function declareTable(
  fabric: FabricClient,
  zone: LandingZone,
  name: TableName,
  wanted: { key: string[]; columns: Column[] },
): Promise<Shape> {
  const store = await TableStore.open(fabric, zone, name);
  const view = await settle(store);
  const { table: before } = view;
  const shape = evolve(store.label, before, wanted);
  const { key, columns } = shape;
  const isComplete = columns.length > 0 && key.every((each) => columns.some((column) => column.name === each));
  const showsMore = !before || before.nextFile === 1 || columns.length > before.columns.length;
  await commit(store, {
    files: isComplete && showsMore ? [await stageEmptyFile(store, columns)] : [],
    decide(current) {
      const next = evolve(store.label, current, shape);
      const isRecorded = current && (current.seal || !current.folder) && !(isComplete && current.nextFile === 1);
      return isRecorded && !hasLostFolder(view) && sameShape(current, next)
        ? "unchanged"
        : { ...EMPTY_TABLE, ...current, ...next };
    },
  });
  return shape;
}

/** Deletes the table with its rows and positions, and waits until it has left Fabric. No other table is touched. */
export async function dropTable(fabric: FabricClient, zone: LandingZone, name: TableName): Promise<void> {
  await commit(await TableStore.open(fabric, zone, name), { files: [], dropping: true, decide: () => "dropped" });
}

/** As `dropTable`, for a table that is about to be declared anew. Its changes then wait for a full extract. */
export async function emptyTable(fabric: FabricClient, zone: LandingZone, name: TableName): Promise<void> {
  const store = await TableStore.open(fabric, zone, name);
  await commit(store, { files: [], dropping: true, decide: (table) => (table ? emptied(table) : "dropped") });
}

/** Tells Fabric's monitoring who writes to the database, unless a writer already has. */
export async function announceWriter(store: TableStore, sourceType: string): Promise<void> {
  if (await store.files.stat(PARTNER_EVENTS)) return;
  const sourceInfo = { sourceType, sourceVersion: "1", additionalInformation: {} };
  const name = await store.stage([Buffer.from(JSON.stringify({ partnerName: "fabric-destination", sourceInfo }))]);
  if ((await store.files.rename(store.stagedPath(name), PARTNER_EVENTS)) === "conflict") await store.tidy([name]);
}
