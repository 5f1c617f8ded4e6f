/** Sorts a slot's messages by table, and notes the tables that only a new load can put right. */

import { HeldMessages } from "../../../sources/postgres/held-messages.js";
import { type Lsn, laterLsn } from "../../../sources/postgres/lsn.js";
import * as log from "../../../sources/postgres/pgoutput.js";
import type { Present } from "../../../sources/postgres/slot.js";
import { MESSAGE_AT, type StreamReader } from "../../../sources/postgres/stream.js";
import { driftInLog } from "./drift.js";
import type { Following, Tracked } from "./run.js";

interface Route {
  tracked: Tracked;
  /** Of its last relation message, which holds until the next. */
  drift: string | undefined;
  /** The begin of the last transaction that is held of it. */
  begin: Buffer | undefined;
}

interface Transaction {
  begin: Buffer;
  commitLsn: Lsn;
}

export class Router implements StreamReader {
  held: HeldMessages = new HeldMessages();
  private readonly routes: Map<number, Route>;
  private transaction: Transaction | undefined;
  private isStopped = false;
  /** A partition's relation message comes straight after its table's. */
  private justDescribed: Route | undefined;

  /** Every transaction that committed before `reached` has been sorted. */
  constructor(
    tables: Tracked[],
    public reached: Lsn,
    private readonly present: Present,
    private readonly roundBytes: number,
  ) {
    this.routes = new Map(
      tables.map((tracked) => [tracked.catalog.oid, { tracked, drift: undefined, begin: undefined }]),
    );
  }

  get isAtPresent(): boolean {
    return this.isStopped || this.reached >= this.present.lsn;
  }

  dropHeld(): void {
    this.held.close();
    this.held = new HeldMessages();
  }

  onProgress(lsn: Lsn): boolean {
    if (this.transaction) return false;
    this.reached = laterLsn(this.reached, lsn);
    return this.isAtPresent;
  }

  onMessage(frame: Buffer): boolean {
    const kind = frame[MESSAGE_AT];
    if (kind === log.INSERT || kind === log.UPDATE || kind === log.DELETE) this.change(kind, frame);
    else if (kind === log.RELATION) this.describe(frame);
    else if (kind === log.TRUNCATE) {
      for (const oid of log.truncatedOidsIn(frame, MESSAGE_AT)) this.reload(this.routes.get(oid), "it was truncated");
    } else if (kind === log.BEGIN) return this.begin(frame);
    else if (kind === log.COMMIT) {
      [this.transaction, this.justDescribed] = [undefined, undefined];
      return this.onProgress(log.endLsnIn(frame, MESSAGE_AT)) || this.held.size >= this.roundBytes;
    }
    return false;
  }

  /** A transaction is in the log a moment before queries see it. Until they do, its rows could not be read back. */
  private begin(frame: Buffer): boolean {
    const commitLsn = log.commitLsnIn(frame, MESSAGE_AT);
    this.reached = laterLsn(this.reached, commitLsn);
    this.isStopped = !this.present.shows(log.xidIn(frame, MESSAGE_AT));
    this.transaction = { begin: Buffer.from(frame.subarray(MESSAGE_AT)), commitLsn };
    return this.isAtPresent;
  }

  /** The table's standing, if it is followed and lacks this transaction. */
  private lacking(route: Route | undefined): Following | undefined {
    const standing = route?.tracked.standing;
    return standing?.kind === "following" && (this.transaction as Transaction).commitLsn >= standing.through
      ? standing
      : undefined;
  }

  private reload(route: Route | undefined, reason: string): void {
    if (route && this.lacking(route)) route.tracked.standing = { kind: "toLoad", reason };
  }

  private describe(frame: Buffer): void {
    const oid = log.tableOidIn(frame, MESSAGE_AT);
    const [route, before] = [this.routes.get(oid), this.justDescribed];
    const { standing } = route?.tracked ?? {};
    if (route && standing?.kind === "following")
      route.drift = driftInLog(log.columnsIn(frame, MESSAGE_AT), standing.table);
    const parent = before?.tracked.catalog;
    if (!route && parent?.kind === "p" && !parent.leaves.some((leaf) => leaf.oid === oid)) {
      this.reload(before, "a partition came and went");
    }
    this.justDescribed = route;
  }

  private change(kind: number, frame: Buffer): void {
    this.justDescribed = undefined;
    const oid = log.tableOidIn(frame, MESSAGE_AT);
    const route = this.routes.get(oid);
    const standing = this.lacking(route);
    if (!route || !standing) return;
    const isUnkeyed = kind !== log.INSERT && standing.table.key.length === 0;
    const drift = isUnkeyed ? "it has no key, and a row was updated or deleted" : route.drift;
    if (drift) {
      this.reload(route, drift);
      return;
    }
    const { begin } = this.transaction as Transaction;
    if (route.begin !== begin) this.held.add(oid, begin, 0);
    route.begin = begin;
    this.held.add(oid, frame, MESSAGE_AT);
  }
}
