/** One request of rows, with all its pages. */
import { FabdestError } from "../../../core/errors.js";
import type { OdpSource } from "../../../core/manifest/odp.js";
import { batchOfRows } from "../../../core/mapping/rows.js";
import type { ChangeBatch } from "../change-source.js";
import type { OdpClient } from "./client.js";
import type { EntitySet } from "./metadata.js";
import { type Entity, type Page, pagesFrom, readPage } from "./pages.js";
import type { Selection } from "./selection.js";
import { type HeldToken, heldTokens, linkAfterDelta, linkAfterLoad } from "./tokens.js";

const BATCH_ROWS = 500;

export interface OdpService {
  client: OdpClient;
  settings: OdpSource;
  set: EntitySet;
  selection: Selection;
  /** As they were before this run read any rows. */
  held: HeldToken[];
}

export class OdpReading {
  /** Where the next changes are. Known once the last page has been read. */
  deltaLink: string | undefined;
  private readonly prefer: string;

  /** `from` is the delta link that is read, or undefined for a full load. */
  constructor(
    private readonly service: OdpService,
    private readonly from: string | undefined,
  ) {
    const { updateMode, pageSize } = service.settings;
    this.prefer = `${updateMode === "delta" ? "odata.track-changes, " : ""}odata.maxpagesize=${pageSize}`;
  }

  firstPage(): Promise<Page> {
    const { client, set, selection } = this.service;
    return readPage(client, this.from ?? [set.name, selection.query || []].flat().join("?"), this.prefer);
  }

  async *batches(first: Page): AsyncGenerator<ChangeBatch> {
    const { client, settings, selection } = this.service;
    const { columns } = selection;
    let done = 0;
    let link: string | undefined;
    for await (const { results, deltaLink } of pagesFrom(client, first, this.prefer)) {
      link = deltaLink;
      // Each page is let go of as it is read, so that two are never held at once.
      while (results.length > 0) {
        const rows = results.splice(0, BATCH_ROWS).map((entity) => this.rowOf(this.filtered(entity)));
        const start = done + 1;
        done += rows.length;
        yield batchOfRows(this.service.set.name, columns, rows, { unit: "row", at: start });
      }
    }
    if (settings.updateMode === "delta") this.deltaLink = link ?? (await this.missingLink(done));
  }

  private rowOf(entity: Entity): unknown[] {
    return this.service.selection.columns.map(({ name, decode }) => {
      const value = entity[name];
      return decode && typeof value === "string" ? decode(value) : value;
    });
  }

  /** A row that a change leaves outside the filter is deleted, in case it was inside before. */
  private filtered(entity: Entity): Entity {
    const { selection, set } = this.service;
    const column = entity.ODQ_CHANGEMODE === "D" ? undefined : selection.excludedBy(entity);
    if (column === undefined || String(entity.ODQ_ENTITYCNTR).includes("-")) return entity;
    if (this.from) return { ...entity, ODQ_CHANGEMODE: "D" };
    // Its changes would be taken for another row's, and deleted.
    const problem = `SAP's answer to the filter on ${set.name} has a row whose ${column} is not as the filter spells it.`;
    throw new FabdestError(
      "SETTINGS_INVALID",
      problem,
      "Spell values as the service returns them, leading zeros and all.",
    );
  }

  /** Where no token is known to be ours, the same changes are read again next time. */
  private async missingLink(rowCount: number): Promise<string> {
    const { client, set, held } = this.service;
    if (this.from && rowCount === 0) return this.from;
    const now = await heldTokens(client, set.name);
    return this.from ? (linkAfterDelta(set.name, held, now) ?? this.from) : linkAfterLoad(set.name, held, now);
  }
}
