/** What outlasts a DELETE, by Microsoft's documentation. The times are its defaults, which an administrator can change. */
import type { Manifest } from "../../core/manifest/index.js";

export interface RemainingCopy {
  copy: string;
  lasts: string;
}

export function remainingCopies({ events, syncs, mirrors }: Manifest): RemainingCopy[] {
  const streams = Object.values(events);
  const syncsOn = (on: string): boolean => Object.values(syncs).some((sync) => sync.userColumn && sync.on === on);
  const inWarehouse = streams.length > 0 || syncsOn("warehouse");
  const inMirror = Object.values(mirrors).some(({ userColumn }) => userColumn);
  const copies: [applies: boolean, copy: string, lasts: string][] = [
    [inWarehouse, "The warehouse's history, which time travel reads", "30 days, or its TIME_TRAVEL_RETENTION_PERIOD"],
    [inWarehouse, "Its restore points", "As long, and the newest 20 at any age. After a restore, erase again"],
    [inWarehouse, "Clones of its tables", "Until they are dropped"],
    [syncsOn("lakehouse"), "A lakehouse table's earlier files", "Until you run VACUUM, which spares the last 7 days"],
    [inMirror, "A mirrored table's earlier files", "7 days, or its retentionInDays"],
    [true, "Deleted OneLake files, staged ones included", "7 days"],
    [true, "The stage of a run that crashed on another machine", "Until a run after 24 hours"],
    [streams.some(({ kafka }) => kafka), "Messages in Kafka, which are never loaded", "The topic's retention"],
    [
      streams.some(({ kafka }) => !kafka),
      "Requests in another machine's spool, which are never loaded",
      "Until its next load",
    ],
  ];
  return copies.flatMap(([applies, copy, lasts]) => (applies ? [{ copy, lasts }] : []));
}
