import { randomBytes } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import type { Definition } from "../engine/definition.js";
import { FabricResource } from "../engine/resource.js";

/** It has no inputs, so nothing can replace it. */
export const hashKey: Definition<Record<string, never>, { value: string }> = {
  type: "HashKey",
  schema: z.strictObject({}),
  outputs: ["value"],
  secretOutputs: ["value"],
  identity: () => [],
  fixed: [],

  create: async () => ({ id: "hash-key", value: randomBytes(32).toString("hex") }),
  read: async () => ({}),
  update: async ({ value }) => ({ value }),
  delete: async () => {},
};

class HashKey extends FabricResource {
  declare readonly value: pulumi.Output<string>;
}

/** By the engine's connection, as one process may run several programs. */
const keys = new WeakMap<object, HashKey>();

/** One for the stack, and no Destination's child, so that it outlasts a change of a Destination's Pulumi name. */
export function stackHashKey(): pulumi.Output<string> {
  const run = pulumi.runtime.getMonitor() ?? keys;
  const key = keys.get(run) ?? new HashKey(hashKey, "fabdest", {});
  keys.set(run, key);
  return key.value;
}
