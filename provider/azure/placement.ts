/** Where a component's resources go, and which of them outlast the stack. */
import { ResourceGroup } from "@pulumi/azure-native/resources/index.js";
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { excerpt, FabdestError } from "../../core/errors.js";
import { parseSettings } from "../../core/manifest/fields.js";

export interface PlacementArgs {
  /** An Azure region, such as `westeurope`. */
  location: pulumi.Input<string>;
  /**
   * Default: a group of the component's own, which is kept with the data. Azure deletes all that is in a group with
   * the group, so give only one that outlasts this stack.
   */
  resourceGroupName?: pulumi.Input<string>;
  tags?: pulumi.Input<Record<string, pulumi.Input<string>>>;
  /** Delete what holds data when the component leaves the program or the stack is destroyed. Default false. */
  deleteOnDestroy?: boolean;
}

export interface AzurePlacement {
  /** The component's, from which its resources' names derive. */
  name: string;
  /** The inputs that every top-level Azure resource takes. */
  site: { resourceGroupName: pulumi.Input<string>; location: pulumi.Input<string>; tags: PlacementArgs["tags"] };
  child: pulumi.CustomResourceOptions;
  /** In place of `child`, for a resource that holds data. */
  kept: pulumi.CustomResourceOptions;
}

/** An argument that may be an output, so that only its presence can be checked here. */
export const inputField = z.unknown().refine((value) => value !== undefined && value !== "", "This is required");

export const placementSchema = z.strictObject({
  location: inputField,
  resourceGroupName: inputField.optional(),
  tags: inputField.optional(),
  deleteOnDestroy: z.boolean().default(false),
});

/** Vaults and storage accounts take 24 characters, of which Pulumi's random suffix uses 8. */
const NAME = /^(?=.{1,16}$)[a-z](-?[a-z\d])*$/;

export function parseArgs<Schema extends z.ZodType>(name: string, schema: Schema, args: unknown): z.output<Schema> {
  if (NAME.test(name)) return parseSettings(schema, args, `the arguments of ${name}`);
  const remedy = "Use at most 16 lower-case letters, digits and single dashes, starting with a letter.";
  throw new FabdestError("SETTINGS_INVALID", `Azure's resources cannot be named after ${excerpt(name)}.`, remedy);
}

export function place(parent: pulumi.ComponentResource, name: string, args: PlacementArgs): AzurePlacement {
  const { location, tags, deleteOnDestroy } = args;
  const kept = { parent, retainOnDelete: !deleteOnDestroy };
  const resourceGroupName = args.resourceGroupName ?? new ResourceGroup(name, { location, tags }, kept).name;
  return { name, site: { resourceGroupName, location, tags }, child: { parent }, kept };
}
