import { parseColumnType } from "../column-types.js";
import type { MirrorSettings } from "../manifest/mirror.js";
import { matchNames } from "../mapping/names.js";
import type { Shape } from "./shape.js";

/** The declared key and columns, spelled as the table spells them. */
export function declaredShape({ key, columns }: MirrorSettings, current: Shape | undefined): Shape {
  const existing = current?.columns ?? [];
  const spelled = (names: string[], known: string[]): string[] =>
    matchNames(names, known).map((found, index) => known[found] ?? (names[index] as string));
  const stored = [...new Set([...existing.map(({ name }) => name), ...(current?.key ?? [])])];
  const names = spelled(Object.keys(columns), stored);
  return {
    key: key.length > 0 ? spelled(key, [...new Set([...stored, ...names])]) : (current?.key ?? []),
    columns: Object.values(columns).map((type, index) => ({
      name: names[index] as string,
      type: parseColumnType(type),
    })),
  };
}
