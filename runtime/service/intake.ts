/** The collector, and the streams that it appends to. Those are its own, so no job's state can hold up a request. */
import type { Manifest } from "../../core/manifest/index.js";
import { connect } from "../connect.js";
import type { RefusedRequest } from "../jobs/events/collector/collector.js";
import { type Collector, type EventStream, openEventStream, startCollector } from "../jobs/events/index.js";
import { logFailure } from "./logging.js";
import type { ServiceSettings } from "./options.js";
import type { JobHost } from "./scheduled-job.js";

export class Intake {
  collector: Collector | undefined;
  /** By name and settings, so that a stream which has not changed keeps its queue open. */
  private streams = new Map<string, EventStream>();
  private closing: Promise<void> | undefined;

  constructor(
    private readonly host: JobHost,
    private readonly settings: ServiceSettings,
    private readonly onRefusal: (request: RefusedRequest) => void,
  ) {}

  /** The first call opens the port, and later ones keep it open. If it throws, the earlier streams stay. */
  async use(manifest: Manifest): Promise<void> {
    const { stateDir, log, report } = this.host;
    // Appending asks nothing of Fabric, so this never opens a connection that would need closing.
    const context = connect(manifest, { stateDir, log, report });
    const streams = new Map(
      Object.entries(manifest.events).map(([name, settings]) => {
        const key = JSON.stringify([name, settings]);
        return [key, this.streams.get(key) ?? openEventStream(context, name)];
      }),
    );
    const { host, port, trustProxy: trustedProxies } = this.settings;
    if (this.collector) this.collector.setStreams([...streams.values()]);
    else
      this.collector = await startCollector([...streams.values()], {
        host,
        port,
        trustedProxies,
        log,
        onRefusal: this.onRefusal,
      });
    const replaced = [...this.streams].flatMap(([key, stream]) => (streams.has(key) ? [] : [stream]));
    this.streams = streams;
    await this.closeStreams(replaced);
  }

  /** Answers the requests that have begun. */
  close(): Promise<void> {
    this.closing ??= Promise.resolve(this.collector?.close()).then(() => this.closeStreams([...this.streams.values()]));
    return this.closing;
  }

  private async closeStreams(streams: EventStream[]): Promise<void> {
    const report = (error: unknown): void => logFailure(this.host.log, "A queue did not close.", error);
    await Promise.all(streams.map((stream) => stream.close().catch(report)));
  }
}
