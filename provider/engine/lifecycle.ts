/** The life of every resource: the six calls that Pulumi's engine makes, and the rules that keep data safe. */
import type { dynamic } from "@pulumi/pulumi";
import { FabdestError, hasCode, messageOf } from "../../core/errors.js";
import { retry } from "../../fabric/retry.js";
import { withColumnList, withColumnsByName } from "./columns-by-name.js";
import { isDeclared, noteChecked, noteDeclared, unseenSuccessor } from "./declared.js";
import {
  type Definition,
  type InputProblem,
  type ResourceIdentity,
  type Stored,
  tell,
  tellKept,
} from "./definition.js";
import { type Deployer, deployerFor, type ReadConfig } from "./deployer.js";
import { changedKeys, holdsUnknown, type Properties, pickKeys, plain, validate, withDefaults } from "./inputs.js";

const STATE_VERSION = 1;
const ENTRA_LAG_MS = 15 * 60_000;
const DEPLOYER_RIGHTS =
  "The deployer needs the role Admin on a workspace, Graph's Application.ReadWrite.OwnedBy for an application, " +
  "ownership of a group, and a Fabric administrator's rights for a tenant setting.";
const ADDED_INPUTS = ["__provider", "owner", "declaredAs"];

export class Lifecycle<Inputs extends Properties, Outputs extends object> implements dynamic.ResourceProvider {
  private config: ReadConfig = () => undefined;
  private readonly inputKeys: string[];

  constructor(private readonly definition: Definition<Inputs, Outputs>) {
    this.inputKeys = Object.keys(definition.schema.shape);
  }

  /** Other calls do not wait for this one, so it does nothing that takes time. */
  async configure({ config }: dynamic.ConfigureRequest): Promise<void> {
    this.config = (key) => config.get(key);
  }

  async check(oldInputs: Properties, newInputs: Properties): Promise<dynamic.CheckResult> {
    const { schema, unstored = [] } = this.definition;
    const own = Object.keys(newInputs).filter((key) => !ADDED_INPUTS.includes(key));
    const inputs = this.completed(newInputs) as Inputs & ResourceIdentity;
    noteChecked(this.definition.type, inputs.declaredAs);
    const mistakes = validate(schema, pickKeys(newInputs, own));
    const olds = "owner" in oldInputs ? (this.completed(oldInputs) as Inputs) : undefined;
    const failures = mistakes.length > 0 ? mistakes : await this.plainErrors(() => this.review(inputs, olds));
    // Given a property, the engine would print its value, and with it any secret that it holds.
    return {
      inputs: withColumnsByName(Object.fromEntries(Object.entries(inputs).filter(([key]) => !unstored.includes(key)))),
      failures: failures.map(({ property, reason }) => ({ property: "", reason: `${property}: ${reason}` })),
    };
  }

  async diff(id: string, outputs: Properties, inputs: Properties): Promise<dynamic.DiffResult> {
    const stored = this.load(id, outputs);
    const news = this.completed(inputs) as Inputs;
    const changed = changedKeys([...this.inputKeys, "owner"], stored, news);
    const changes = changed.length > 0 || (this.definition.isDue?.(stored) ?? false);
    // A refresh asks this too, also of what has left the program.
    if (!changes && isDeclared(this.identityOf(news))) this.noteResolved(stored);
    // Should an unknown value turn out to differ, the update refuses it, so no replacement can come of it.
    const replaces = this.refusesReplacement(news) ? [] : this.replacingKeys(stored, news);
    // Left to compare the inputs itself, the engine prints only the values that differ, and not the whole resource.
    return changed.length > 0 && replaces.length === 0 ? {} : { changes, replaces };
  }

  create(given: Properties): Promise<dynamic.CreateResult> {
    return this.plainErrors(async () => {
      const inputs = this.completed(given) as Inputs & ResourceIdentity;
      const { id, ...outputs } = await this.definition.create(inputs, this.deployer);
      const outs = this.store({ ...inputs, ...outputs, createdAt: new Date().toISOString() });
      this.noteResolved(this.load(id, outs));
      return { id, outs };
    });
  }

  read(id: string, outputs: Properties): Promise<dynamic.ReadResult> {
    return this.plainErrors(async () => {
      const stored = this.load(id, outputs);
      const found = await this.find(stored);
      if (!found) return {};
      const props = this.store({ ...stored, ...found });
      // The next preview compares the program with these, and so shows and reviews what has drifted.
      return { id, props, inputs: withColumnsByName(pickKeys(props, [...this.inputKeys, ...ADDED_INPUTS])) };
    });
  }

  update(id: string, outputs: Properties, given: Properties): Promise<dynamic.UpdateResult> {
    return this.plainErrors(async () => {
      const news = this.completed(given);
      const stored = this.load(id, outputs);
      const updated = await this.definition.update(stored, news as Inputs & ResourceIdentity, this.deployer);
      const outs = this.store({
        ...news,
        ...updated,
        createdAt: stored.createdAt,
        updatedAt: new Date().toISOString(),
      });
      this.noteResolved(this.load(id, outs));
      return { outs };
    });
  }

  delete(id: string, outputs: Properties): Promise<void> {
    return this.plainErrors(async () => {
      const stored = this.load(id, outputs);
      if (this.definition.holdsData && !stored.deleteOnDestroy) return;
      const resolved = this.resolvedOf(stored);
      if (isDeclared(this.identityOf(stored)) || (resolved && isDeclared(resolved))) return;
      const standsForObject = this.definition.identity(stored).length > 0;
      const successor = standsForObject ? unseenSuccessor(this.definition.type, stored) : undefined;
      if (successor === undefined) return this.definition.delete(stored, this.deployer);
      tellKept(
        `What "${stored.declaredAs}" declared`,
        `"${successor}", which this update leaves out, may be the same object`,
      );
    });
  }

  private get deployer(): Deployer {
    return deployerFor(this.config);
  }

  private completed(properties: Properties): Properties {
    const { storesAsWritten, schema } = this.definition;
    return storesAsWritten ? properties : withDefaults(schema, withColumnList(properties));
  }

  private identityOf(inputs: Inputs): unknown[] {
    return [this.definition.type, ...this.definition.identity(inputs)];
  }

  private resolvedOf(stored: Stored<Inputs, Outputs>): unknown[] | undefined {
    const { type, resolved } = this.definition;
    return resolved && ["resolved", type, ...resolved(stored)];
  }

  private noteResolved(stored: Stored<Inputs, Outputs>): void {
    const resolved = this.resolvedOf(stored);
    if (resolved) noteDeclared(resolved, stored.declaredAs);
  }

  private refusesReplacement(inputs: Inputs): boolean {
    return this.definition.holdsData === true && !inputs.allowReplace;
  }

  private replacingKeys(olds: Inputs, news: Inputs): string[] {
    const { fixed, renames } = this.definition;
    return changedKeys(fixed, olds, news).filter((key) => !(key === "name" && renames?.(olds, news)));
  }

  private async review(inputs: Inputs & ResourceIdentity, olds: Inputs | undefined): Promise<InputProblem[]> {
    const { shareable, review, inspect, previewUnknown, renames } = this.definition;
    if (inspect) return inspect(inputs, olds, this.deployer);
    const replacing = olds ? this.replacingKeys(olds, inputs) : [];
    const moved = replacing.filter((key) => !holdsUnknown(inputs[key]));
    if (moved.length > 0 && this.refusesReplacement(inputs)) {
      return moved.map((property) => ({
        property,
        reason:
          `It was ${JSON.stringify(olds?.[property])} and cannot change in place: a new, empty object would take this ` +
          "one's place, and the data would stay behind. Change it back, " +
          (renames && property === "name" ? "set renamedFrom to rename it with its rows, " : "") +
          "or set allowReplace to go ahead.",
      }));
    }
    if (replacing.length > 0 && this.refusesReplacement(inputs)) {
      tell(`"${inputs.declaredAs}": the update refuses a change of what is not known yet: ${replacing.join(", ")}.`);
    }
    const identity = this.identityOf(inputs);
    const first = holdsUnknown(identity) ? inputs.declaredAs : noteDeclared(identity, inputs.declaredAs);
    if (first !== inputs.declaredAs && !shareable) {
      return [{ property: "name", reason: `The resource "${first}" declares the same object. Declare it once.` }];
    }
    if (!olds && holdsUnknown(inputs)) previewUnknown?.(inputs, (value) => !holdsUnknown(value));
    if (!review || holdsUnknown(inputs) || (olds && changedKeys(this.inputKeys, olds, inputs).length === 0)) return [];
    try {
      return await review(inputs, moved.length > 0 ? undefined : olds, this.deployer);
    } catch (error) {
      // A pause must not block every plan. The update makes the same checks again.
      if (!hasCode(error, "CAPACITY_PAUSED")) throw error;
      tell(`warning: "${inputs.declaredAs}" was not checked against Fabric. ${error.message}`);
      return [];
    }
  }

  /** Reports an object as gone only where that is certain. */
  private async find(stored: Stored<Inputs, Outputs>): Promise<object | undefined> {
    const { retryContext } = this.deployer.fabric;
    // An update can make something new too, such as a rotated secret.
    const writtenAtMs = Date.parse(String(stored.updatedAt ?? stored.createdAt));
    const mayLag = this.definition.lags && Date.now() - writtenAtMs < ENTRA_LAG_MS;
    try {
      return await retry(retryContext, async (attempt) => {
        const found = await this.definition.read(stored, this.deployer);
        if (found || !mayLag || attempt > retryContext.policy.retries) return found;
        throw new FabdestError("NOT_FOUND", "Entra may not have caught up.", "Wait.", { transient: true });
      });
    } catch (error) {
      if (!hasCode(error, "CAPACITY_PAUSED")) throw error;
      tell(`warning: "${stored.declaredAs}" stays in the state as it was. ${error.message}`);
      return {};
    }
  }

  private load(id: string, outputs: Properties): Stored<Inputs, Outputs> {
    if (Number(outputs.stateVersion) > STATE_VERSION) {
      throw new Error("A newer fabric-destination wrote this stack's state. Upgrade the package to that version.");
    }
    return { ...this.completed(outputs), id } as Stored<Inputs, Outputs>;
  }

  private store({ id: _, ...properties }: Properties): Properties {
    return plain({ ...properties, stateVersion: STATE_VERSION });
  }

  /** The host gives a meaning to an error's `id`, `code` and `details`, and prints its stack. */
  private async plainErrors<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof FabdestError)) throw new Error(messageOf(error), { cause: error });
      // The usual remedy is the runtime's, and a deployer needs other rights.
      const remedy = error.code === "ROLE_MISSING" ? DEPLOYER_RIGHTS : error.remedy;
      throw Object.assign(new Error(`${error.code}: ${error.problem} ${remedy}`), { stack: "" });
    }
  }
}
