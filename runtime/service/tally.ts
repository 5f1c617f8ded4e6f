/** What has happened since the start, for the status page. */
import type { Activity } from "../context.js";
import { Timeline } from "./timeline.js";

export type Load = Extract<Activity, { kind: "loaded" }> & { atMs: number };

const RECENT_LOADS = 10;

export class Tally {
  readonly totals = { accepted: 0, filtered: 0, rejected: 0, discarded: 0, loaded: 0 };
  readonly timeline: Timeline;
  /** Newest first. */
  recentLoads: Load[] = [];

  constructor(startMs: number) {
    this.timeline = new Timeline(startMs);
  }

  record(activity: Activity, atMs: number): void {
    if (activity.kind === "loaded") {
      this.totals.loaded += activity.rows;
      this.timeline.add(atMs, { loaded: activity.rows });
      this.recentLoads = [{ ...activity, atMs }, ...this.recentLoads].slice(0, RECENT_LOADS);
      return;
    }
    if (activity.kind === "violated") return;
    this.totals[activity.kind] += activity.count;
    if (activity.kind === "accepted") this.timeline.add(atMs, { accepted: activity.count });
  }
}
