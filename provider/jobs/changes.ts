/** What a change of a job's settings means, in words for a reviewer. Pure. */
import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import type { JobSection } from "../../core/manifest/deployment.js";
import { type ConsentRule, eventStreamSchema } from "../../core/manifest/events.js";
import { mirrorSchema } from "../../core/manifest/mirror.js";
import { syncSchema } from "../../core/manifest/sync.js";
import type { JobChange } from "../../fabric/deployment/job-changes.js";
import { changedKeys, holdsUnknown, type Properties, pickKeys, withDefaults } from "../engine/inputs.js";
import { changedInSource } from "./source-identity.js";

export const JOB_SCHEMAS = { events: eventStreamSchema, syncs: syncSchema, mirrors: mirrorSchema };

/** Gives a sentence's predicate for each consequence, and something false for each that does not apply. */
type Rule<Settings> = (olds: Settings, news: Settings) => (string | false)[];
type Settings<Section extends JobSection> = z.output<(typeof JOB_SCHEMAS)[Section]>;

const listed = (names: string[]): string => names.join(", ");
const lost = (olds: string[], news: string[]): string[] => olds.filter((name) => !news.includes(name));
const differs = (a: unknown, b: unknown): boolean => !isDeepStrictEqual(a, b);

const anotherSource: Rule<Properties> = (olds, news) => {
  const changed = olds.source && news.source ? changedInSource(olds, news) : [];
  const properties = changed.includes("kind") ? ["kind"] : changed;
  return [properties.length > 0 && `reads another source into the same table: its ${listed(properties)} changed`];
};

type Protections = Partial<{ omit: string[]; hash: string[]; userColumn: string; maskIp: boolean }>;

const columnRules: Rule<Protections> = (olds, news) => {
  const exposed = lost([...(olds.omit ?? []), ...(olds.hash ?? [])], [...(news.omit ?? []), ...(news.hash ?? [])]);
  const nowHashed = lost(lost(olds.omit ?? [], news.omit ?? []), exposed);
  return [
    exposed.length > 0 && `no longer omits or hashes ${listed(exposed)}, so those values will reach Fabric`,
    nowHashed.length > 0 && `no longer omits ${listed(nowHashed)}, so their hashes will reach Fabric`,
    olds.userColumn !== undefined &&
      olds.userColumn !== news.userColumn &&
      `no longer finds users by ${olds.userColumn}, so erased users can come back, and later erasures miss their rows`,
    Boolean(olds.maskIp) && !news.maskIp && "no longer cuts IP addresses, so whole ones will reach Fabric",
  ];
};

const retention: Rule<{ retentionDays?: number }> = (
  { retentionDays: before = Number.POSITIVE_INFINITY },
  { retentionDays },
) => [
  retentionDays !== undefined &&
    retentionDays < before &&
    `starts to delete every event that is older than ${retentionDays} days, for good`,
];

interface ColumnSettings {
  columns: Record<string, string>;
  rename?: Record<string, string>;
}

/** Pairs of an earlier name in the table and the one that takes its values from now on. */
function renamedByMapping(olds: ColumnSettings, news: ColumnSettings): [string, string][] {
  const inTable = ({ rename = {} }: ColumnSettings, name: string): string =>
    (Object.hasOwn(rename, name) && rename[name]) || name;
  return Object.keys({ ...olds.rename, ...news.rename })
    .map((name): [string, string] => [inTable(olds, name), inTable(news, name)])
    .filter(([before, after]) => before !== after);
}

const DELETIONS: Partial<Record<string, string>> = {
  mirror: "every row that its source lacks",
  remove: "every row whose key its source has",
};

const syncRule: Rule<Settings<"syncs">> = (olds, news) => {
  const [deletion, before, after] = [DELETIONS[news.mode], olds.deleteGuard, news.deleteGuard];
  const onlyAdded = ["insert", "add"].includes(olds.mode);
  const moved = changedKeys(["on", "item", "table"], olds, news).length > 0;
  return [
    olds.mode !== news.mode && !!deletion && `starts to delete ${deletion} (mode ${olds.mode} becomes ${news.mode})`,
    onlyAdded && ["upsert", "update"].includes(news.mode) && `starts to overwrite rows (mode ${news.mode})`,
    after.maxPercent > before.maxPercent &&
      `has a looser delete guard: one run may delete ${after.maxPercent}% of the rows, up from ${before.maxPercent}%`,
    after.minRows > before.minRows &&
      `has a looser delete guard: it may empty a table of under ${after.minRows} rows, up from ${before.minRows}`,
    !!deletion && moved && `deletes from another table ${deletion}`,
    !!deletion &&
      changedKeys(["audience", "audienceColumn"], olds, news).length > 0 &&
      `deletes ${news.audience === undefined ? "from the whole table" : "from another audience"} ${deletion}`,
    differs(olds.key, news.key) && "matches rows by another key, so it may overwrite or delete other rows than before",
  ];
};

function renamedMirrorColumns(olds: ColumnSettings, news: ColumnSettings): string[] {
  const [before, after] = [Object.keys(olds.columns), Object.keys(news.columns)];
  const [gone, added] = [lost(before, after), lost(after, before)];
  const mapped = renamedByMapping(olds, news);
  const pairs = mapped.length === 0 && gone.length > 0 && added.length > 0 ? [[listed(gone), listed(added)]] : mapped;
  return pairs.map(
    ([from, to]) =>
      `renames the column ${from} to ${to}, which a mirrored table cannot do: ${from} stays with its values, and ` +
      `${to} is NULL in each row until that row is sent again. Rebuild the table to fill it`,
  );
}

const mirrorRule: Rule<Settings<"mirrors">> = (olds, news) => {
  const turnsOn = (key: string): boolean => !(olds as Properties)[key] && (news as Properties)[key] === true;
  const [before, after] = [olds, news].map(({ source }) => (source as Properties | undefined)?.onExpiredToken);
  return [
    olds.fullExtracts !== "replace" &&
      news.fullExtracts === "replace" &&
      "starts to delete every row that a full extract lacks, as each one replaces the table",
    turnsOn("allowDeletes") && "has no delete guard any more: a rebuild may leave the table nearly empty",
    turnsOn("allowMissingColumns") && "starts to overwrite with NULL the columns that its source lacks",
    olds.history !== news.history &&
      `${news.history ? "starts" : "stops"} keeping history, which takes a rebuild of its table`,
    turnsOn("allowRepeats") && "starts to keep only the last of the rows that share a key",
    before !== after && after === "reload" && "reloads the whole table by itself when SAP's delta token has expired",
    before !== after &&
      after === "rebuild" &&
      "empties and reloads the table by itself when SAP's delta token has expired",
    ...renamedMirrorColumns(olds, news),
  ];
};

/** Whether `rule` filters every event that `earlier` did. */
function covers(rule: ConsentRule, earlier: ConsentRule): boolean {
  const sameSources = !rule.sources || (!!earlier.sources && lost(earlier.sources, rule.sources).length === 0);
  const sameIds =
    rule.strategy === "or"
      ? earlier.strategy === "or" && !differs(rule.ids.toSorted(), earlier.ids.toSorted())
      : lost(earlier.ids, rule.ids).length === 0;
  return rule.provider === earlier.provider && sameSources && sameIds;
}

const streamRule: Rule<Settings<"events">> = (olds, news) => {
  const enabled = ({ sources }: typeof olds): string[] =>
    Object.keys(sources).filter((name) => sources[name]?.enabled !== false);
  const extracting = enabled(news).filter((name) => news.sources[name]?.extract && !olds.sources[name]?.extract);
  const drops = ({ sources }: typeof olds): string[] =>
    Object.keys(sources).filter((name) => sources[name]?.bots === "drop");
  const dropping = lost(drops(news), drops(olds));
  const closed = lost(enabled(olds), enabled(news));
  const [before, after] = [olds.kafka, news.kafka];
  return [
    ...olds.consent
      .filter((earlier) => !news.consent.some((rule) => covers(rule, earlier)))
      .map(
        ({ provider, ids }) =>
          `starts to load events of people who denied consent: its ${provider} rule for ${listed(ids)} is removed or looser`,
      ),
    extracting.length > 0 && `lets whoever has the write key of ${listed(extracting)} replace stored records`,
    dropping.length > 0 && `starts to drop the events of ${listed(dropping)} that look like a bot's`,
    closed.length > 0 && `stops taking events from ${listed(closed)}; what those apps send is lost`,
    before?.topic !== after?.topic && "moves to another queue; load what waits in the old one first, or it stays there",
    !!before && !!after && after.generation > before.generation && "reloads its Kafka topic from the first message",
    olds.deleteStagedFiles &&
      !news.deleteStagedFiles &&
      "starts to keep a copy of every event in the lakehouse's files",
  ];
};

const planRule: Rule<Settings<"events">> = ({ plan: before }, { plan: after }) => {
  if (!after) return [];
  const [events, properties] = [after.unplannedEvents, after.unplannedProperties];
  const fates = { omit: "drop, for good,", reject: "set aside" };
  const gone = lost(Object.keys(before?.events ?? {}), Object.keys(after.events));
  const which =
    events === before?.unplannedEvents ? gone.length > 0 && listed(gone) : "every event that its plan does not list";
  return [
    events !== "allow" && which && `starts to ${fates[events]} ${which}`,
    properties === "omit" &&
      before?.unplannedProperties !== "omit" &&
      `starts to ${fates.omit} every property that its plan does not list`,
  ];
};

const RULES = {
  events: [streamRule, columnRules, retention, planRule],
  syncs: [syncRule, anotherSource, columnRules],
  mirrors: [mirrorRule, anotherSource, columnRules],
} as unknown as Record<JobSection, Rule<Properties>[]>;

/** Both sides with their defaults. What is not known yet counts as unchanged; the update checks again. */
function comparable(section: JobSection, olds: Properties, news: Properties): [Properties, Properties] {
  const schema = JOB_SCHEMAS[section];
  const own = (settings: Properties): Properties => withDefaults(schema, pickKeys(settings, Object.keys(schema.shape)));
  return [own(olds), own(knownOr(news, olds) as Properties)];
}

function knownOr(value: unknown, earlier: unknown): unknown {
  if (!holdsUnknown(value)) return value;
  if (typeof value !== "object" || value === null || Array.isArray(value)) return earlier;
  const inner = Object.entries(value).map(([key, each]) => [key, knownOr(each, (earlier as Properties)?.[key])]);
  return Object.fromEntries(inner.filter(([, each]) => each !== undefined));
}

/** What the change deletes, reloads or exposes. Each text follows the job's name. */
export function consequencesOf(section: JobSection, olds: Properties, news: Properties): string[] {
  const [before, after] = comparable(section, olds, news);
  return RULES[section].flatMap((rule) => rule(before, after)).filter((text) => text !== false);
}

/** The same for a job that is new, and so may meet rows that others wrote. */
export function consequencesOfNew(section: JobSection, news: Properties): string[] {
  const deletion = section === "syncs" && DELETIONS[String(news.mode)];
  const texts: (string | false)[] = [deletion ? `deletes from its table ${deletion}` : false, ...retention({}, news)];
  return texts.filter((text) => text !== false);
}

/** Another schedule, another credential or one more declared column leaves the earlier settings safe to run. */
export function effectOf(section: JobSection, olds: Properties, news: Properties): JobChange["effect"] {
  const [before, after] = comparable(section, olds, news);
  const [columns, declared] = [before.columns ?? {}, after.columns ?? {}] as [Properties, Properties];
  const others = lost(Object.keys({ ...before, ...after }), ["schedule", "source", "columns"]);
  const changed = [
    ...changedKeys(others, before, after),
    ...changedKeys(Object.keys(columns), columns, declared),
    ...changedInSource(before, after),
  ];
  return changed.length > 0 || consequencesOf(section, olds, news).length > 0 ? "binding" : "harmless";
}
