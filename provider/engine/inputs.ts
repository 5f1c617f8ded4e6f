/** Validation and comparison of inputs, any part of which may be unknown in a preview. */
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { InputProblem } from "./definition.js";

export type Properties = Record<string, unknown>;

/** What the engine sends for an unknown value of any type. It looks like a GUID. */
const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function holdsUnknown(value: unknown): boolean {
  return value === UNKNOWN || (typeof value === "object" && value !== null && Object.values(value).some(holdsUnknown));
}

/** The engine takes only JSON: an `undefined` fails the call, after the work is done. */
export function plain<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** Fills in defaults property by property, so that an unknown or wrong one leaves the others complete. */
export function withDefaults(schema: z.ZodObject, properties: Properties): Properties {
  const parsed = Object.entries(schema.shape).map(([key, field]) => {
    const result = holdsUnknown(properties[key]) ? undefined : z.safeParse(field, properties[key]);
    return [key, result?.success ? result.data : properties[key]];
  });
  return plain({ ...properties, ...Object.fromEntries(parsed) });
}

export function pickKeys(properties: Properties, keys: string[]): Properties {
  return Object.fromEntries(Object.entries(properties).filter(([key]) => keys.includes(key)));
}

export function changedKeys(keys: string[], olds: Properties, news: Properties): string[] {
  return keys.filter((key) => !isDeepStrictEqual(olds[key], news[key]));
}

function valueAt(root: unknown, path: PropertyKey[]): unknown {
  return path.reduce((value, key) => (value === UNKNOWN ? value : (value as Properties)?.[key as string]), root);
}

/** A union's own message says nothing, so report the one choice that is of the right type. */
function explained(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code === "invalid_key") return issue.issues.map((inner) => ({ ...inner, path: issue.path }));
  if (issue.code !== "invalid_union") return [issue];
  const isOtherShape = ({ path, code }: z.core.$ZodIssue): boolean =>
    path.length === 0 && ["invalid_type", "invalid_value", "unrecognized_keys"].includes(code);
  const [fitting, ...more] = issue.errors.filter((issues) => !issues.some(isOtherShape));
  if (!fitting || more.length > 0) return [issue];
  return fitting.flatMap((inner) => explained({ ...inner, path: [...issue.path, ...inner.path] }));
}

/** Every mistake, by the path of its property. What depends on an unknown value is judged once that is known. */
export function validate(schema: z.ZodType, inputs: Properties): InputProblem[] {
  const anyUnknown = holdsUnknown(inputs);
  return (schema.safeParse(inputs).error?.issues ?? []).flatMap(explained).flatMap((issue) => {
    const { path, code, message } = issue;
    if (code === "unrecognized_keys") {
      return issue.keys.map((key) => ({ property: z.core.toDotPath([...path, key]), reason: "No such property" }));
    }
    // A rule that spans properties may have read an unknown neighbour of the one that it blames.
    const tainted = anyUnknown && code === "custom" && !failsWithoutUnknowns(schema, inputs, path);
    if (tainted || holdsUnknown(valueAt(inputs, path))) return [];
    return [{ property: z.core.toDotPath(path), reason: message }];
  });
}

/** Rules that span properties do not run while one of them has the wrong type, which a symbol always has. */
function failsWithoutUnknowns(schema: z.ZodType, inputs: Properties, path: PropertyKey[]): boolean {
  const masked = JSON.parse(JSON.stringify(inputs), (_, value) => (value === UNKNOWN ? Symbol() : value));
  const issues = (schema.safeParse(masked).error?.issues ?? []).flatMap(explained);
  return issues.some((issue) => issue.code === "custom" && isDeepStrictEqual(issue.path, path));
}
