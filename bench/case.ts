import type { Requests } from "./fabric.js";
import type { Usage } from "./measure.js";

export interface Result extends Partial<Usage>, Partial<Requests> {
  /** Whatever else was measured, in words. */
  note?: string;
}

export interface Reference {
  name: string;
  /** `workSeconds` is the CPU time of the work alone: without start-up, and for JSON.parse without reading. */
  run(count: number): Promise<Usage & { workSeconds?: number }>;
}

export interface Case {
  /** `GROUP/NAME`. */
  name: string;
  /** Events, rows or tables, at full size. */
  count: number;
  /** The count stays as it is at any scale. */
  isFixed?: boolean;
  /** The most that its CPU time may be, as a multiple of the reference's. */
  limit?: number;
  reference?: Reference;
  /** Further peers, for comparison only. */
  others?: Reference[];
  /** Throws unless the result is right. */
  run(count: number): Promise<Result>;
}
