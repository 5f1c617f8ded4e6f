/** The status page: one document, without scripts, forms or other resources. */
import { createHash } from "node:crypto";
import { displayBytes, displayCount, displayCountOf, displayDuration, displayInstant } from "../../../core/display.js";
import { hangs, type Problem } from "../../problems.js";
import type { JobState } from "../scheduled-job.js";
import type { ServiceState } from "../state.js";
import type { Tally } from "../tally.js";
import { chart, type Plot } from "./chart.js";
import { type Content, Html, html, table } from "./html.js";
import { STYLE } from "./style.js";

const REFRESH_SECONDS = 10;
const MAX_LOSS_ROWS = 20;

export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${createHash("sha256").update(STYLE).digest("base64")}'`,
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

const section = (title: Content, body: Content): Html => html`<section><h2>${title}</h2>${body}</section>`;
const badge = (tone: "good" | "warn" | "bad" | "quiet", text: string): Html =>
  html`<span class="state ${tone}">${text}</span>`;
const waitingBytes = (jobs: JobState[]): number => jobs.reduce((sum, { backlog }) => sum + (backlog?.bytes ?? 0), 0);

function banner({ subject, code, problem, remedy }: Problem): Html {
  return html`<section class="problem"><h2>${subject}: ${code}</h2><p>${problem}</p><p class="quiet">${remedy}</p></section>`;
}

function figures({ jobs, expiryDays }: ServiceState, { totals }: Tally): Html {
  const all = [
    ["Events accepted", displayCount(totals.accepted)],
    ["Events filtered", displayCount(totals.filtered)],
    ["Events rejected", displayCount(totals.rejected)],
    ["Rows loaded", displayCount(totals.loaded)],
    ["Waiting", displayBytes(waitingBytes(jobs))],
    ...(expiryDays === undefined ? [] : [["Credential valid for", `${Math.max(Math.floor(expiryDays), 0)} days`]]),
  ];
  return html`<dl>${all.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

function charts({ timeline }: Tally, nowMs: number): Html {
  const { buckets, startMs, widthMs } = timeline;
  // The newest bucket is not yet full.
  const secondsOf = (at: number): number => Math.max(Math.min(widthMs, nowMs - startMs - at * widthMs) / 1000, 1);
  const rates = buckets.map(({ accepted }, at) => accepted / secondsOf(at));
  const loaded = buckets.map((bucket) => bucket.loaded);
  const waiting = buckets.map((bucket) => bucket.backlogBytes);
  const display = new Intl.NumberFormat("en", { notation: "compact" }).format;
  const plots: Plot[] = [
    { title: "Events accepted per second", tone: "accepted", shape: "steps", values: rates, display },
    { title: "Rows loaded", tone: "loaded", shape: "bars", values: loaded, display },
    { title: "Backlog", tone: "backlog", shape: "steps", values: waiting, display: displayBytes },
  ];
  return html`<div class="plots">${plots.map((plot) => section(plot.title, chart(plot, timeline)))}</div>`;
}

function jobRow({ kind, name, running, last, nextRunMs, backlog }: JobState, nowMs: number): Content[] {
  const since = (ms: number): string => displayDuration(nowMs - ms);
  const resting = last?.failure ? badge("bad", "failing") : badge(last ? "good" : "quiet", last ? "ok" : "not run yet");
  const isHanging = hangs(running, nowMs);
  const unplanned = backlog && !last?.failure ? "when input arrives" : "on request";
  return [
    name,
    kind,
    running === undefined
      ? resting
      : badge(
          last?.failure || isHanging ? "bad" : "good",
          `${isHanging ? "hanging" : "running"} for ${since(running.sinceMs)}`,
        ),
    last?.succeededMs === undefined ? "never" : `${since(last.succeededMs)} ago`,
    nextRunMs === undefined ? unplanned : nextRunMs - nowMs < 1000 ? "now" : `in ${displayDuration(nextRunMs - nowMs)}`,
    backlog?.oldestMs === undefined ? "" : `${displayBytes(backlog.bytes)}, for ${since(backlog.oldestMs)}`,
  ];
}

function loads({ recentLoads }: Tally): Html {
  const rows = recentLoads.map((load) => [
    displayInstant(load.atMs).slice(5),
    load.job,
    load.table,
    displayCount(load.rows),
    displayDuration(load.durationMs),
  ]);
  return table(["Time", "Job", "Table", ">Rows", ">Took"], rows, "Nothing has been loaded since the start.");
}

function discards(state: ServiceState): Html {
  const rows = state.discards
    .slice(0, MAX_LOSS_ROWS)
    .map(({ job, table, column, reason, count }) => [job, table, column, reason, displayCount(count)]);
  const headings = ["Stream", "Table", "Column", "Reason", ">Values"];
  return table(headings, rows, "No value has gone to rudder_discards in the last day.");
}

function refusals(state: ServiceState): Html {
  const rows = state.refusals.map(({ job, status, reason, count }) => [job, status, reason, displayCount(count)]);
  return table(["Stream", "Status", "Reason", ">Requests"], rows, "No request has been refused in the last hour.");
}

function mirroredTables({ mirrors }: ServiceState): Content {
  const tones = { applied: "good", applying: "good", empty: "quiet", stuck: "bad", paused: "warn" } as const;
  const rows = mirrors.flatMap(({ name, tables }) =>
    tables.map((each) => [
      name,
      each.table,
      badge(tones[each.state], each.state),
      displayCount(each.sentRows),
      each.appliedRows === undefined ? "" : displayCount(each.appliedRows),
      each.waitingFiles,
      displayDuration(each.lagSeconds * 1000),
    ]),
  );
  const headings = ["Database", "Table", "State", ">Changes sent", ">Applied", ">Files waiting", ">Lag"];
  return rows.length > 0 && section("Mirrored tables", table(headings, rows, ""));
}

function violations(state: ServiceState): Content {
  const rows = state.violations
    .slice(0, MAX_LOSS_ROWS)
    .map(({ job, event, property, fault, count }) => [job, event, property, fault, displayCount(count)]);
  const headings = ["Stream", "Event", "Property", "Violation", ">Events"];
  return rows.length > 0 && section("Plan violations", table(headings, rows, ""));
}

function slots(state: ServiceState): Content {
  const rows = state.slots.map(({ job, slot, bytes, isLost }) => [job, slot, isLost ? "lost" : displayBytes(bytes)]);
  return rows.length > 0 && section("Replication slots", table(["Mirror", "Slot", ">Retained WAL"], rows, ""));
}

export function statusPage(state: ServiceState, tally: Tally, nowMs: number): string {
  const found = state.problems.map(banner);
  const trouble = displayCountOf(found.length, "problem");
  const verdict = found.length > 0 ? trouble : state.phase === "running" ? "Healthy" : state.phase;
  const tone = found.length > 0 ? "bad" : state.phase === "running" ? "good" : "warn";
  const jobs = state.jobs.map((job) => jobRow(job, nowMs));
  const headings = ["Name", "Kind", "State", "Last success", "Next run", ">Waiting"];
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="${REFRESH_SECONDS}"><title>${verdict} · fabdest</title>
<style>${new Html(STYLE)}</style></head>
<body><header><h1>fabric-destination</h1>${badge(tone, verdict)}
<p class="quiet">${displayInstant(nowMs)} UTC · counts since the start, ${displayDuration(nowMs - state.startedMs)} ago</p>
</header><main>${found}${figures(state, tally)}${charts(tally, nowMs)}
${section("Jobs", table(headings, jobs, "The manifest has no stream, and no sync or mirror with a source."))}
<div class="pair">${section("Discarded values", discards(state))}${section("Refused requests", refusals(state))}</div>
${violations(state)}${mirroredTables(state)}${slots(state)}${section("Recent loads", loads(tally))}</main></body></html>`
    .markup;
}
