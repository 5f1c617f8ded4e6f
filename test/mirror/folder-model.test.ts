import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { emptyTable } from "../../fabric/landing-zone/tables.js";
import { useLocal } from "../support/local.js";
import { doomed, dropFolder, Killed, mirroring, writeNewest } from "./support.js";

const local = useLocal();
const { rows, zone } = mirroring(local);

/** Few keys and values, so that equal files come about by chance. */
const edits = fc.array(fc.tuple(fc.integer({ min: 1, max: 6 }), fc.constantFrom("a", "b", "c", null)), {
  minLength: 1,
  maxLength: 3,
});
const step = fc.record({
  kind: fc.constantFrom(
    ...["delta", "delta", "delta", "grow", "grow", "run", "run", "run", "extract", "parts"],
    ...["remove", "rewrite", "copy", "rebuildFromFile", "rebuildFromFolder", "empty"],
  ),
  edits,
  pick: fc.nat(),
  killedAt: fc.option(fc.integer({ min: 1, max: 40 }), { freq: 2 }),
});

const REFUSALS = ["CHANGE_REFUSED", "MASS_DELETE_REFUSED"];
const shown = (entries) =>
  entries
    .map(([id, value]) => `${id}=${value}`)
    .sort()
    .join(" ");
const csv = (entries) => `id,v\n${entries.map((entry) => `${entry}\n`).join("")}`;

/** A source that changes, the folder that its files go to, and an operator who does as each refusal says. */
class Story {
  source = new Map(Array.from({ length: 8 }, (_, index) => [index + 1, "a"]));
  written = 0;
  /** By name, the text of each file that a run has been through. */
  taken = new Map();
  lastDelta = undefined;
  outcomes = [];

  constructor(table, settings, isDated) {
    Object.assign(this, { table, settings, isDated, folder: dropFolder(local, table, settings) });
  }

  name = (suffix) => `${String(++this.written).padStart(3, "0")}_${suffix}.csv`;
  names = () => readdirSync(this.folder.path).sort();
  text = (name) => readFileSync(join(this.folder.path, name), "utf8");

  change(edits) {
    for (const [id, value] of edits) value ? this.source.set(id, value) : this.source.delete(id);
    const date = () => (this.isDated ? `,${++this.written}` : "");
    return edits.map(([id, value]) => `${id},${value ?? ""},${value ? "U" : "D"}${date()}\n`).join("");
  }

  delta({ edits }) {
    this.lastDelta = this.name("delta");
    this.folder.put(
      this.lastDelta,
      `id,v,TS_OPERATION${this.isDated ? ",TS_SEQUENCE_NUMBER" : ""}\n${this.change(edits)}`,
    );
  }

  grow(step) {
    if (this.names().at(-1) !== this.lastDelta || !this.lastDelta) return this.delta(step);
    this.folder.put(this.lastDelta, this.text(this.lastDelta) + this.change(step.edits));
  }

  /** Only an extract that replaces the table can make up for changes that no file reports. */
  extractOf(edits) {
    if (this.settings.fullExtracts === "replace") this.change(edits);
    return [...this.source].sort();
  }

  extract({ edits }) {
    this.folder.put(this.name("full"), csv(this.extractOf(edits)));
  }

  parts({ edits }) {
    const [all, name] = [this.extractOf(edits), this.name("full_partN")];
    for (const part of [1, 2]) this.folder.put(name.replace("N", part), csv(all.filter(([id]) => id % 2 === part - 1)));
  }

  takenNames = () => this.names().filter((name) => this.taken.get(name) === this.text(name));

  remove({ pick }) {
    const names = this.takenNames();
    if (names.length > 0) this.folder.remove(names[pick % names.length]);
  }

  rewrite({ pick }) {
    const names = this.takenNames();
    if (names.length > 0) this.folder.put(names[pick % names.length], this.text(names[pick % names.length]));
  }

  /** A stray copy of a change file, which says nothing of the source as it now is. */
  copy({ pick }) {
    const texts = [...this.taken].flatMap(([name, text]) => (name.includes("delta") ? text : []));
    if (texts.length > 0) this.folder.put(this.name("copy"), texts[pick % texts.length]);
  }

  empty() {
    return emptyTable(local.runtime.fabric, zone(), { schema: "dbo", table: this.table });
  }

  /** A killed command is run again. Gives whether it was refused. */
  async isRefused(command, killedAt) {
    const failureOf = (runtime) =>
      command(runtime).then(
        () => undefined,
        (error) => error,
      );
    let error = await failureOf(doomed(local, (_, call) => call === killedAt));
    if (error instanceof Killed) error = await failureOf(local.runtime);
    if (error && !REFUSALS.includes(error.code)) throw error;
    this.outcomes.push(error ? "refused" : "right");
    return error !== undefined;
  }

  async expectSource() {
    expect(shown((await rows(this.table)).map(Object.values))).toBe(shown([...this.source]));
  }

  async run({ killedAt }, options = {}) {
    if (await this.isRefused((runtime) => this.folder.run(options, {}, runtime), killedAt)) {
      this.folder.remove(...this.names());
      this.taken.clear();
      await this.rebuildFromFile({ edits: [] });
    } else if (this.names().length > 0) {
      for (const name of this.names()) this.taken.set(name, this.text(name));
      await this.expectSource();
    }
  }

  rebuildFromFolder(step) {
    return this.run(step, { rebuild: true });
  }

  async rebuildFromFile({ edits, killedAt }) {
    this.change(edits);
    const fresh = writeNewest(join(local.scratch, `${this.table}_${this.name("fresh")}`), csv([...this.source].sort()));
    expect(await this.isRefused((runtime) => this.folder.send(fresh, { rebuild: true }, runtime), killedAt)).toBe(
      false,
    );
    await this.expectSource();
  }
}

let tables = 0;

it.each(["merge", "replace"])("ends with the source's rows, or a refusal (extracts: %s)", async (fullExtracts) => {
  const outcomes = [];
  const tell = async (steps, isDated) => {
    const story = new Story(`folder${++tables}`, { fullExtracts, allowDeletes: true }, isDated);
    story.extract({ edits: [] });
    await story.run({});
    for (const each of steps) await story[each.kind](each);
    await story.run({});
    outcomes.push(...story.outcomes);
  };
  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 12 }), fc.boolean(), tell), {
    numRuns: Number(process.env.FABDEST_STORIES ?? 15),
    seed: Number(process.env.FABDEST_SEED ?? 1),
    endOnFailure: true,
  });
  // To refuse everything would be safe too.
  expect(outcomes.filter((outcome) => outcome === "refused").length).toBeLessThan(outcomes.length / 4);
});
