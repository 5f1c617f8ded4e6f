/** SAP ODP over OData v2: an initial load, then deltas. A token is saved only with the last of its rows. */
import { createHash } from "node:crypto";
import { FabdestError } from "../../../core/errors.js";
import { readSecret } from "../../../core/manifest/fields.js";
import { hasTimestampedName, type MirrorSettings } from "../../../core/manifest/mirror.js";
import type { OdpSource } from "../../../core/manifest/odp.js";
import { describesChange } from "../../../core/mirror/change-columns.js";
import { REBUILD } from "../../../core/mirror/shape.js";
import type { RetryContext } from "../../../fabric/retry.js";
import type { ChangeSet, ChangeSource, ReadRequest } from "../change-source.js";
import { OdpClient, SapRefusal } from "./client.js";
import { type EntitySet, readEntitySet } from "./metadata.js";
import { OdpReading, type OdpService } from "./reading.js";
import { selectionOf } from "./selection.js";
import { heldTokens, standingOf } from "./tokens.js";

interface Subscription {
  /** The service's path, the entity set and the client. A token means nothing to any other. */
  queue: string;
  /** `USER at HOST`. */
  subscriber?: string | undefined;
  systemId?: string | undefined;
  /** A hash of the choice of columns and rows that the table was loaded with. A filter may hold private values. */
  selection?: string | undefined;
}

interface Position extends Subscription {
  /** The delta link, relative to the service's root. */
  link: string;
}

function subscriptionTo({ client, settings, set, selection }: OdpService): Subscription {
  const { host, pathname } = new URL(settings.url);
  return {
    queue: `${pathname.replace(/\/+$/, "")}/${set.name} ${settings.client ?? ""}`.trim(),
    subscriber: `${settings.user.toUpperCase()} at ${host}`,
    ...(client.systemId && { systemId: client.systemId }),
    ...(selection.query && { selection: createHash("sha256").update(selection.query).digest("base64url") }),
  };
}

function otherSource(before: string, now: string): FabdestError {
  const problem = `The table holds the rows of ${before}, and the source is now ${now}.`;
  return new FabdestError("CHANGE_REFUSED", problem, `Change it back, use another table, or ${REBUILD}.`);
}

function checkSameSource(saved: Subscription, now: Subscription): void {
  if (saved.queue.toLowerCase() !== now.queue.toLowerCase()) throw otherSource(saved.queue, now.queue);
  if (saved.systemId && now.systemId && saved.systemId !== now.systemId) {
    throw otherSource(`the SAP system ${saved.systemId}`, now.systemId);
  }
  if (saved.selection === now.selection) return;
  const problem = "The table was loaded with other columns or another filter, so it lacks values or has too many.";
  throw new FabdestError("CHANGE_REFUSED", problem, `Change them back, or ${REBUILD}.`);
}

function hasExpired(error: unknown): boolean {
  if (!(error instanceof SapRefusal)) return false;
  return error.status === 410 || ([400, 404, 412].includes(error.status) && /token/i.test(error.answer));
}

/** A fact source declares all its columns as its key, amounts and the kind of change included. */
function businessKey({ key }: EntitySet): string[] | undefined {
  return key.length > 0 && !key.some(describesChange) ? key : undefined;
}

async function entitySetOf(client: OdpClient, settings: OdpSource): Promise<EntitySet> {
  const set = await client.get("$metadata", (xml) => readEntitySet(xml, settings.entitySet));
  if (settings.updateMode === "full" || set.hasDeltas) return set;
  throw new FabdestError("SETTINGS_INVALID", `${set.name} has no deltas.`, 'Set updateMode to "full".');
}

async function openService(
  client: OdpClient,
  mirror: MirrorSettings,
  settings: OdpSource,
  known: string[],
): Promise<OdpService> {
  const set = await entitySetOf(client, settings);
  const key = known.length > 0 ? known : businessKey(set);
  const isFull = settings.updateMode === "full";
  if (!key && !(isFull && (mirror.fullExtracts === "replace" || hasTimestampedName(mirror)))) {
    const problem = `The key that SAP declares for ${set.name} does not identify a row across changes.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Give the mirror a key.");
  }
  const selection = selectionOf(set, settings, key ?? []);
  return { client, settings, set, selection, held: isFull ? [] : await heldTokens(client, set.name) };
}

async function startReading(service: OdpService, from: string | undefined, rebuild = false): Promise<ChangeSet> {
  const { set, selection, settings } = service;
  const spelling = { decimalMark: ".", cutFractions: settings.cutFractions } as const;
  const reading = new OdpReading(service, from);
  const batches = reading.batches(await reading.firstPage());
  return {
    label: set.name,
    isExtract: from === undefined,
    rebuild,
    open: () => ({ columns: selection.columns, batches, spelling, key: () => businessKey(set) }),
    positions: () =>
      reading.deltaLink ? { odp: { ...subscriptionTo(service), link: reading.deltaLink } satisfies Position } : {},
  };
}

async function changeSet(service: OdpService, request: ReadRequest): Promise<ChangeSet> {
  const { settings, set, held } = service;
  const saved = settings.updateMode === "delta" ? (request.positions.odp as Position | undefined) : undefined;
  if (!saved) return startReading(service, undefined);
  const now = subscriptionTo(service);
  checkSameSource(saved, now);
  const standing = standingOf(saved.link, held);
  try {
    if (standing === "live") return await startReading(service, saved.link);
  } catch (error) {
    if (!hasExpired(error)) throw error;
  }
  // A host may get another name, so only a token that it does not know shows that it is another.
  if (saved.subscriber && saved.subscriber !== now.subscriber) {
    throw otherSource(`the subscription of ${saved.subscriber}`, `that of ${now.subscriber}`);
  }
  if (settings.onExpiredToken !== "stop")
    return startReading(service, undefined, settings.onExpiredToken === "rebuild");
  const problem =
    standing === "superseded"
      ? `A later initial load of ${set.name} as ${settings.user} has ended this mirror's subscription.`
      : `SAP no longer holds the changes of ${set.name} since the last run.`;
  const advice = standing === "superseded" ? "Give any other consumer a user of its own. " : "";
  const remedy = `${advice}The table keeps its rows. To catch up, ${REBUILD}; onExpiredToken does so unasked.`;
  throw new FabdestError("DELTA_TOKEN_EXPIRED", problem, remedy);
}

const clientFor = (settings: OdpSource, retryContext: RetryContext): OdpClient =>
  new OdpClient(settings, readSecret(settings.password, process.env), retryContext);

export function odpSource(mirror: MirrorSettings, settings: OdpSource, retryContext: RetryContext): ChangeSource {
  return async function* (request) {
    const client = clientFor(settings, { ...retryContext, signal: request.signal ?? retryContext.signal });
    try {
      yield await changeSet(await openService(client, mirror, settings, request.key), request);
    } finally {
      await client.close();
    }
  };
}

/** Logs on and checks the settings against the service, without subscribing. Says what it found. */
export async function checkOdp(
  mirror: MirrorSettings,
  settings: OdpSource,
  retryContext: RetryContext,
): Promise<string> {
  const client = clientFor(settings, retryContext);
  try {
    const set = await entitySetOf(client, settings);
    selectionOf(set, settings, mirror.key);
    return `${settings.user} can read ${set.name}.`;
  } finally {
    await client.close();
  }
}
