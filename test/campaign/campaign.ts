/** Runs the jobs under faults, and compares their tables with a model after every process. */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Dice } from "../../bench/events/dice.js";
import type { LoggedRequest } from "../../emulator/api.js";
import type { WriteConflicts } from "../../emulator/sql/contract.js";
import { kafkaJars } from "../support/kafka.js";
import { root } from "../support/local.js";
import { initdb } from "../support/postgres.js";
import { erasure } from "./erasure-job.js";
import { eventFiles, eventRequests } from "./event-jobs.js";
import { FAULT_KINDS } from "./faults.js";
import { type Command, type Job, type MakeJob, Violation } from "./job.js";
import { mirrorWithKey, mirrorWithoutKey, syncOn } from "./row-jobs.js";
import { Run } from "./run.js";
import {
  eventsThroughKafka,
  mirrorFromKafka,
  mirrorFromSap,
  mirrorFromStore,
  postgresCapture,
  syncByCursor,
} from "./source-jobs.js";
import { isRequestOf, type Step, Steps } from "./steps.js";
import { openWorld, type World } from "./world.js";

/** Those that need PostgreSQL or Kafka are left out where it is not installed. */
export const JOBS: Record<string, MakeJob> = {
  "events over HTTP": eventRequests,
  "events from files": eventFiles,
  erasure,
  "sync to warehouse": syncOn("warehouse"),
  "sync to lakehouse": syncOn("lakehouse"),
  "mirror with key": mirrorWithKey,
  "mirror without key": mirrorWithoutKey,
  "mirror from a store": mirrorFromStore,
  "mirror from SAP": mirrorFromSap,
  ...(initdb && {
    "PostgreSQL capture": postgresCapture,
    "query to warehouse": syncByCursor("warehouse"),
    "query to lakehouse": syncByCursor("lakehouse"),
  }),
  ...(kafkaJars && { "events through Kafka": eventsThroughKafka, "mirror from Kafka": mirrorFromKafka }),
};

export interface CampaignOptions {
  /** It goes on until this many have struck, and each kind that can at least once. */
  faults: number;
  /** Decides the input and the faults. How processes interleave is up to the machine. */
  seed: number;
  jobs?: string[];
  kinds?: string[];
  /** The emulator's rule. Default `file`. */
  writeConflicts?: WriteConflicts;
  /** The build under test. */
  dist?: string;
  onProgress?(report: Report): void;
}

export interface Report {
  faults: number;
  processes: number;
  byKind: Record<string, number>;
  byJob: Record<string, { faults: number; steps: number; stepsStruck: number }>;
}

interface Lane {
  name: string;
  job: Job;
  steps: Steps;
  faults: number;
  /** The command that is yet to succeed. */
  command?: Command;
}

interface Aimed {
  kind: string;
  step?: Step;
}

const FAULTS_PER_PROCESS = 5;
/** How long it waits for a kind that has not struck. Not every kind fits every job. */
const PATIENT_ROUNDS = 12;

class Campaign {
  private readonly dice: Dice;
  private readonly lanes: Lane[] = [];
  private readonly byKind: Record<string, number>;
  private processes = 0;

  constructor(
    private readonly world: World,
    private readonly options: CampaignOptions,
  ) {
    const { seed, kinds = Object.keys(FAULT_KINDS) } = options;
    this.dice = new Dice(String(seed));
    this.byKind = Object.fromEntries(kinds.map((kind) => [kind, 0]));
  }

  private get report(): Report {
    const { lanes, processes, byKind } = this;
    const byJob = Object.fromEntries(
      lanes.map(({ name, faults, steps }) => [name, { faults, steps: steps.size, stepsStruck: steps.struck.size }]),
    );
    return { faults: lanes.reduce((sum, { faults }) => sum + faults, 0), processes, byKind, byJob };
  }

  async run(): Promise<Report> {
    const { lanes, world, options } = this;
    for (const name of options.jobs ?? Object.keys(JOBS)) {
      const job = await JOBS[name](world, new Dice(`${options.seed} ${name}`));
      lanes.push({ name, job, steps: new Steps(), faults: 0 });
    }
    // The first run of each job shows its steps.
    for (const lane of lanes) await this.attempt(lane, []);
    const mayStrike = (kind: string): boolean => "fits" in FAULT_KINDS[kind] || lanes.some(({ job }) => job.hasSpool);
    const awaitsKind = (round: number): boolean =>
      round < PATIENT_ROUNDS && Object.entries(this.byKind).some(([kind, count]) => count === 0 && mayStrike(kind));
    for (let round = 0; this.report.faults < options.faults || awaitsKind(round); round++) {
      if (round === PATIENT_ROUNDS && this.report.faults === 0) throw new Error("These faults do not fit these jobs.");
      for (const lane of lanes) await this.attempt(lane, this.draw(lane));
      options.onProgress?.(this.report);
    }
    world.ageSpool();
    for (const lane of lanes) await this.attempt(lane, []);
    const left = await world.leftovers();
    if (left.length > 0) throw new Violation(`Staging is left after a run of every job: ${left.join(", ")}`);
    return this.report;
  }

  /** Kinds that have not struck yet go first. */
  private draw({ job, steps }: Lane): Aimed[] {
    const { dice, byKind } = this;
    const aimed: Aimed[] = [];
    const isExclusive = (kind: string): boolean => kind === "torn spool tail" || "meanwhile" in FAULT_KINDS[kind];
    const rank = (kind: string): number => dice.random() ** (1 / FAULT_KINDS[kind].weight) + (byKind[kind] ? 0 : 1);
    const ranked = Object.keys(byKind).map((kind) => ({ kind, rank: rank(kind) }));
    for (const { kind } of ranked.sort((a, b) => b.rank - a.rank)) {
      if (aimed.length === FAULTS_PER_PROCESS) break;
      if (isExclusive(kind) && aimed.some((other) => isExclusive(other.kind))) continue;
      const { fits } = FAULT_KINDS[kind];
      const step = fits && steps.choose(dice, kind, (each) => fits(each) && !aimed.some(({ step }) => step === each));
      if (fits ? step : job.hasSpool) aimed.push({ kind, step });
    }
    return aimed;
  }

  /** One process, whose input is new unless the last process failed. Without faults it must succeed. */
  private async attempt(lane: Lane, aimed: Aimed[]): Promise<void> {
    const { world, dice } = this;
    const { job } = lane;
    const has = (kind: string): boolean => aimed.some((each) => each.kind === kind);
    lane.command ??= await job.next();
    const { args, rivalArgs = args } = lane.command;
    await world.control.clearRequests();
    for (const { kind, step } of aimed.filter(({ step }) => step)) {
      const [{ service, match, count }, effect] = [step, FAULT_KINDS[kind].effect(dice)];
      await world.control.inject({ service, match, effect, skip: dice.int(0, count - 1) });
    }
    const run = new Run(world, dice, { args, rivalArgs, fileBlocks: has("full disk") ? dice.int(1, 4) : undefined });
    this.processes++;
    await Promise.all([run.ended, job.drive?.(run, has("torn spool tail")), this.actWhileHeld(run, aimed)]);
    const requests = await world.control.requests();
    await world.control.clearFaults();
    await world.resume();

    const struck = aimed.filter((each) => hasStruck(each, run, requests));
    for (const { kind, step } of struck) {
      this.byKind[kind]++;
      lane.faults++;
      if (step) lane.steps.struck.add(step.match);
    }
    const isDone = job.isDone?.(run) ?? run.status === 0;
    if (isDone) {
      lane.steps.learn(requests);
      lane.command = undefined;
    }
    try {
      // Every other fault passes, and the process must ride it out.
      const mayFail = run.wasKilled || struck.some(({ kind }) => kind === "paused capacity");
      if (run.hasHung || !(isDone || mayFail))
        throw new Violation(run.hasHung ? "It hung" : `It gave up with ${run.status ?? "a signal"}`);
      await job.check(isDone, run);
    } catch (cause) {
      const sent = requests.map(({ fault, text }) => `  ${fault ? `[${fault}] ` : ""}${text.slice(0, 300)}`);
      const where = `${lane.name}, process ${this.processes}, under ${struck.map(({ kind }) => kind).join(", ")}`;
      throw new Violation([`${where}: ${cause.message}`, ...sent, run.log].join("\n"), { cause });
    }
  }

  private async actWhileHeld(run: Run, aimed: Aimed[]): Promise<void> {
    const act = aimed.map(({ kind }) => FAULT_KINDS[kind].meanwhile).find(Boolean);
    while (act && !run.hasEnded) {
      if ((await this.world.control.requests()).some(({ fault }) => fault === "delay")) return void (await act(run));
      await sleep(10);
    }
  }
}

function hasStruck({ kind, step }: Aimed, run: Run, requests: LoggedRequest[]): boolean {
  const wasHit = !step || requests.some((request) => request.fault && isRequestOf(step, request));
  return wasHit && (FAULT_KINDS[kind].struck?.(run, requests) ?? true);
}

/** Throws a `Violation` at the first thing that is lost, doubled or left behind. */
export async function runCampaign(options: CampaignOptions): Promise<Report> {
  const world = await openWorld(options.dist ?? join(root, "dist"));
  await world.control.configure({ writeConflicts: options.writeConflicts });
  return new Campaign(world, options).run().finally(() => world.close());
}
