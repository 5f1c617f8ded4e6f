/** A manifest is unknown in any preview that changes it, but most of its jobs' settings are known. */
import type { Jobs } from "./outline.js";

const jobsByManifest = new WeakMap<object, Jobs>();

export function noteJobsOf(manifest: object, jobs: Jobs): void {
  jobsByManifest.set(manifest, jobs);
}

/** As the program gave them, for a host to check at preview. Undefined for anything but a Destination's `manifest`. */
export function declaredJobsOf(manifest: object): Jobs | undefined {
  return jobsByManifest.get(manifest);
}
