/** A workspace or an item carries the name of the stack that manages it at the end of its description. */
import { excerpt, FabdestError } from "../../core/errors.js";
import type { Named } from "../../fabric/control/named.js";
import { type ResourceIdentity, tellKept } from "./definition.js";

const MARK = /\s*\[pulumi:([^\]]+)\]$/;

/** Leaves room, within a limit of 256, for a description of 100 characters. */
const MAX_OWNER_LENGTH = 140;

/** With no `description` of its own, a resource keeps the one that the object has. */
export function markedDescription(
  { owner, description }: ResourceIdentity & { description?: string },
  existing?: Named,
): string {
  return `${description ?? unmarkedDescription(existing)} [pulumi:${owner.slice(0, MAX_OWNER_LENGTH)}]`.trimStart();
}

export function unmarkedDescription(object: Named | undefined): string {
  return (object?.description ?? "").replace(MARK, "");
}

export function notOurs(what: string, holder?: string): FabdestError {
  const problem = `${what} already exists, and ${holder ? `the stack ${holder} manages it` : "this stack did not make it"}.`;
  return new FabdestError("CHANGE_REFUSED", problem, "Set `adopt: true` to manage it here, or choose another name.");
}

function holderOf(object: Named): string | undefined {
  return MARK.exec(object.description ?? "")?.[1];
}

/** The stack that manages the object, if that is another one. */
export function otherHolder(object: Named, { owner }: ResourceIdentity): string | undefined {
  const holder = holderOf(object);
  return holder === owner.slice(0, MAX_OWNER_LENGTH) ? undefined : holder;
}

/** What another stack has adopted since is no longer this one's to delete. */
export function keptForAdopter(noun: string, object: Named, origin: ResourceIdentity): boolean {
  const holder = otherHolder(object, origin);
  if (holder) tellKept(`The ${noun} ${object.displayName}`, `the stack ${holder} manages it now`);
  return holder !== undefined;
}

export function requireOursOrAdopted(
  noun: string,
  existing: Named,
  inputs: ResourceIdentity & { adopt: boolean },
): void {
  const holder = otherHolder(existing, inputs);
  if (inputs.adopt || (holderOf(existing) && !holder)) return;
  throw notOurs(`The ${noun} ${excerpt(existing.displayName)}`, holder);
}
