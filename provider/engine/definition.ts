/** What a kind of resource tells the lifecycle that all of them share. */
import { appendFileSync } from "node:fs";
import { z } from "zod";
import { FabdestError } from "../../core/errors.js";
import type { Deployer } from "./deployer.js";

/** Inputs that the resource's class adds, as the engine does not tell a provider whom it serves. */
export interface ResourceIdentity {
  /** `project/stack`. Objects are marked with it, so that a rerun knows its own from someone else's. */
  owner: string;
  /** The resource's Pulumi name. */
  declaredAs: string;
}

export interface InputProblem {
  property: string;
  reason: string;
}

/** What the state holds: every input, as last applied or found, and the outputs. */
export type Stored<Inputs, Outputs> = Inputs & ResourceIdentity & Outputs & { id: string };

export interface Definition<Inputs, Outputs> {
  /** The last part of the Pulumi type. State refers to it, so it never changes. */
  type: string;
  schema: z.ZodObject & z.ZodType<Inputs>;
  outputs: (keyof Outputs & string)[];
  secretOutputs?: (keyof Outputs & string)[];
  /** Names the remote object, so that one that is still declared under another Pulumi name is not deleted. */
  identity(inputs: Inputs): unknown[];
  /** The same, by what Fabric or Entra answered, where different inputs can lead to one object. */
  resolved?(stored: Stored<Inputs, Outputs>): unknown[];
  /** Several resources may declare the same object. */
  shareable?: true;
  /** It is kept unless `deleteOnDestroy` is set, and never replaced unless `allowReplace` is. */
  holdsData?: true;
  /** Entra may deny for some minutes that a new one exists. */
  lags?: true;
  /** Defaults are not filled in. */
  storesAsWritten?: true;
  /** Inputs that are checked here, but that other resources keep and show. */
  unstored?: (keyof Inputs & string)[];
  /** Inputs that cannot change in place. */
  fixed: (keyof Inputs & string)[];
  /** Whether a new `name`, although fixed, is a rename that was asked for. */
  renames?(olds: Inputs, news: Inputs): boolean;
  /** In place of `review` for a new object with unknown inputs. */
  previewUnknown?(news: Inputs, isKnown: (value: unknown) => boolean): void;
  /** Checks that must not wait until all inputs are known, as a preview would then miss them. */
  inspect?(news: Inputs, olds: Inputs | undefined, deployer: Deployer): Promise<InputProblem[]>;
  /** Checks at preview, once all inputs are known and only if they changed. `olds` is absent for a new object. */
  review?(news: Inputs & ResourceIdentity, olds: Inputs | undefined, deployer: Deployer): Promise<InputProblem[]>;
  /** Whether an update is due although no input changed. */
  isDue?(stored: Stored<Inputs, Outputs>): boolean;
  /** Must be safe to repeat: it takes over what an earlier attempt, or the same stack under another name, made. */
  create(inputs: Inputs & ResourceIdentity, deployer: Deployer): Promise<Outputs & { id: string }>;
  /** What differs from the state now, or undefined if the object is gone. */
  read(stored: Stored<Inputs, Outputs>, deployer: Deployer): Promise<Partial<Inputs & Outputs> | undefined>;
  update(stored: Stored<Inputs, Outputs>, inputs: Inputs & ResourceIdentity, deployer: Deployer): Promise<Outputs>;
  delete(stored: Stored<Inputs, Outputs>, deployer: Deployer): Promise<void>;
}

/** Fabric's ids are compared ignoring case. */
export const idField = z.guid("Give an id, which is a GUID").toLowerCase();

export const dataOptions = {
  /** Delete it, with all its data, when it leaves the program or the stack is destroyed. Default false: it is kept. */
  deleteOnDestroy: z.boolean().default(false),
  /** Allow a change that makes a new, empty one in its place. Default false: such a change is refused. */
  allowReplace: z.boolean().default(false),
};

export const adoptField = z.boolean().default(false);

/** Access bears no mark of who gave it, so only the resource that made it knows that it may take it away. */
export interface Made {
  made: boolean;
}

/**
 * The engine shows what a provider prints among the diagnostics of the preview or the update. The file that
 * FABDEST_SUMMARY names gets it too, so that a workflow can post it apart from the diff.
 */
export function tell(message: string): void {
  process.stdout.write(`${message}\n`);
  if (process.env.FABDEST_SUMMARY) appendFileSync(process.env.FABDEST_SUMMARY, `${message}\n`);
}

export function tellSql(subject: string, statements: string[]): void {
  if (statements.length > 0) tell([`-- ${subject}`, ...statements.map((sql) => sql.replace(/;?$/, ";"))].join("\n"));
}

export function tellKept(what: string, reason: string): void {
  tell(`warning: ${what} is kept, as ${reason}.`);
}

/** Turns our own refusals into failures of a property. */
export async function failuresOf(property: string, work: () => Promise<unknown>): Promise<InputProblem[]> {
  try {
    await work();
    return [];
  } catch (error) {
    if (!(error instanceof FabdestError)) throw error;
    if (!["SETTINGS_INVALID", "CHANGE_REFUSED", "NOT_FOUND"].includes(error.code)) throw error;
    return [{ property, reason: error.message }];
  }
}
