import { FabdestError } from "../../../core/errors.js";
import type { Arrival } from "../../../core/events/envelope.js";
import type { EventStreamSettings } from "../../../core/manifest/events.js";
import { pick } from "../../../core/manifest/index.js";
import type { Warehouse } from "../../../fabric/warehouse/warehouse.js";
import type { RuntimeContext } from "../../context.js";

/** A stream's settings, with the defaults that follow from its name. */
export interface Stream extends EventStreamSettings {
  name: string;
  destinationId: string;
}

/** The stream of that name or, without a name, the only one. */
export function pickStream(streams: Record<string, EventStreamSettings>, wanted: string | undefined): Stream {
  const [name, settings] = pick(streams, wanted, "event stream");
  return { ...settings, name, destinationId: settings.destinationId ?? name };
}

/** Events may outlast their source's place in the manifest. */
export function sourceOf({ sources }: Stream, name: string): Arrival["source"] {
  const { id = name, type = "HTTP", extract = false } = (Object.hasOwn(sources, name) && sources[name]) || {};
  return { name, id, type, mayExtract: extract };
}

export function warehouseOf({ manifest, fabric }: RuntimeContext, stream: Stream): Promise<Warehouse> {
  const [name, settings] = pick(manifest.warehouses, stream.warehouse, "warehouse");
  if (settings.staging) return fabric.warehouse(settings);
  const problem = `Events need a lakehouse for their Parquet files, and the warehouse ${name} has none.`;
  throw new FabdestError("SETTINGS_INVALID", problem, "Give the warehouse a staging lakehouse in the Destination.");
}
