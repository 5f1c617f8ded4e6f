/** A stream keeps discarded values and rejected events beside its tables, where no mask or column right reaches them. */
import { z } from "zod";
import { DISCARDS_TABLE, REJECTED_TABLE, schemaName } from "../../core/events/names.js";
import type { InputProblem } from "../engine/definition.js";
import { holdsUnknown } from "../engine/inputs.js";
import { parseColumnName, parseSecurables } from "./securables.js";

interface Declared {
  events?: Record<string, { namespace: string }> | undefined;
  masks?: Record<string, unknown> | undefined;
  roles?: Record<string, Partial<Record<"grant" | "deny", string[]>>> | undefined;
}

/** The roles that are granted a stream's whole schema, although a part of it is hidden from them. */
export function grantsOfSideTables({ events = {}, masks = {}, roles = {} }: Declared): InputProblem[] {
  const schemas = Object.values(events).flatMap(({ namespace }) =>
    holdsUnknown(namespace) ? [] : schemaName(namespace),
  );
  const masked = Object.keys(masks).map((key) => parseColumnName(key).schema);
  return Object.entries(roles).flatMap(([name, { grant = [], deny = [] }]) => {
    if (holdsUnknown([grant, deny])) return [];
    const [granted, denied] = [grant.flatMap(parseSecurables), deny.flatMap(parseSecurables)];
    const open = schemas.find((schema) => {
      const own = denied.filter((each) => each.schema === schema);
      const isDenied = (table: string): boolean =>
        own.some(({ object = table, column }) => object === table && !column);
      const hasAll = granted.some((each) => each.object === undefined && (each.schema ?? schema) === schema);
      return hasAll && (masked.includes(schema) || own.length > 0) && ![DISCARDS_TABLE, REJECTED_TABLE].every(isDenied);
    });
    if (open === undefined) return [];
    const reason =
      `It covers ${open}.${DISCARDS_TABLE} and ${open}.${REJECTED_TABLE}, which can hold in plain text what is masked ` +
      "or denied in that schema. Grant single tables or views, or deny those two.";
    return { property: z.core.toDotPath(["roles", name, "grant"]), reason };
  });
}
