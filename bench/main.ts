/** `npm run bench -- [--scale N] [--runs N] [--alone] [GROUP or GROUP/NAME ...]`: see docs/performance.md. */
import { availableParallelism, cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { messageOf } from "../core/errors.js";
import refreshDist from "../test/support/refresh-dist.js";
import type { Case, Reference, Result } from "./case.js";
import { eventCases } from "./cases/events.js";
import { rowCases } from "./cases/rows.js";
import { toolCases } from "./cases/tools.js";
import { percentile } from "./measure.js";

const GROUPS = ["targets", "peers", "small", "service", "deploy", "shapes"];
const MEMORY_LIMIT_MB = 400;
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
const times = (ratio: number): string =>
  ratio < 0.7 ? `1/${Number((1 / ratio).toFixed(1))}` : `${Number(ratio.toFixed(1))}x`;
const printRow = (cells: unknown[]): void => console.log(`| ${cells.join(" | ")} |`);

function comparison(
  { reference, limit }: Case,
  { cpuSeconds = 0, callerSeconds = 0 }: Result,
  theirs: Measured | undefined,
): string[] {
  if (!theirs) return ["", "", ""];
  const ratio = cpuSeconds / theirs.cpuSeconds;
  const { workSeconds } = theirs;
  const strictRatio = cpuSeconds / (workSeconds ?? theirs.cpuSeconds);
  const ownRatio = (cpuSeconds - callerSeconds) / ((workSeconds ?? theirs.cpuSeconds) - callerSeconds);
  const verdict = (most: number): string => {
    if (strictRatio <= most) return "met";
    if (ownRatio <= most) return "met, but not with the making of the input";
    return ratio <= most ? "met, but not against the work alone" : "**not met**";
  };
  const own = callerSeconds ? `; ${times(ownRatio)} without ${seconds(callerSeconds)} for making the input` : "";
  return [
    `${reference?.name} ${seconds(theirs.cpuSeconds)}${workSeconds ? ` (${seconds(workSeconds)})` : ""}`,
    `${times(ratio)}${workSeconds ? ` (${times(strictRatio)})` : ""}${own}`,
    limit ? `${times(limit)} ${verdict(limit)}` : "",
  ];
}

async function runCase(each: Case, count: number, runs: number): Promise<void> {
  const ours: Result[] = [];
  const theirs: Measured[] = [];
  // By turns, so that a busy moment falls on both sides.
  for (let run = 0; run < runs; run++) {
    ours.push(await each.run(count));
    if (each.reference) theirs.push(await each.reference.run(count));
  }
  const result = medianRun(ours) as Result;
  const peak = Math.round(Math.max(...ours.map(({ peakMegabytes = 0 }) => peakMegabytes)));
  const [reference, ratio, verdict] = comparison(each, result, medianRun(theirs));
  const remarks = [verdict, peak >= MEMORY_LIMIT_MB && `**over ${MEMORY_LIMIT_MB} MB**`, result.note];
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
  },
});
const all = [...eventCases, ...rowCases, ...toolCases];
const chosen = (positionals.length > 0 ? positionals : GROUPS).map((wanted) =>
  all.filter(({ name }) => name === wanted || name.startsWith(`${wanted}/`)),
);
if (chosen.some((cases) => cases.length === 0) || !(Number(values.runs) >= 1 && Number(values.scale) > 0)) {
  console.error(`Usage: npm run bench -- [--scale N] [--runs N] [--alone] [GROUP or GROUP/NAME ...]`);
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
  await runCase(values.alone ? { ...each, reference: undefined } : each, count, Number(values.runs)).catch(
    (error: unknown) => {
      console.error(`${each.name} failed: ${messageOf(error)}`);
      process.exitCode = 1;
    },
  );
}
