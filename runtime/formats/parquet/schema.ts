/** A column's shape, from the file's schema. Lists and maps are found by the rules that also cover older writers. */

import type { SchemaElement, SchemaTree } from "../../../fabric/parquet/hyparquet.js";
import type { Calendar } from "./legacy-calendar.js";
import { type LeafType, readingOf } from "./types.js";

/** How many things on the path to here, itself included, are optional or repeated, and how many repeated. */
export interface Levels {
  definition: number;
  repetition: number;
}

export interface Leaf extends Levels {
  kind: "leaf";
  path: string[];
  element: SchemaElement;
  reading: LeafType;
}

/** A list's levels are those at which it has a member. A map is a list of entries. */
export type Nesting =
  | Leaf
  | { kind: "optional"; definition: number; inner: Nesting }
  | ({ kind: "list"; member: Nesting } & Levels)
  | ({ kind: "map"; key: Nesting; value: Nesting | undefined } & Levels)
  | { kind: "struct"; fields: [name: string, shape: Nesting][] };

/** Levels are held in a byte. */
const MAX_DEPTH = 250;

const isRepeated = ({ element }: SchemaTree): boolean => element.repetition_type === "REPEATED";
const deeper = ({ definition, repetition }: Levels): Levels => ({
  definition: definition + 1,
  repetition: repetition + 1,
});

export function shapeOf(column: SchemaTree, calendar: Calendar): Nesting {
  /** With its own repetition. */
  function field(node: SchemaTree, outer: Levels): Nesting {
    if (node.path.length > MAX_DEPTH) throw new Error(`a column is nested more than ${MAX_DEPTH} deep`);
    if (isRepeated(node)) return { kind: "list", ...deeper(outer), member: content(node, deeper(outer)) };
    if (node.element.repetition_type === "REQUIRED") return content(node, outer);
    const definition = outer.definition + 1;
    return { kind: "optional", definition, inner: content(node, { ...outer, definition }) };
  }

  function content(node: SchemaTree, levels: Levels): Nesting {
    const { element, children, path } = node;
    const [repeated] = children;
    if (!repeated) return { kind: "leaf", ...levels, path, element, reading: readingOf(element, calendar) };
    const annotation =
      children.length === 1 && isRepeated(repeated) && (element.logical_type?.type ?? element.converted_type);
    const inner = deeper(levels);
    const [first, second, third] = repeated.children;
    if (annotation === "LIST") {
      const isItsOwnMember =
        !first || second || isRepeated(first) || ["array", `${element.name}_tuple`].includes(repeated.element.name);
      return { kind: "list", ...inner, member: isItsOwnMember ? content(repeated, inner) : field(first, inner) };
    }
    if ((annotation === "MAP" || annotation === "MAP_KEY_VALUE") && first && !third) {
      return { kind: "map", ...inner, key: field(first, inner), value: second && field(second, inner) };
    }
    return { kind: "struct", fields: children.map((child) => [child.element.name, field(child, levels)]) };
  }

  return field(column, { definition: 0, repetition: 0 });
}

/** In the order of the file. */
export function leavesOf(shape: Nesting): Leaf[] {
  switch (shape.kind) {
    case "leaf":
      return [shape];
    case "optional":
      return leavesOf(shape.inner);
    case "list":
      return leavesOf(shape.member);
    case "map":
      return [...leavesOf(shape.key), ...(shape.value ? leavesOf(shape.value) : [])];
    case "struct":
      return shape.fields.flatMap(([, field]) => leavesOf(field));
  }
}

/** The column's one leaf, unless it is a list, map or struct. */
export function flatLeafOf(shape: Nesting): Leaf | undefined {
  const inner = shape.kind === "optional" ? shape.inner : shape;
  return inner.kind === "leaf" ? inner : undefined;
}
