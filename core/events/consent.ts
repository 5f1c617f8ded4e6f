/** Whether an event is meant for this destination, and has the consent that it needs. */
import type { ConsentRule } from "../manifest/events.js";
import { isBlank, isObject, type JsonObject } from "./values.js";

function isOptedOut({ integrations }: JsonObject): boolean {
  if (!isObject(integrations)) return false;
  const { All: all, "Microsoft Fabric": own } = integrations;
  return own === false || (all === false && own !== true && !isObject(own));
}

function deniesEnough(ids: string[], strategy: unknown, isDenied: (id: string) => boolean): boolean {
  return strategy === "or" ? ids.every(isDenied) : ids.some(isDenied);
}

const lettersOf = (name: unknown): string =>
  typeof name === "string" ? name.replace(/[\s_-]/g, "").toLowerCase() : "";

/** RudderStack's `consentManagement`. A denial that names no provider meets every rule. */
function deniesIds(management: unknown, rules: ConsentRule[]): boolean {
  if (!isObject(management) || isBlank(management.deniedConsentIds)) return false;
  const denied = [management.deniedConsentIds].flat().flatMap((id) => (typeof id === "object" ? [] : String(id)));
  const named = lettersOf(management.provider);
  return rules.some(({ provider, ids, strategy }) => {
    if (named !== "" && named !== provider.toLowerCase()) return false;
    return deniesEnough(ids, provider === "custom" ? strategy : management.resolutionStrategy, (id) =>
      denied.includes(id),
    );
  });
}

/**
 * Segment's `categoryPreferences`, in which a category that is not granted is refused. They name no provider, so the
 * rules whose ids they mention are taken for theirs.
 */
function refusesCategories(consent: unknown, rules: ConsentRule[]): boolean {
  const preferences = isObject(consent) ? consent.categoryPreferences : undefined;
  if (!isObject(preferences)) return false;
  const mentioned = rules.filter(({ ids }) => ids.some((id) => Object.hasOwn(preferences, id)));
  return (mentioned.length > 0 ? mentioned : rules).some(({ ids, strategy }) =>
    deniesEnough(ids, strategy, (id) => preferences[id] !== true),
  );
}

function lacksConsent({ context }: JsonObject, all: ConsentRule[], source: string): boolean {
  if (!isObject(context)) return false;
  const rules = all.filter(({ ids, sources }) => ids.length > 0 && sources?.includes(source) !== false);
  return deniesIds(context.consentManagement, rules) || refusesCategories(context.consent, rules);
}

export function isFiltered(event: unknown, rules: ConsentRule[], source: string): boolean {
  return isObject(event) && (isOptedOut(event) || (rules.length > 0 && lacksConsent(event, rules, source)));
}
