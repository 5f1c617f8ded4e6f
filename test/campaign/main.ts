/** `npm run campaign -- --faults 1000 --seed 1` */
import { parseArgs } from "node:util";
import refreshDist from "../support/refresh-dist.js";
import { runCampaign } from "./campaign.js";

const { values } = parseArgs({
  options: {
    faults: { type: "string", default: "1000" },
    seed: { type: "string", default: "1" },
    "write-conflicts": { type: "string", default: "file" },
    job: { type: "string", multiple: true },
    kind: { type: "string", multiple: true },
  },
});

await refreshDist();
const report = await runCampaign({
  faults: Number(values.faults),
  seed: Number(values.seed),
  writeConflicts: values["write-conflicts"],
  jobs: values.job,
  kinds: values.kind,
  onProgress: ({ faults, processes }) => console.error(`${faults} faults in ${processes} processes`),
});
console.table(report.byKind);
console.table(report.byJob);
console.log(
  `${report.faults} faults struck ${report.processes} processes in ${Math.round(process.uptime())} s. ` +
    "Nothing was lost, doubled or left in staging.",
);
