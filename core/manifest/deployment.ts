/** Which deployment a manifest comes from, so that a runtime can tell when there has been a later one. */
import { z } from "zod";

export const deploymentSchema = z.strictObject({
  /** Stands for the stack and the Destination in it. */
  id: z.string().regex(/^[\da-f]{16}$/),
  /** When a job was last added, changed or removed. */
  deployedAt: z.iso.datetime(),
});
export type Deployment = z.output<typeof deploymentSchema>;

/** The keys of a manifest that hold jobs. */
export const JOB_SECTIONS = ["events", "syncs", "mirrors"] as const;
export type JobSection = (typeof JOB_SECTIONS)[number];

/** Such as `syncs.people`. */
export function jobProperty(section: JobSection, name: string): string {
  return z.core.toDotPath([section, name]);
}

/** The name in a `jobProperty`, which quotes one that is not a plain word: `mirrors["sap-orders"]`. */
export function jobNameIn(section: JobSection, property: string): string {
  const name = property.slice(section.length + 1);
  return property.endsWith("]") ? (JSON.parse(name.slice(0, -1)) as string) : name;
}
