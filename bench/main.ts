/** `npm run bench -- [--scale N] [--runs N] [--alone | --others] [GROUP or GROUP/NAME ...]`: see docs/performance.md. */
import { availableParallelism, cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { messageOf } from "../core/errors.js";
import refreshDist from "../test/support/refresh-dist.js";
import type { Case, Reference, Result } from "./case.js";
import { eventCases } from "./cases/events.js";
import { postgresCases } from "./cases/postgres.js";
import { rowCases } from "./cases/rows.js";
import { toolCases } from "./cases/tools.js";
import { percentile } from "./measure.js";

const GROUPS = ["rows", "targets", "peers", "small", "service", "deploy", "shapes"];
const ROWS_LIMIT_MB = 250;
const EVENTS_LIMIT_MB = 300;
const HEADINGS = ["Case", "Count", "CPU s", "Elapsed s", "Peak MB", "SQL", "OneLake", "Reference", "Ratio", "Result"];

type Measured = Awaited<ReturnType<Reference["run"]>>;

const medianRun = <T extends Result>(runs: T[]): T | undefined => {
  const middle = percentile(
    runs.map(({ cpuSeconds = 0 }) => cpuSeconds),
    0.5,
  );
  return runs.find(({ cpuSeconds = 0 }) => cpuSeconds === middle);
};
const seconds = (value: number | undefined): string | undefined => value?.toFixed(value < 0.1 ? 3 : 2);
const times = (ratio: number): string => (ratio < 0.2 ? `1/${Math.round(1 / ratio)}` : `${ratio.toFixed(2)}x`);
const printRow = (cells: unknown[]): void => console.log(`| ${cells.join(" | ")} |`);

/** The median ratio of the pairs, whole process against whole process, and against the peer's work alone. */
function compare(ours: Result[], theirs: Measured[]): { whole: number; strict: number } {
  const ratio = (secondsOf: (run: Measured) => number): number =>
    percentile(
      theirs.map((run, index) => (ours[index]?.cpuSeconds ?? 0) / secondsOf(run)),
      0.5,
    );
  return { whole: ratio((run) => run.cpuSeconds), strict: ratio((run) => run.workSeconds ?? run.cpuSeconds) };
}

function comparison({ reference, limit }: Case, ours: Result[], theirs: Measured[] | undefined): string[] {
  if (!reference || !theirs) return ["", "", ""];
  const { whole, strict } = compare(ours, theirs);
  const { cpuSeconds, workSeconds } = medianRun(theirs) as Measured;
  const verdict = (most: number): string =>
    strict <= most ? "met" : whole <= most ? "met, but not against the work alone" : "**not met**";
  return [
    `${reference.name} ${seconds(cpuSeconds)}${workSeconds ? ` (${seconds(workSeconds)})` : ""}`,
    `${times(whole)}${workSeconds ? ` (${times(strict)})` : ""}`,
    limit ? `${times(limit)} ${verdict(limit)}` : "",
  ];
}

async function runCase(each: Case, count: number, runs: number): Promise<void> {
  const { others = [] } = each;
  const peers = each.reference ? [each.reference, ...others] : [];
  const ours: Result[] = [];
  const theirs: Measured[][] = peers.map(() => []);
  // By turns, so that a busy moment falls on both sides.
  for (let run = 0; run < runs; run++) {
    ours.push(await each.run(count));
    for (const [index, peer] of peers.entries()) theirs[index]?.push(await peer.run(count));
  }
  const result = medianRun(ours) as Result;
  const peak = Math.round(Math.max(...ours.map(({ peakMegabytes = 0 }) => peakMegabytes)));
  const [reference, ratio, verdict] = comparison(each, ours, theirs[0]);
  const further = theirs.slice(1).map((all, index) => `${others[index]?.name} ${times(compare(ours, all).whole)}`);
  const limitMegabytes = eventCases.some(({ name }) => name === each.name) ? EVENTS_LIMIT_MB : ROWS_LIMIT_MB;
  const remarks = [verdict, ...further, peak >= limitMegabytes && `**over ${limitMegabytes} MB**`, result.note];
  const { cpuSeconds, wallSeconds, statements, oneLakeRequests } = result;
  const figures = [seconds(cpuSeconds), seconds(wallSeconds), peak || "", statements, oneLakeRequests];
  printRow([each.name, count.toLocaleString("en"), ...figures, reference, ratio, remarks.filter(Boolean).join("; ")]);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scale: { type: "string", default: "1" },
    runs: { type: "string", default: "1" },
    alone: { type: "boolean" },
    others: { type: "boolean" },
  },
});
const all = [...eventCases, ...rowCases, ...postgresCases, ...toolCases];
const chosen = (positionals.length > 0 ? positionals : GROUPS).map((wanted) =>
  all.filter(({ name }) => name === wanted || name.startsWith(`${wanted}/`)),
);
if (chosen.some((cases) => cases.length === 0) || !(Number(values.runs) >= 1 && Number(values.scale) > 0)) {
  console.error(`Usage: npm run bench -- [--scale N] [--runs N] [--alone | --others] [GROUP or GROUP/NAME ...]`);
  console.error(
    all
      .map(({ name }) => `  ${name}`)
      .sort()
      .join("\n"),
  );
  process.exit(2);
}

await refreshDist();
const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(
  `Node ${process.version}, ${process.platform} ${process.arch}, ${availableParallelism()} x ${cpus()[0]?.model}, ${memory}\n`,
);
printRow(HEADINGS);
printRow(HEADINGS.map(() => "---"));
for (const each of chosen.flat()) {
  const count = each.isFixed ? each.count : Math.ceil(each.count * Number(values.scale));
  await runCase(
    values.alone ? { ...each, reference: undefined } : values.others ? each : { ...each, others: [] },
    count,
    Number(values.runs),
  ).catch((error: unknown) => {
    console.error(`${each.name} failed: ${messageOf(error)}`);
    process.exitCode = 1;
  });
}
