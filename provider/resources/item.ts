/** What warehouses, lakehouses and mirrored databases share. */
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import type { ItemAddress } from "../../core/manifest/items.js";
import * as api from "../../fabric/control/items.js";
import { findNamed } from "../../fabric/control/named.js";
import type { JsonApi } from "../../fabric/json-api.js";
import { retry } from "../../fabric/retry.js";
import {
  adoptField,
  type Definition,
  dataOptions,
  failuresOf,
  idField,
  type ResourceIdentity,
} from "../engine/definition.js";
import { keptForAdopter, markedDescription, requireOursOrAdopted, unmarkedDescription } from "../engine/ownership.js";
import { FabricResource } from "../engine/resource.js";
import { forgetItem } from "./item-cache.js";

export const itemFields = {
  /** The workspace that holds it. */
  workspaceId: idField,
  /** A letter, then letters, digits and underscores; at most 123. A change renames the item. */
  name: z
    .string()
    .max(123)
    .regex(/^[A-Za-z]\w*$/, "Start with a letter, and use only letters, digits and underscores"),
  /** At most 100 characters. Default: whatever it is. The stack's name is added at its end. */
  description: z.string().max(100).optional(),
  /** Manage the item of this name if it exists already. Default false: that is refused. */
  adopt: adoptField,
  ...dataOptions,
};
type ItemInputs = z.output<z.ZodObject<typeof itemFields>>;

export const itemReference = z.strictObject({ workspaceId: idField, id: idField });

export interface ItemOutputs {
  sqlHost: string;
}

interface ItemKindDefinition<Inputs> {
  type: string;
  kind: api.ItemKind;
  schema: Definition<Inputs, ItemOutputs>["schema"];
  /** The one input that is fixed when the item is made. */
  setting: keyof Inputs & string;
  /** Its value in a live item, where Fabric tells. */
  settingOf(item: api.ItemInfo): unknown;
  creationFields(inputs: Inputs): object;
}

const MAX_DESCRIPTION_LENGTH = 256;

export function defineItem<Inputs extends ItemInputs>(
  own: ItemKindDefinition<Inputs>,
): Definition<Inputs, ItemOutputs> {
  const { kind, setting } = own;
  const noun = api.ITEM_NOUNS[kind];

  async function findOwn(rest: JsonApi, inputs: Inputs & ResourceIdentity): Promise<api.ItemInfo | undefined> {
    const { workspaceId, name } = inputs;
    const listed = findNamed(await api.listItems(rest, workspaceId, kind), name, noun);
    if (!listed) return undefined;
    requireOursOrAdopted(noun, listed, inputs);
    const item = await api.provisionedItem(rest, kind, { workspaceId, id: listed.id });
    const actual = own.settingOf(item) ?? inputs[setting];
    if (actual === inputs[setting]) return item;
    const problem = `The ${noun} ${name} exists with the ${setting} ${actual}, which cannot change.`;
    throw new FabdestError("CHANGE_REFUSED", problem, `Declare that ${setting}, or give the new ${noun} another name.`);
  }

  async function settle(rest: JsonApi, address: ItemAddress, inputs: Inputs & ResourceIdentity): Promise<ItemOutputs> {
    const item = await api.provisionedItem(rest, kind, address);
    const marked = markedDescription(inputs, item);
    // An adopted item's own description is never cut to make room.
    const description = marked.length > MAX_DESCRIPTION_LENGTH ? item.description : marked;
    if (inputs.name !== item.displayName || description !== item.description) {
      await api.describeItem(rest, kind, address, { displayName: inputs.name, description });
    }
    forgetItem(address);
    return { sqlHost: item.sqlHost };
  }

  return {
    type: own.type,
    schema: own.schema,
    outputs: ["sqlHost"],
    identity: ({ workspaceId, name }) => [workspaceId, name],
    resolved: ({ id }) => [id],
    holdsData: true,
    fixed: ["workspaceId", setting],

    review: async (news, olds, { fabric }) => (olds ? [] : failuresOf("name", () => findOwn(fabric.rest, news))),

    async create(inputs, { fabric: { rest } }) {
      const { workspaceId, name } = inputs;
      const body = { displayName: name, description: markedDescription(inputs), ...own.creationFields(inputs) };
      const { id } = await retry(
        rest.retryContext,
        async () => (await findOwn(rest, inputs)) ?? api.createItem(rest, kind, workspaceId, body),
      );
      return { id, ...(await settle(rest, { workspaceId, id }, inputs)) };
    },

    async read(stored, { fabric: { rest } }) {
      const item = await api.getItem(rest, kind, stored);
      if (!item) return undefined;
      const description = stored.description === undefined ? undefined : unmarkedDescription(item);
      const sqlHost = api.sqlHostOf(item) ?? stored.sqlHost;
      return { name: item.displayName, description, sqlHost } as Partial<Inputs & ItemOutputs>;
    },

    update: (stored, inputs, { fabric }) => settle(fabric.rest, stored, inputs),

    async delete(stored, { fabric: { rest } }) {
      const item = await api.getItem(rest, kind, stored);
      if (item && !keptForAdopter(noun, item, stored)) await api.deleteItem(rest, kind, stored);
    },
  };
}

/** Its `id` is Fabric's. */
export abstract class ItemResource extends FabricResource {
  declare readonly workspaceId: pulumi.Output<string>;
  /** Also the name of its SQL database. */
  declare readonly name: pulumi.Output<string>;
  declare readonly sqlHost: pulumi.Output<string>;
}

/** A resource stands for its two ids, which stay known in the preview of an update. */
export function referenceTo<T>(item: ItemResource | T): T | Pick<ItemResource, "workspaceId" | "id"> {
  return item instanceof ItemResource ? { workspaceId: item.workspaceId, id: item.id } : item;
}

/** Arguments of something that lives in an item, which may be given as its resource. */
export type InItem<Args, Key extends keyof Args, Item> = Omit<Args, Key> & { [K in Key]: Item | Args[K] };
