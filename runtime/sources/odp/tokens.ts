/** The delta tokens that SAP holds for this user. Reading on from one that is not ours skips changes, with no error. */
import { unreadable } from "../../io/input.js";
import type { OdpClient } from "./client.js";
import { isoDateTime } from "./metadata.js";
import { pagesFrom, readPage, tokenIn } from "./pages.js";

export interface HeldToken {
  token: string;
  isInitialLoad: boolean;
}

/** Oldest first. */
export async function heldTokens(client: OdpClient, set: string): Promise<HeldToken[]> {
  const held: (HeldToken & { order: string })[] = [];
  for await (const { results } of pagesFrom(client, await readPage(client, `DeltaLinksOf${set}`))) {
    for (const { DeltaToken, CreatedAt, IsInitialLoad } of results) {
      const order = `${isoDateTime(String(CreatedAt))} ${DeltaToken}`;
      held.push({ token: String(DeltaToken), isInitialLoad: IsInitialLoad === true, order });
    }
  }
  return held.sort((a, b) => (a.order < b.order ? -1 : 1));
}

/** A later initial load ends the subscription that our token belongs to, even while the token is still listed. */
export function standingOf(link: string, held: HeldToken[]): "live" | "superseded" | "gone" {
  const token = tokenIn(link) ?? "";
  const at = held.findIndex((each) => each.token === token);
  // Tokens start with their time.
  const later = at < 0 ? held.filter((each) => each.token > token) : held.slice(at + 1);
  return later.some(({ isInitialLoad }) => isInitialLoad) ? "superseded" : at < 0 ? "gone" : "live";
}

const linkOf = (set: string, { token }: HeldToken): string => `${set}?!deltatoken='${encodeURIComponent(token)}'`;

function newIn(after: HeldToken[], before: HeldToken[]): HeldToken[] {
  const known = new Set(before.map(({ token }) => token));
  return after.filter(({ token }) => !known.has(token));
}

/** For changes that came without a link. A token is ours only if it is the only one that appeared as we read them. */
export function linkAfterDelta(set: string, before: HeldToken[], after: HeldToken[]): string | undefined {
  const [token, ...rivals] = newIn(after, before);
  return token && !token.isInitialLoad && rivals.length === 0 ? linkOf(set, token) : undefined;
}

/** For an initial load that came without a link. A token from before the load repeats changes, but skips none. */
export function linkAfterLoad(set: string, before: HeldToken[], after: HeldToken[]): string {
  const token = after.findLast(({ isInitialLoad }) => isInitialLoad);
  if (!token)
    throw unreadable("SAP gave no delta token for the initial load.", "Check the subscription in SAP's ODQMON.");
  if (newIn(after, before).filter(({ isInitialLoad }) => isInitialLoad).length <= 1) return linkOf(set, token);
  const problem = `SAP gave no delta token, and another initial load of ${set} began meanwhile, so none is known to be ours.`;
  throw unreadable(problem, "Nothing was published. Give each consumer a user of its own, and run again.");
}
