/**
 * The engine compares lists by position, so one new column would show as a change of every column after it. The inputs
 * that it compares therefore hold the columns by name, and their order as one text.
 */
import { holdsUnknown, type Properties } from "./inputs.js";

export function withColumnsByName(inputs: Properties): Properties {
  const columns = inputs.columns as { name: string }[];
  if (!Array.isArray(columns) || holdsUnknown(columns)) return inputs;
  const byName = Object.fromEntries(columns.map(({ name, ...column }) => [name, column]));
  const names = columns.map(({ name }) => name);
  // A name that is listed twice, or that the engine's objects cannot hold, would be lost.
  if (Object.keys(byName).length < names.length || names.some((name) => name.startsWith("__"))) return inputs;
  // Without brackets, as the engine would print a JSON array line by line.
  return { ...inputs, columns: byName, columnOrder: JSON.stringify(names).slice(1, -1) };
}

export function withColumnList({ columnOrder, ...inputs }: Properties): Properties {
  if (typeof columnOrder !== "string") return inputs;
  const byName = inputs.columns as Record<string, object>;
  return {
    ...inputs,
    columns: (JSON.parse(`[${columnOrder}]`) as string[]).map((name) => ({ name, ...byName[name] })),
  };
}
