/** Syncs and mirrors. Whatever happens to a run, its table holds all of its input or none. */
import { deepStrictEqual } from "node:assert";
import type { Dice } from "../../bench/events/dice.js";
import { difference, type MakeJob, readRows, Violation } from "./job.js";
import type { World } from "./world.js";

type Rows = Map<string, string>;

const KEYS = 40;
const listed = (rows: Rows): string[] => [...rows].map((row) => row.join());

function someRows(dice: Dice, share: number): Rows {
  const keys = Array.from({ length: KEYS }, (_, key) => `k${key}`).filter((_, key) => key === 0 || dice.chance(share));
  return new Map(keys.map((key) => [key, dice.token("v")]));
}

class Table {
  before: Rows = new Map();
  after: Rows = new Map();
  /** Whether a run has taken the table from the one to the other. */
  private hasChanged = false;
  private number = 1;

  constructor(
    private readonly world: World,
    private readonly stem: string,
    private readonly on: string,
  ) {}

  get name(): string {
    return `${this.stem}_${this.number}`;
  }

  /** Now and then it moves on to a new table, so that faults also strike first loads. */
  perhapsStartAnew(dice: Dice): void {
    if (!dice.chance(0.25)) return;
    this.number++;
    this.after = new Map();
  }

  expect(after: Rows): void {
    Object.assign(this, { before: this.after, after, hasChanged: false });
  }

  write(header: string, lines: string[]): string {
    return this.world.file(`${this.name}.csv`, `${[header, ...lines].join("\n")}\n`);
  }

  async check(isDone: boolean): Promise<void> {
    const rows = await readRows(this.world, `SELECT id, [value] FROM dbo.${this.name}`, this.on);
    const found = rows.map(({ id, value }) => `${id},${value}`);
    const wrong = difference(found, listed(this.after));
    if (wrong && (isDone || this.hasChanged || difference(found, listed(this.before)))) {
      throw new Violation(`${this.name}: ${wrong}`);
    }
    this.hasChanged = !wrong;
  }

  get counts(): object {
    const { before, after } = this;
    return {
      inserted: [...after.keys()].filter((key) => !before.has(key)).length,
      updated: [...after].filter(([key, value]) => before.has(key) && before.get(key) !== value).length,
      deleted: [...before.keys()].filter((key) => !after.has(key)).length,
    };
  }
}

export const syncOn =
  (on: "warehouse" | "lakehouse"): MakeJob =>
  (world, dice) => {
    const table = new Table(world, `synced_${on}`, on);
    /** By another process than the one that reports. */
    let mayBeApplied = false;
    return {
      next() {
        table.perhapsStartAnew(dice);
        mayBeApplied = false;
        const [mode, rows] = [dice.pick(["upsert", "mirror"]), someRows(dice, 0.7)];
        table.expect(mode === "mirror" ? rows : new Map([...table.after, ...rows]));
        const flags = `--table ${table.name} --key id --mode ${mode} --on ${on} --allow-deletes --json`;
        return { args: ["sync", table.write("id,value", listed(rows)), ...flags.split(" ")] };
      },
      async check(isDone, run) {
        await table.check(isDone);
        mayBeApplied ||= run.hadRival || !isDone;
        if (!isDone) return;
        // A sync that is applied twice leaves the right rows, so only its counts give it away.
        const { inserted, updated, deleted } = JSON.parse(run.stdout);
        if (mayBeApplied && inserted + updated + deleted === 0) return;
        deepStrictEqual({ inserted, updated, deleted }, table.counts);
      },
    };
  };

/** Upserts and deletes, whose order shows in the table, and now and then a rebuild. */
export const mirrorWithKey: MakeJob = (world, dice) => {
  const table = new Table(world, "changed", "mirror");
  let rebuilds = false;
  return {
    next() {
      table.perhapsStartAnew(dice);
      rebuilds = table.after.size > 0 && dice.chance(0.3);
      const changes = [...someRows(dice, 0.5)].map((row) => ({
        row,
        isDelete: !rebuilds && table.after.size > 0 && dice.chance(0.3),
      }));
      const after = new Map(rebuilds ? [] : table.after);
      for (const { row, isDelete } of changes) isDelete ? after.delete(row[0]) : after.set(...row);
      table.expect(after);
      const lines = changes.map(({ row, isDelete }) => `${row},${rebuilds ? "" : isDelete ? "D" : "U"}`);
      const flags = `--table ${table.name} --key id${rebuilds ? " --rebuild --allow-deletes" : ""}`;
      return { args: ["mirror", table.write("id,value,TS_OPERATION", lines), ...flags.split(" ")] };
    },
    async check(isDone) {
      await world.control.applyMirroring();
      // Fabric has no table between the drop and the first file of a rebuild.
      if (isDone || !rebuilds) await table.check(isDone);
    },
  };
};

/** Without a key, a file that is published twice doubles its rows. */
export const mirrorWithoutKey: MakeJob = (world, dice) => {
  const table = new Table(world, "appended", "mirror");
  return {
    next() {
      table.perhapsStartAnew(dice);
      const rows: Rows = new Map([...someRows(dice, 0.1).values()].map((value) => [dice.token("k"), value]));
      table.expect(new Map([...table.after, ...rows]));
      return { args: ["mirror", table.write("id,value", listed(rows)), "--table", table.name] };
    },
    async check(isDone) {
      await world.control.applyMirroring();
      await table.check(isDone);
    },
  };
};
