/** What can be wrong with a job's source only in the light of the rest of its Destination. */
import type { z } from "zod";
import { jobProperty } from "../../core/manifest/deployment.js";
import { parseStorePath } from "../../core/manifest/stores.js";
import type { ItemKind } from "../../fabric/control/items.js";
import type { InputProblem } from "../engine/definition.js";
import { holdsUnknown } from "../engine/inputs.js";
import type { DestinationArgs, destinationSchema } from "./arguments.js";
import { withDefaultItems } from "./items.js";

type Source = Partial<Record<"kind" | "path" | "on" | "item", string>>;

/** Of the item whose SQL endpoint a query reads. */
export function itemKindOf(on: string | undefined): ItemKind {
  if (on === "lakehouse") return "lakehouses";
  return on === "mirror" ? "mirroredDatabases" : "warehouses";
}

function problemWith(
  { kind, path, on, item }: Source,
  items: Pick<DestinationArgs, ItemKind>,
): InputProblem | undefined {
  const unlessDeclared = (property: string, itemKind: ItemKind, key: string | undefined): InputProblem | undefined => {
    const keys = Object.keys(items[itemKind] ?? {});
    if (key === undefined ? keys.length === 1 : keys.includes(key)) return undefined;
    return {
      property,
      reason: keys.length > 0 ? `Name one of the ${itemKind}: ${keys.join(", ")}.` : `Declare it in ${itemKind}.`,
    };
  };
  if (holdsUnknown([kind, path, on, item])) return undefined;
  if (kind === "fabric") return unlessDeclared("item", itemKindOf(on), item);
  const at = path === undefined ? undefined : parseStorePath(path);
  if (at?.store === "lakehouse") return unlessDeclared("path", "lakehouses", at.lakehouse);
  if (at?.store !== "azure" || !at.sas) return undefined;
  return { property: "path", reason: "Its signature would be stored unencrypted. Give that in store.sas instead." };
}

export function unusableSources(inputs: z.output<typeof destinationSchema>): InputProblem[] {
  const items = withDefaultItems(inputs as DestinationArgs);
  return (["syncs", "mirrors"] as const).flatMap((section) =>
    Object.entries(inputs[section] ?? {}).flatMap(([name, { source = {} }]) => {
      const problem = problemWith(source as Source, items);
      return problem ? { ...problem, property: `${jobProperty(section, name)}.source.${problem.property}` } : [];
    }),
  );
}
