import type { Collector, CollectorOptions } from "./collector/collector.js";
import type { EventStream } from "./stream.js";

export type { EventQueue } from "../../queue/queue.js";
export type { Collector, CollectorOptions } from "./collector/collector.js";
export { type LoadOptions, loadEvents } from "./file.js";
export type { LoadSummary } from "./load/load.js";
export { draftPlan, type Previewed, type PreviewOptions, previewEvents } from "./preview.js";
export { deleteRejected, listRejected, type RejectedEvent, type RejectedOptions, replayRejected } from "./rejected.js";
export { type EventStream, openEventStream } from "./stream.js";

/** Takes these streams' events over HTTP, and answers 200 once they are in their queue. */
export async function startCollector(streams: EventStream[], options: CollectorOptions = {}): Promise<Collector> {
  return (await import("./collector/collector.js")).listen(streams, options);
}
