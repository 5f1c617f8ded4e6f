/**
 * What the running program declares. To the engine a new Pulumi name is a create and then a delete, which would remove
 * the very object that the create took over. One host process serves a whole update, and sees every resource that the
 * update covers before it deletes any. In a destroy it sees none.
 */

import type { ResourceIdentity } from "./definition.js";
import { labelOf, readNotes } from "./program-notes.js";

/** The resources that the engine has shown to this process, by type and Pulumi name. */
const checked = new Set<string>();

/** The Pulumi name of each object's resource. */
const declarers = new Map<string, string>();
/** Fabric may not tell names apart by case, and keeping too much is the safe mistake. */
const inAnyCase = new Set<string>();

const sorted = (reference: object | null): unknown[] => Object.entries(reference ?? {}).sort();

function keyOf(parts: unknown[]): string {
  return JSON.stringify(parts.map((part) => (typeof part === "object" ? sorted(part) : part)));
}

/** Gives the Pulumi name under which the object was first declared. */
export function noteDeclared(object: unknown[], declaredAs: string): string {
  const key = keyOf(object);
  const first = declarers.get(key) ?? declaredAs;
  declarers.set(key, first);
  inAnyCase.add(key.toLowerCase());
  return first;
}

export function isDeclared(object: unknown[]): boolean {
  return inAnyCase.has(keyOf(object).toLowerCase());
}

export function noteChecked(type: string, declaredAs: string): void {
  checked.add(keyOf([type, declaredAs]));
}

/** Whether a resource is deleted although it has not left the program, as in `pulumi destroy`. */
export function isDestroy({ owner, declaredAs }: ResourceIdentity): boolean {
  const notes = readNotes(owner);
  return checked.size === 0 && (notes.length === 0 || notes.some((note) => note.declaredAs === declaredAs));
}

/** A resource that `--target` or `--exclude` leaves out of this update, and that may be this one under a new name. */
export function unseenSuccessor(type: string, stored: ResourceIdentity & Record<string, unknown>): string | undefined {
  const notes = readNotes(stored.owner).filter((note) => note.type === type);
  if (notes.some(({ declaredAs }) => declaredAs === stored.declaredAs)) return undefined;
  const label = labelOf(stored);
  const unseen = notes.filter(({ declaredAs }) => !checked.has(keyOf([type, declaredAs])));
  return unseen.find((note) => note.label === undefined || label === undefined || note.label === label)?.declaredAs;
}
