/** A Destination's masks, views and roles, in that order, so that nothing is granted before it is masked. */
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { schemaName } from "../../core/events/names.js";
import { splitTableName } from "../../core/names.js";
import { OWN_SCHEMA } from "../../fabric/warehouse/own-schema.js";
import { parseColumnName } from "../access/securables.js";
import { ColumnMask } from "../resources/column-mask.js";
import { DatabaseRole } from "../resources/database-role.js";
import { View } from "../resources/view.js";
import type { DestinationArgs, RoleChoice } from "./arguments.js";
import type { Part } from "./contents.js";
import { syncDeclaresTable } from "./declared-tables.js";
import type { Items } from "./items.js";
import { referred, type Scope } from "./scope.js";

export interface Readers {
  resources: pulumi.Resource[];
  manualSteps: pulumi.Output<string[]>;
}

/** Those whose removal lays data open. */
export function outlineProtections({ masks = {}, roles = {} }: DestinationArgs): Record<string, Part> {
  const denying = Object.entries(roles).filter(([, { deny }]) => deny !== undefined);
  return Object.fromEntries([
    ...Object.keys(masks).map((key) => [
      z.core.toDotPath(["masks", key]),
      { protects: `the values of ${key}, unless that column is dropped or renamed` },
    ]),
    ...denying.map(([key]) => [
      z.core.toDotPath(["roles", key]),
      { protects: "what it denied to members who have other rights" },
    ]),
  ]);
}

const mentions = (sql: string, name: string): boolean => sql.toLowerCase().includes(name.toLowerCase());
const THREE_PART_NAME = /[\w\]]\.\[?\w+\]?\.[\w[]/;

/** Whether the view may read a table that only a job's first load makes. */
function readsLoadedTables(scope: Scope, args: DestinationArgs, sql: pulumi.Input<string>): pulumi.Output<boolean> {
  const syncs = Object.values(args.syncs ?? {});
  const names = {
    namespaces: Object.values(args.events ?? {}).map(({ namespace }) => namespace),
    tables: syncs.filter((sync) => !syncDeclaresTable(sync, syncs)).map(({ table }) => table),
  };
  return scope.checked({ ...names, sql }).apply(({ namespaces, tables, sql: text }) => {
    const loaded = [...namespaces.map(schemaName), ...tables.map((table) => splitTableName(table).table)];
    return loaded.some((name) => mentions(text, name)) || (args.mirrors !== undefined && THREE_PART_NAME.test(text));
  });
}

/** Rows pass through staging tables, which have neither masks nor column rights. */
function denialsOf({ deny }: RoleChoice, { masks }: DestinationArgs): RoleChoice["deny"] {
  if (deny === undefined && masks === undefined) return undefined;
  return pulumi.output(deny).apply((given = []) => [...new Set([...given, `${OWN_SCHEMA}.*`])]);
}

export function declareReaders(scope: Scope, items: Items, args: DestinationArgs, tables: pulumi.Resource[]): Readers {
  const { name: prefix } = scope;
  const after = (...resources: pulumi.Resource[]): Scope["options"] => ({
    ...scope.options,
    dependsOn: [...tables, ...resources],
  });
  const warehouseOf = (
    section: string,
    name: string,
    key: string | undefined,
  ): Items["warehouses"][string]["sql"] | NonNullable<Items["warehouses"][string]["item"]> => {
    const { item, sql } = referred(items.warehouses, key, z.core.toDotPath([section, name, "warehouse"]));
    return item ?? sql;
  };

  const masks = Object.entries(args.masks ?? {}).map(([key, choice]) => {
    const { mask, warehouse } = typeof choice === "string" ? { mask: choice, warehouse: undefined } : choice;
    const { schema, table, column } = scope.checked(key).apply(parseColumnName);
    return new ColumnMask(
      `${prefix}-${key}`,
      { warehouse: warehouseOf("masks", key, warehouse), schema, table, column, mask },
      after(),
    );
  });

  const choices = args.views ?? {};
  const views = new Map<string, View>();
  const waits: pulumi.Output<boolean>[] = [];
  /** A view comes after those that its text names. `path` holds the views that wait for this one. */
  const declareView = (key: string, path: string[]): View => {
    const known = views.get(key);
    if (known) return known;
    const { warehouse, ...choice } = choices[key] as (typeof choices)[string];
    const names = (other: string): boolean =>
      typeof choice.sql === "string" && mentions(choice.sql.replace(/[[\]"]/g, ""), other.replace(/^dbo\.|[[\]]/g, ""));
    const used = Object.keys(choices)
      .filter((other) => ![key, ...path].includes(other) && names(other))
      .map((other) => declareView(other, [key, ...path]));
    const own = readsLoadedTables(scope, args, choice.sql);
    const waitForObjects = pulumi.all([own, ...(used.length > 0 ? waits : [])]).apply((each) => each.includes(true));
    waits.push(own);
    const { schema, table: name } = scope.checked(key).apply(splitTableName);
    const settings = { warehouse: warehouseOf("views", key, warehouse), schema, name, ...choice, waitForObjects };
    const made = new View(`${prefix}-${key}`, settings, after(...masks, ...used));
    views.set(key, made);
    return made;
  };
  for (const key of Object.keys(choices)) declareView(key, []);

  const waitForObjects = pulumi.all(waits).apply((each) => each.includes(true));
  const roles: DatabaseRole[] = [];
  // Each comes after the one before, which it may have among its members.
  for (const [name, { warehouse, ...role }] of Object.entries(args.roles ?? {})) {
    const settings = {
      warehouse: warehouseOf("roles", name, warehouse),
      name,
      ...role,
      deny: denialsOf(role, args),
      waitForObjects,
    };
    roles.push(new DatabaseRole(`${prefix}-${name}`, settings, after(...masks, ...views.values(), ...roles.slice(-1))));
  }
  const manualSteps = pulumi.all(roles.map((role) => role.manualSteps)).apply((steps) => [...new Set(steps.flat())]);
  return { resources: [...masks, ...views.values(), ...roles], manualSteps };
}
