/** A Destination's workspaces and items, new or existing. */
import * as pulumi from "@pulumi/pulumi";
import { DEFAULT_SCHEMA } from "../../core/names.js";
import type { ItemKind } from "../../fabric/control/items.js";
import { getCapacity, getItem, getWorkspace } from "../lookups.js";
import type { ItemResource } from "../resources/item.js";
import { Lakehouse } from "../resources/lakehouse.js";
import { MirroredDatabase } from "../resources/mirrored-database.js";
import { Warehouse } from "../resources/warehouse.js";
import { Workspace } from "../resources/workspace.js";
import type { DestinationArgs, WarehouseChoice, WorkspaceChoice } from "./arguments.js";
import { mapValues, mistake, referred, type Scope } from "./scope.js";

type Text = pulumi.Output<string>;

export interface ItemHome {
  /** Its part of the children's Pulumi names. */
  label: string;
  id: Text;
  /** It is `existing` or adopted, so others used it first. */
  isBorrowed: boolean;
  /** Looks it up, so that a preview knows it even of a new workspace. */
  region(): pulumi.Output<string | undefined>;
}

interface Item {
  place: ItemHome;
  item: { workspaceId: Text; id: Text };
  sql: { host: Text; database: Text };
}

export interface Items {
  workspace: ItemHome;
  warehouses: Record<string, Omit<Item, "item"> & Partial<Item> & WarehouseUse>;
  lakehouses: Record<string, Item & { hasSchemas: pulumi.Output<boolean> }>;
  mirroredDatabases: Record<string, Item & { defaultSchema: Text }>;
}

interface WarehouseUse {
  staging: pulumi.Output<{ workspaceId: string; id: string }> | undefined;
  maxConnections: WarehouseChoice["maxConnections"];
}

function declarePlace(scope: Scope, label: string, choice: WorkspaceChoice): ItemHome {
  const { name, options, deleteOnDestroy } = scope;
  if ("existing" in choice) {
    const found = getWorkspace(scope.checked(choice.existing));
    return { label, id: found.id, isBorrowed: true, region: () => found.apply(({ region }) => region) };
  }
  const { id, region } = new Workspace(`${name}-${label}`, { ...choice, deleteOnDestroy }, options);
  return {
    label,
    id,
    isBorrowed: Boolean(choice.adopt),
    region: () => (choice.capacity === undefined ? region : getCapacity(scope.checked(choice.capacity)).region),
  };
}

/** Fabric loads a warehouse only from files in its own region. */
function stagingFor(key: string, place: ItemHome, lakehouse: Item): WarehouseUse["staging"] {
  if (lakehouse.place === place) return pulumi.output(lakehouse.item);
  const checked = pulumi.all([place.region(), lakehouse.place.region()]).apply(([here, there]) => {
    if (!here || !there || here === there) return;
    const reason = `The lakehouse is in ${there} and the warehouse in ${here}. Stage in a lakehouse in ${here}.`;
    throw mistake(`warehouses.${key}.staging`, reason);
  });
  return checked.apply(() => pulumi.output(lakehouse.item));
}

export function withDefaultItems(args: DestinationArgs): Pick<DestinationArgs, ItemKind> {
  const syncs = Object.values(args.syncs ?? {});
  const hasAny = (entries = {}): boolean => Object.keys(entries).length > 0;
  const needsWarehouse = hasAny(args.events) || hasAny(args.views) || syncs.some(({ on }) => on !== "lakehouse");
  const warehouses = args.warehouses ?? (needsWarehouse ? { warehouse: {} } : undefined);
  return {
    warehouses,
    lakehouses: args.lakehouses ?? (hasAny(warehouses) || syncs.length > 0 ? { lakehouse: {} } : undefined),
    mirroredDatabases: args.mirroredDatabases ?? (hasAny(args.mirrors) ? { mirror: {} } : undefined),
  };
}

export function declareItems(scope: Scope, args: DestinationArgs): Items {
  const { options, deleteOnDestroy } = scope;
  if (typeof args.workspace !== "object") throw mistake("workspace", "Give { name } for a new one, or { existing }.");
  const workspace = declarePlace(scope, "workspace", args.workspace);
  const others = mapValues(args.workspaces, (choice, key) => declarePlace(scope, `workspace-${key}`, choice));
  const choices = withDefaultItems(args);

  const placeOf = (kind: ItemKind, key: string, name: string | undefined): ItemHome =>
    name === undefined ? workspace : referred(others, name, `${kind}.${key}.workspace`);
  const common = (place: ItemHome): { workspaceId: Text; deleteOnDestroy?: boolean } => ({
    workspaceId: place.id,
    deleteOnDestroy,
  });
  const find = (kind: ItemKind, place: ItemHome, existing: pulumi.Input<string>): ReturnType<typeof getItem> =>
    getItem(kind, place.id, scope.checked(existing));
  const itemOf = (place: ItemHome, { id, sqlHost, name }: Pick<ItemResource, "id" | "sqlHost" | "name">): Item => ({
    place,
    item: { workspaceId: place.id, id },
    sql: { host: sqlHost, database: name },
  });

  const lakehouses = mapValues(choices.lakehouses, ({ workspace: where, ...choice }, key) => {
    const place = placeOf("lakehouses", key, where);
    if ("existing" in choice) {
      const found = find("lakehouses", place, choice.existing);
      return { ...itemOf(place, found), hasSchemas: found.apply(({ defaultSchema }) => defaultSchema !== undefined) };
    }
    const made = new Lakehouse(
      `${scope.name}-${key}`,
      { ...common(place), ...choice, name: choice.name ?? key },
      options,
    );
    return { ...itemOf(place, made), hasSchemas: made.enableSchemas };
  });

  const mirroredDatabases = mapValues(choices.mirroredDatabases, ({ workspace: where, ...choice }, key) => {
    const place = placeOf("mirroredDatabases", key, where);
    if ("existing" in choice) {
      const found = find("mirroredDatabases", place, choice.existing);
      return { ...itemOf(place, found), defaultSchema: found.apply((item) => item.defaultSchema ?? DEFAULT_SCHEMA) };
    }
    const settings = { ...common(place), ...choice, name: choice.name ?? key };
    const made = new MirroredDatabase(`${scope.name}-${key}`, settings, options);
    return { ...itemOf(place, made), defaultSchema: made.defaultSchema };
  });

  const warehouses = mapValues(choices.warehouses, ({ workspace: where, staging, maxConnections, ...choice }, key) => {
    const place = placeOf("warehouses", key, where);
    const all = Object.values(lakehouses);
    const lakehouse =
      staging === undefined
        ? (all.find((each) => each.place === place) ?? all[0])
        : referred(lakehouses, staging, `warehouses.${key}.staging`);
    const use = { staging: lakehouse && stagingFor(key, place, lakehouse), maxConnections };
    if ("host" in choice) {
      return { place, sql: { host: pulumi.output(choice.host), database: pulumi.output(choice.database) }, ...use };
    }
    const item =
      "existing" in choice
        ? find("warehouses", place, choice.existing)
        : new Warehouse(`${scope.name}-${key}`, { ...common(place), ...choice, name: choice.name ?? key }, options);
    return { ...itemOf(place, item), ...use };
  });

  return { workspace, warehouses, lakehouses, mirroredDatabases };
}
