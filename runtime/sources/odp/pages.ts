/** OData v2's pages of JSON. */
import { FabdestError } from "../../../core/errors.js";
import { parseJson } from "../../../core/json/values.js";
import { unreadable } from "../../io/input.js";
import type { OdpClient } from "./client.js";

export type Entity = Record<string, unknown>;

export interface Page {
  results: Entity[];
  /** Relative to the service's root. A page has at most one of the two. */
  next: string | undefined;
  deltaLink: string | undefined;
}

/** Some systems leave out the quotes. */
export const tokenIn = (link: string): string | undefined =>
  /deltatoken='?([^'&]+)/i.exec(decodeURIComponent(link))?.[1];

export function readPage(client: OdpClient, link: string, prefer?: string): Promise<Page> {
  const parse = (body: string): Page => {
    let page: { results?: unknown; __next?: string; __delta?: string } | undefined;
    try {
      page = (parseJson(body) as { d?: typeof page }).d;
    } catch {
      // A page that broke off and a logon page are alike here.
    }
    if (!Array.isArray(page?.results)) {
      const [problem, remedy] = ["SAP's answer is not a page of OData v2 JSON.", "Check the URL, and any proxy."];
      throw new FabdestError("SOURCE_UNREADABLE", problem, remedy, { transient: true });
    }
    const next = page.__next ? client.relative(page.__next) : undefined;
    // Some systems send the delta link as the next page.
    if (next && !(tokenIn(next) && !/skiptoken=/i.test(next)))
      return { results: page.results, next, deltaLink: undefined };
    return { results: page.results, next: undefined, deltaLink: page.__delta ? client.relative(page.__delta) : next };
  };
  return client.get(link, parse, prefer);
}

/** The page, and all that follow it. */
export async function* pagesFrom(client: OdpClient, first: Page, prefer?: string): AsyncGenerator<Page> {
  const followed = new Set<string>();
  let page = first;
  for (yield page; page.next; yield page) {
    if (followed.has(page.next)) throw unreadable("SAP's pages go round in a circle.", "Check the service in SAP.");
    followed.add(page.next);
    page = await readPage(client, page.next, prefer);
  }
}
