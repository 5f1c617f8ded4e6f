/**
 * Recent discards, rejections, refusals and violations of a plan. Each process keeps its own in a file of the state
 * folder, so that they outlast a restart and `fabdest status` finds them. A count grows while its loss goes on.
 */
import { randomUUID } from "node:crypto";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { Occasional } from "../../core/occasional.js";
import { OTHER_VIOLATIONS, VIOLATION_FAULTS } from "../../core/plan/violations.js";
import type { Activity } from "../context.js";
import { REFUSALS, type RefusalReason } from "../jobs/events/collector/refusals.js";
import { LOSS_LASTS_MS, type Losses } from "../problems.js";
import { readRecord, writeRecord } from "./history.js";

const FOLDER = "losses-v1";
/** Senders choose the names of events, tables and columns, so their number must be bounded. */
export const MAX_NAMES = 500;
export const OTHER_COLUMNS = { table: "(others)", column: "(others)" };

const UNNAMED = { discards: OTHER_COLUMNS, violations: OTHER_VIOLATIONS, rejections: {}, refusals: {} };

const text = z.string();
const lossSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("discards"), job: text, table: text, column: text, reason: text }),
  z.object({
    kind: z.literal("violations"),
    job: text,
    event: text,
    property: text,
    fault: z.enum(VIOLATION_FAULTS),
    isAllowed: z.boolean(),
  }),
  z.object({ kind: z.literal("rejections"), job: text }),
  z.object({
    kind: z.literal("refusals"),
    job: text.optional(),
    status: z.int(),
    reason: z.custom<RefusalReason>((reason) => Object.hasOwn(REFUSALS, String(reason))),
  }),
]);
const entrySchema = z.object({ loss: lossSchema, count: z.number(), lastMs: z.number() });
export type Loss = z.output<typeof lossSchema>;
type Entry = z.output<typeof entrySchema>;

const isRecent = ({ loss, lastMs }: Entry): boolean => Date.now() - lastMs < LOSS_LASTS_MS[loss.kind];
const keyOf = (loss: Loss): string => JSON.stringify(loss, Object.keys(loss).sort());

/** The largest come first. */
function summed(entries: Entry[]): Losses {
  const sums = new Map<string, Loss & { count: number }>();
  for (const { loss, count } of entries.filter(isRecent)) {
    sums.set(keyOf(loss), { ...loss, count: count + (sums.get(keyOf(loss))?.count ?? 0) });
  }
  const losses: Losses = { discards: [], rejections: [], refusals: [], violations: [] };
  for (const { kind, ...sum } of [...sums.values()].sort((a, b) => b.count - a.count)) losses[kind].push(sum as never);
  return losses;
}

async function readFiles(stateDir: string): Promise<{ path: string; entries: Entry[] }[]> {
  const names = await readdir(join(stateDir, FOLDER)).catch(() => []);
  const paths = names.filter((name) => name.endsWith(".json")).map((name) => join(stateDir, FOLDER, name));
  return Promise.all(
    paths.map(async (path) => ({ path, entries: (await readRecord(path, z.array(entrySchema))) ?? [] })),
  );
}

export async function readLosses(stateDir: string): Promise<Losses> {
  return summed((await readFiles(stateDir)).flatMap(({ entries }) => entries));
}

export class LossJournal {
  private readonly path: string;
  private readonly own = new Map<string, Entry>();
  private others: Entry[] = [];
  private readonly othersRead = new Occasional(60_000, () => this.readOthers());
  private isSaved = true;
  private saving: Promise<void> = Promise.resolve();

  constructor(private readonly stateDir: string) {
    this.path = join(stateDir, FOLDER, `${randomUUID()}.json`);
  }

  get losses(): Losses {
    return summed([...this.own.values(), ...this.others]);
  }

  record(activity: Activity): void {
    if (activity.kind === "rejected") this.add({ kind: "rejections", job: activity.job }, activity.count);
    if (activity.kind === "violated")
      this.add({ kind: "violations", job: activity.job, ...activity.violation }, activity.count);
    // Without a table it is of messages that Kafka deleted, which fail their run.
    if (activity.kind !== "discarded" || activity.table === undefined) return;
    const { job, table, column = "", reason, count } = activity;
    this.add({ kind: "discards", job, table, column, reason }, count);
  }

  add(given: Loss, count: number): void {
    if (count === 0) return;
    const isTooMany = this.own.size >= MAX_NAMES && !this.own.has(keyOf(given));
    const loss = isTooMany ? { ...given, ...UNNAMED[given.kind] } : given;
    const before = this.own.get(keyOf(loss));
    this.own.set(keyOf(loss), {
      loss,
      count: count + (before && isRecent(before) ? before.count : 0),
      lastMs: Date.now(),
    });
    this.isSaved = false;
  }

  async tick(): Promise<void> {
    await Promise.all([this.save(), this.othersRead.ensure().catch(() => {})]);
  }

  /** A full disk must not stop the service, and the page still has the counts. */
  save(): Promise<void> {
    if (this.isSaved) return this.saving;
    this.isSaved = true;
    for (const [key, entry] of this.own) if (!isRecent(entry)) this.own.delete(key);
    this.saving = this.saving.then(() => writeRecord(this.path, [...this.own.values()])).catch(() => {});
    return this.saving;
  }

  /** Takes in what other and earlier processes have kept, and removes their files once all in them has expired. */
  private async readOthers(): Promise<void> {
    const files = (await readFiles(this.stateDir)).filter(({ path }) => path !== this.path);
    this.others = files.flatMap(({ entries }) => entries);
    for (const { path, entries } of files) if (!entries.some(isRecent)) await rm(path, { force: true });
  }
}
