/** Whether an event is meant for this destination, and has the consent that it needs. */
import { JSON_ARRAY, JSON_FALSE, JSON_TRUE } from "../json/tape.js";
import type { ConsentRule } from "../manifest/events.js";
import { ABSENT } from "./json.js";
import type { Message } from "./message.js";
import { KEY } from "./paths.js";

const [OURS, ALL] = [["Microsoft Fabric"], ["All"]];

function isOptedOut(event: Message): boolean {
  const { json } = event;
  const ours = event.find(KEY.integrations, OURS);
  if (json.kindAt(ours) === JSON_TRUE || json.isObject(ours)) return false;
  return json.kindAt(ours) === JSON_FALSE || json.kindAt(event.find(KEY.integrations, ALL)) === JSON_FALSE;
}

function deniesEnough(ids: string[], strategy: string | undefined, isDenied: (id: string) => boolean): boolean {
  return strategy === "or" ? ids.every(isDenied) : ids.some(isDenied);
}

/** RudderStack's `consentManagement`. A denial that names no provider meets every rule. */
function deniesIds(event: Message, rules: ConsentRule[]): boolean {
  const { json } = event;
  const setting = (name: string): number => event.find(KEY.context, ["consentManagement", name]);
  const textOf = (token: number): string => (json.isId(token) ? json.textAt(token) : "");
  const list = setting("deniedConsentIds");
  if (json.isBlank(list)) return false;
  const denied = (json.kindAt(list) === JSON_ARRAY ? json.inside(list) : [list]).map(textOf);
  const named = textOf(setting("provider"))
    .replace(/[\s_-]/g, "")
    .toLowerCase();
  return rules.some(({ provider, ids, strategy }) => {
    if (named !== "" && named !== provider.toLowerCase()) return false;
    const chosen = provider === "custom" ? strategy : textOf(setting("resolutionStrategy"));
    return deniesEnough(ids, chosen, (id) => denied.includes(id));
  });
}

const PREFERENCES = ["consent", "categoryPreferences"];

/**
 * Segment's `categoryPreferences`, in which a category that is not granted is refused. They name no provider, so the
 * rules whose ids they mention are taken for theirs.
 */
function refusesCategories(event: Message, rules: ConsentRule[]): boolean {
  if (!event.json.isObject(event.find(KEY.context, PREFERENCES))) return false;
  const preference = (id: string): number => event.find(KEY.context, [...PREFERENCES, id]);
  const mentioned = rules.filter(({ ids }) => ids.some((id) => preference(id) !== ABSENT));
  return (mentioned.length > 0 ? mentioned : rules).some(({ ids, strategy }) =>
    deniesEnough(ids, strategy, (id) => event.json.kindAt(preference(id)) !== JSON_TRUE),
  );
}

export function isFiltered(event: Message, consent: ConsentRule[], source: string): boolean {
  if (!event.json.isObject(event.token)) return false;
  if (isOptedOut(event)) return true;
  if (consent.length === 0) return false;
  const rules = consent.filter(({ ids, sources }) => ids.length > 0 && sources?.includes(source) !== false);
  return deniesIds(event, rules) || refusesCategories(event, rules);
}
