/** SAP ODP over OData v2: an initial load, then deltas. A token is saved only with the last of its rows. */
import { FabdestError } from "../../../core/errors.js";
import { readSecret } from "../../../core/manifest/fields.js";
import { hasTimestampedName, type MirrorSettings, type OdpSource } from "../../../core/manifest/mirror.js";
import { REBUILD } from "../../../core/mirror/shape.js";
import { parseJson } from "../../../core/values/json.js";
import type { RetryContext } from "../../../fabric/retry.js";
import { unreadable } from "../../io/input.js";
import { describesChange } from "../../jobs/mirror/operations.js";
import type { ChangeBatch, ChangeSet, ChangeSource, ReadRequest } from "../change-source.js";
import { loginRefused, OdpClient, SapRefusal } from "./client.js";
import { type EntitySet, isoDateTime, readEntitySet } from "./metadata.js";

interface Position {
  /** The service's path, the entity set and the client. A token means nothing to any other. */
  queue: string;
  /** The delta link, relative to the service's root. */
  link: string;
}

interface Page {
  results: Record<string, unknown>[];
  __next?: string;
  __delta?: string;
}

const BATCH_ROWS = 500;

function parsePage(body: string): Page {
  let page: Page | undefined;
  try {
    page = (parseJson(body) as { d?: Page }).d;
  } catch {
    // A page that broke off and a logon page are alike here.
  }
  if (Array.isArray(page?.results)) return page;
  const remedy = "Check the URL, and any proxy on the way to it.";
  throw new FabdestError("SOURCE_UNREADABLE", "SAP's answer is not a page of OData v2 JSON.", remedy, {
    transient: true,
  });
}

const tokenIn = (link: string): string | undefined => /deltatoken='([^']*)'/i.exec(decodeURIComponent(link))?.[1];

/** One request of rows, with all its pages. */
class Reading {
  /** Known once the last page has been read. */
  deltaLink: string | undefined;
  private readonly prefer: string;

  constructor(
    private readonly client: OdpClient,
    private readonly set: EntitySet,
    private readonly settings: OdpSource,
    /** The delta link that is read. Undefined for a full load. */
    private readonly from: string | undefined,
  ) {
    const tracking = settings.updateMode === "delta" ? "odata.track-changes, " : "";
    this.prefer = `${tracking}odata.maxpagesize=${settings.pageSize}`;
  }

  page(link: string = this.from ?? this.set.name): Promise<Page> {
    return this.client.get(link, parsePage, this.prefer);
  }

  async *batches(first: Page): AsyncGenerator<ChangeBatch> {
    const columns = this.set.properties;
    const followed = new Set<string>();
    let done = 0;
    for (let page = first; ; ) {
      // Each page is let go of as it is read, so that two are never held at once.
      for (
        let records = page.results.splice(0, BATCH_ROWS);
        records.length > 0;
        records = page.results.splice(0, BATCH_ROWS)
      ) {
        const rows = records.map((record) =>
          columns.map(({ name, decode }) => {
            const value = record[name];
            return decode && typeof value === "string" ? decode(value) : value;
          }),
        );
        const start = done + 1;
        done += rows.length;
        yield { columns, rows, locate: (index) => `row ${start + index}` };
      }
      const next = page.__next && this.client.relative(page.__next);
      // Some systems send the delta link as the next page.
      if (!next || (tokenIn(next) && !/skiptoken=/i.test(next))) {
        const link = page.__delta ? this.client.relative(page.__delta) : next;
        if (this.settings.updateMode === "delta") this.deltaLink = link || (await this.heldLink());
        return;
      }
      if (followed.has(next)) throw unreadable("SAP's pages go round in a circle.", "Check the service in SAP.");
      followed.add(next);
      page = await this.page(next);
    }
  }

  /** For an answer without its delta link. Of the tokens that SAP holds it takes one that cannot be past our rows. */
  private async heldLink(): Promise<string> {
    const { results } = await this.client.get(`DeltaLinksOf${this.set.name}`, parsePage);
    const held = results
      .map((row) => ({ token: String(row.DeltaToken), at: isoDateTime(String(row.CreatedAt)), row }))
      .sort((a, b) => (`${a.at} ${a.token}` < `${b.at} ${b.token}` ? -1 : 1));
    const read = held.findIndex(({ token }) => this.from !== undefined && token === tokenIn(this.from));
    const found = this.from ? held[read + 1] : held.findLast(({ row }) => row.IsInitialLoad === true);
    const token = this.from && read < 0 && held.length > 1 ? undefined : found?.token;
    if (token !== undefined) return `${this.set.name}?!deltatoken='${encodeURIComponent(token)}'`;
    if (this.from) return this.from;
    throw unreadable("SAP gave no delta token for the initial load.", "Check the subscription in SAP's ODQMON.");
  }
}

function hasExpired(error: unknown): boolean {
  if (!(error instanceof SapRefusal)) return false;
  return error.status === 410 || ([400, 404, 412].includes(error.status) && /token/i.test(error.answer));
}

function checkFits(set: EntitySet, mirror: MirrorSettings, settings: OdpSource, request: ReadRequest): void {
  if (settings.updateMode === "delta" && !set.hasDeltas) {
    throw new FabdestError("SETTINGS_INVALID", `${set.name} has no deltas.`, 'Set updateMode to "full".');
  }
  const isReplaced =
    settings.updateMode === "full" && (mirror.fullExtracts === "replace" || hasTimestampedName(mirror));
  if (request.key.length > 0 || businessKey(set) || isReplaced) return;
  const problem = `The key that SAP declares for ${set.name} does not identify a row across changes.`;
  throw new FabdestError("SETTINGS_INVALID", problem, "Give the mirror a key.");
}

/** A fact source declares all its columns as its key, amounts and the kind of change included. */
function businessKey({ key }: EntitySet): string[] | undefined {
  return key.length > 0 && !key.some(describesChange) ? key : undefined;
}

async function changeSet(
  client: OdpClient,
  mirror: MirrorSettings,
  settings: OdpSource,
  request: ReadRequest,
): Promise<ChangeSet> {
  const set = await client.get("$metadata", (xml) => readEntitySet(xml, settings.entitySet));
  checkFits(set, mirror, settings, request);
  const queue = `${new URL(settings.url).pathname.replace(/\/+$/, "")}/${set.name} ${settings.client ?? ""}`.trim();
  const saved = settings.updateMode === "delta" ? (request.positions.odp as Position | undefined) : undefined;
  if (saved && saved.queue.toLowerCase() !== queue.toLowerCase()) {
    const problem = `The table holds the rows of ${saved.queue}, and the source is now ${queue}.`;
    throw new FabdestError("CHANGE_REFUSED", problem, `Use another table, or ${REBUILD}.`);
  }
  const start = async (from: string | undefined, rebuild = false): Promise<ChangeSet> => {
    const reading = new Reading(client, set, settings, from);
    const batches = reading.batches(await reading.page());
    return {
      label: set.name,
      isExtract: from === undefined,
      rebuild,
      open: () => ({ columns: set.properties, batches, spelling: { decimalMark: "." }, key: () => businessKey(set) }),
      positions: () => (reading.deltaLink ? { odp: { queue, link: reading.deltaLink } satisfies Position } : {}),
    };
  };
  try {
    return await start(saved?.link);
  } catch (error) {
    if (!saved || !hasExpired(error)) throw error;
    if (settings.onExpiredToken !== "stop") return start(undefined, settings.onExpiredToken === "rebuild");
    const problem = `SAP no longer holds the changes of ${set.name} since the last run.`;
    const remedy = `The table keeps its rows. To catch up, ${REBUILD}; onExpiredToken does so unasked.`;
    throw new FabdestError("DELTA_TOKEN_EXPIRED", problem, remedy, { cause: error });
  }
}

export function odpSource(mirror: MirrorSettings, settings: OdpSource, retryContext: RetryContext): ChangeSource {
  /** A schedule must not try it again and again. */
  let refusedPassword: string | undefined;
  return async function* (request) {
    const password = readSecret(settings.password, process.env);
    if (password === refusedPassword) throw loginRefused(settings);
    const signal = request.signal ?? retryContext.signal;
    const client = new OdpClient(settings, password, { ...retryContext, signal });
    try {
      yield await changeSet(client, mirror, settings, request);
    } finally {
      if (client.wasRefused) refusedPassword = password;
      await client.close();
    }
  };
}
