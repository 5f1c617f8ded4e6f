/** What the contents of a Destination say of each job, as far as the job's own settings tell. */
import { type JobSection, jobProperty } from "../../core/manifest/deployment.js";
import type { DestinationArgs } from "./arguments.js";
import { mirrorDeclaresTable, syncDeclaresTable } from "./declared-tables.js";

export type Jobs = Pick<DestinationArgs, JobSection>;

export function outlineJobs({ events = {}, syncs = {}, mirrors = {} }: Jobs): Record<string, object> {
  const each = <T>(section: JobSection, jobs: Record<string, T>, outline: (job: T) => object): [string, object][] =>
    Object.entries(jobs).map(([name, job]) => [jobProperty(section, name), outline(job)]);
  return Object.fromEntries([
    ...each("events", events, ({ namespace, allowReplace }) => ({ namespace, allowReplace })),
    ...each("syncs", syncs, (sync) => ({ hasTable: syncDeclaresTable(sync, Object.values(syncs)) })),
    ...each("mirrors", mirrors, (mirror) => ({ hasTable: mirrorDeclaresTable(mirror) })),
  ]);
}
