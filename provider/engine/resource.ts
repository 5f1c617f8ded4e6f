/** The program's side of a resource. */
import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Definition } from "./definition.js";
import { type Deployer, deployerFor } from "./deployer.js";
import { labelOf, writeNote } from "./program-notes.js";

/** A value in which any part may be an output of another resource. */
export type DeepInput<T> = pulumi.Input<T extends object ? { [K in keyof T]: DeepInput<T[K]> } : T>;

/** Arguments, from the schema that checks them. The `Plain` ones decide what is declared, so they are no outputs. */
export type ArgsOf<Schema extends z.ZodType, Plain extends PropertyKey = "deleteOnDestroy", T = z.input<Schema>> = {
  [K in keyof T]: K extends Plain ? T[K] : DeepInput<Exclude<T[K], undefined>>;
};

type Kind = Pick<Definition<never, Record<string, unknown>>, "type" | "outputs" | "secretOutputs" | "holdsData"> & {
  schema: z.ZodObject;
};

/**
 * The provider's code as every state file stores it. It only loads the installed package, so an upgrade shows no
 * diff. Old state depends on this subpath and this function for good. The working folder is the program's.
 */
function stubFor(type: string): string {
  const load = 'require("node:module").createRequire(process.cwd() + "/")';
  return `exports.handler = () => ${load}("fabric-destination/host").providerFor("${type}");`;
}

export function stackName(): string {
  return `${pulumi.getProject()}/${pulumi.getStack()}`;
}

/** Once at once, and again with the object's name, which may never become known in this run. */
function noteInProgram(type: string, declaredAs: string, args: pulumi.Inputs): void {
  const engine = pulumi.runtime.getEngine() as { getChannel(): { getTarget(): string } } | undefined;
  if (!engine) return;
  const [engineAddr, stack] = [engine.getChannel().getTarget(), stackName()];
  writeNote(engineAddr, stack, { type, declaredAs });
  // A table that is being renamed is still the object of its earlier name.
  if (args.renamedFrom !== undefined) return;
  const { name, principalId, column } = args;
  pulumi
    .output({ name, principalId, column })
    .apply((known) => writeNote(engineAddr, stack, { type, declaredAs, label: labelOf(known) }));
}

export abstract class FabricResource extends pulumi.CustomResource {
  constructor(kind: Kind, name: string, args: pulumi.Inputs, options: pulumi.CustomResourceOptions = {}) {
    const properties = {
      // The SDK gives a resource only the properties that are named here, even where the provider fills in a default.
      ...Object.fromEntries([...Object.keys(kind.schema.shape), ...kind.outputs].map((key) => [key, undefined])),
      ...args,
      owner: stackName(),
      declaredAs: name,
      __provider: stubFor(kind.type),
    };
    // The provider keeps the data in any case; this makes the preview say so.
    const retained = kind.holdsData && !args.deleteOnDestroy ? { retainOnDelete: true } : {};
    const defaults = { additionalSecretOutputs: kind.secretOutputs, ...retained };
    super(`pulumi-nodejs:dynamic/fabric:${kind.type}`, name, properties, pulumi.mergeOptions(defaults, options));
    noteInProgram(kind.type, name, args);
  }
}

/** For look-ups, which run in the program. */
export function programDeployer(): Deployer {
  return deployerFor(pulumi.runtime.getConfig);
}
