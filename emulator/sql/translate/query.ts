import { DEFAULT_MASK } from "../access/masks.js";
import { SqlError } from "../contract.js";
import type { Cast, Expression, Query, QueryBody, Select, SelectItem, SetOperation } from "../parse/ast.js";
import { bigint, familyOf } from "../types.js";
import { raise } from "../values.js";
import { containsAggregate, orderingSql } from "./aggregates.js";
import { pinnedTableName } from "./catalog-filter.js";
import { commonTypeOf, convert, unify } from "./convert.js";
import { applyCast, fingerprint, translateCondition, translateExpression } from "./expression.js";
import { compare } from "./operators.js";
import { type Field, type Grouping, type Relation, Scope, type Translation } from "./scope.js";
import { bindSource } from "./sources.js";
import { comparisonKey, derived, sqlList, type Value } from "./value.js";

type Output = Value & { name: string };

/** A query before ORDER BY. Columns past `width` are there only to sort by. */
interface Unsorted extends Relation {
  width: number;
  sortColumns: number[];
}

function relationOf(outputs: Output[], rest: string, translation: Translation, distinctOn = ""): Relation {
  const items = outputs.map(({ sql }) => `${sql} AS ${translation.newName()}`);
  return { sql: translation.bounded(`SELECT ${distinctOn} ${items.join(", ")} ${rest}`), columns: outputs };
}

function distinct(relation: Relation, translation: Translation): Relation {
  const { sql, fields } = translation.bind(relation);
  const keys = fields.map((field) => comparisonKey(field, translation.collation));
  return relationOf(fields, `FROM ${sql}`, translation, `DISTINCT ON (${keys.join(", ")})`);
}

function rowCount(expression: Expression, translation: Translation): string {
  const count = translateExpression(expression, new Scope(translation));
  const invalid = "The number of rows for a TOP, OFFSET or FETCH clause must be an integer that is not negative.";
  if (familyOf(count.type) !== "integer" || count.constant === null || Number(count.constant) < 0) {
    throw new SqlError(1060, invalid, 15);
  }
  const { sql } = convert(count, bigint);
  return count.constant === undefined
    ? `(SELECT CASE WHEN ${sql} >= 0 THEN ${sql} ELSE ${raise(1060, invalid)} END)`
    : sql;
}

/** `outer` holds the columns of enclosing queries. */
export function translateQuery(query: Query, outer: Scope): Relation {
  const { translation } = outer;
  const { body, orderBy, offset } = query;
  const top = body.kind === "select" ? body.top : undefined;
  if (top && offset) throw new SqlError(10741, "A TOP can not be used in the same query or sub-query as a OFFSET.", 15);
  const sortBy = orderBy.map(({ value }) => value);
  const unsorted =
    body.kind === "select"
      ? translateSelect(body, sortBy, outer)
      : sortable(translateBody(body, outer), sortBy, translation);
  const limit = top ?? query.fetch;
  if (orderBy.length === 0 && !limit) return unsorted;
  const { sql, fields } = translation.bind(unsorted);
  const keys = unsorted.sortColumns.flatMap((column, index) => {
    const field = fields[column];
    return field ? orderingSql(comparisonKey(field, translation.collation), orderBy[index]?.descending === true) : [];
  });
  const clauses = [
    `FROM ${sql}`,
    keys.length > 0 ? `ORDER BY ${keys.join(", ")}` : "",
    limit ? `LIMIT ${rowCount(limit, translation)}` : "",
    offset ? `OFFSET ${rowCount(offset, translation)}` : "",
  ];
  return relationOf(fields.slice(0, unsorted.width), clauses.join(" "), translation);
}

function translateBody(body: QueryBody, outer: Scope): Relation {
  if (body.kind === "values") return translateValues(body.rows, outer);
  if (body.kind === "set") return translateSetOperation(body, outer);
  return translateQuery(body.kind === "query" ? body : { kind: "query", body, orderBy: [] }, outer);
}

/** The output column that an ORDER BY item names by position or alias. */
function namedOutput(
  expression: Expression,
  outputs: readonly (Partial<Value> & { name: string })[],
  translation: Translation,
): number | undefined {
  if (expression.kind === "literal" && expression.type.name === "int") {
    const position = Number(expression.value);
    if (position >= 1 && position <= outputs.length) return position - 1;
    throw new SqlError(
      108,
      `The ORDER BY position number ${position} is out of range of the number of items in the select list.`,
      15,
    );
  }
  if (expression.kind === "literal")
    throw new SqlError(408, "A constant expression was encountered in the ORDER BY list.");
  if (expression.kind !== "column" || expression.parts.length > 1) return undefined;
  const [name = ""] = expression.parts;
  const [match, ...others] = outputs.filter((output) => translation.fold(output.name) === translation.fold(name));
  if (others.length > 0) throw new SqlError(209, `Ambiguous column name '${name}'.`);
  return match && outputs.indexOf(match);
}

function sortable(relation: Relation, sortBy: Expression[], translation: Translation): Unsorted {
  const sortColumns = sortBy.map((expression) => {
    const column = namedOutput(expression, relation.columns, translation);
    if (column !== undefined) return column;
    throw new SqlError(
      104,
      "ORDER BY items must appear in the select list if the statement contains a UNION, INTERSECT or EXCEPT operator.",
    );
  });
  return { ...relation, width: relation.columns.length, sortColumns };
}

/** The type, nullability and collation of a column that holds all of `values`. */
function mergedColumn(name: string, values: Value[]): Relation["columns"][number] {
  return {
    ...derived("", commonTypeOf(values), values),
    name,
    nullable: values.some(({ nullable }) => nullable),
    untyped: values.every(({ untyped }) => untyped),
    mask: values.some(({ mask }) => mask !== undefined) ? DEFAULT_MASK : undefined,
  };
}

function translateValues(rows: Expression[][], outer: Scope): Relation {
  const [first = []] = rows;
  if (rows.some((row) => row.length !== first.length)) {
    throw new SqlError(10709, "The number of columns for each row in a table value constructor must be the same.");
  }
  const columns = first.map((_, index) =>
    translateCells(
      rows.flatMap((row) => row[index] ?? []),
      outer,
    ),
  );
  const tuples = rows.map((_, index) => `(${columns.map(({ values }) => values[index]?.sql).join(", ")})`);
  const { sql, fields } = outer.translation.bind({
    sql: `VALUES ${tuples.join(", ")}`,
    columns: columns.map(({ column }) => column),
  });
  const outputs = fields.map((field, index) => {
    const cast = columns[index]?.cast;
    return { ...(cast ? applyCast(field, cast) : field), name: "" };
  });
  return relationOf(outputs, `FROM ${sql}`, outer.translation);
}

/** One column of VALUES. A cast that all its cells make from text is left to be made once, which is far quicker. */
function translateCells(
  cells: Expression[],
  outer: Scope,
): { column: Relation["columns"][number]; values: Value[]; cast?: Cast } {
  const translate = (cell: Expression): Value => translateExpression(cell, outer);
  const casts = cells.filter((cell) => cell.kind === "cast");
  const shared = new Set(casts.map((cast) => JSON.stringify({ ...cast, value: null }))).size === 1;
  const operands =
    shared && cells.every(({ kind }) => kind === "cast" || kind === "null")
      ? cells.map((cell) => translate(cell.kind === "cast" ? cell.value : cell))
      : [];
  const { name } = commonTypeOf(operands);
  if (name.endsWith("varchar") && operands.every(({ untyped, type }) => untyped || type.name === name)) {
    return { column: mergedColumn("", operands), values: operands, cast: casts[0] };
  }
  const values = cells.map(translate);
  return { column: mergedColumn("", values), values: unify(values).values };
}

export function requireSameWidth(rows: unknown[][]): void {
  if (new Set(rows.map(({ length }) => length)).size === 1) return;
  throw new SqlError(
    205,
    "All queries combined using a UNION, INTERSECT or EXCEPT operator must have an equal number of expressions in their target lists.",
  );
}

function translateSetOperation({ operator, operands }: SetOperation, outer: Scope): Relation {
  const { translation } = outer;
  const sides = operands.map((operand) => translation.bind(translateBody(operand, outer)));
  requireSameWidth(sides.map(({ fields }) => fields));
  const columns = (sides[0]?.fields ?? []).map(({ name }, index) =>
    mergedColumn(
      name,
      sides.flatMap(({ fields }) => fields[index] ?? []),
    ),
  );
  const [first, ...others] = sides.map(({ sql, fields }) => ({
    sql,
    values: fields.map((field, index) => {
      const column = columns[index] ?? field;
      return { ...column, sql: convert(field, column.type).sql };
    }),
  }));
  if (!first) throw new SqlError(102, `Incorrect syntax near '${operator}'.`, 15);
  if (operator.startsWith("UNION")) {
    const all = {
      sql: [first, ...others]
        .map(({ sql, values }) => relationOf(values, `FROM ${sql}`, translation).sql)
        .join(" UNION ALL "),
      columns,
    };
    return operator === "UNION" ? distinct(all, translation) : all;
  }
  const tests = others.map(({ sql, values }) => {
    const same = values.map((value, index) =>
      compare(first.values[index] ?? value, "IS NOT DISTINCT FROM", value, translation.collation),
    );
    return `${operator === "EXCEPT" ? "NOT " : ""}EXISTS (SELECT 1 FROM ${sql} WHERE ${same.join(" AND ")})`;
  });
  return distinct(relationOf(first.values, `FROM ${first.sql} WHERE ${tests.join(" AND ")}`, translation), translation);
}

function group(groupBy: Expression[], input: Scope): Grouping & { clause: string } {
  const grouping: Grouping = { input, keys: new Map(), computed: new Map() };
  const keys = groupBy.map((expression) => {
    const value = translateExpression(expression, input);
    if (value.constant !== undefined) {
      throw new SqlError(
        164,
        "Each GROUP BY expression must contain at least one column that is not an outer reference.",
        15,
      );
    }
    const key = comparisonKey(value, input.collation);
    const sql = `any_value(${value.sql})`;
    const name = grouping.computed.get(sql) ?? input.translation.newName();
    grouping.computed.set(sql, name);
    grouping.keys.set(fingerprint(expression, input), { ...value, sql: name });
    return key;
  });
  return { ...grouping, clause: keys.length > 0 ? `GROUP BY ${keys.join(", ")}` : "" };
}

function translateItem(item: SelectItem, scope: Scope): Output[] {
  if (item.kind === "value") {
    if (item.variable) throw new SqlError(141, "A SELECT that assigns a variable must not also retrieve data.", 15);
    const ownName = item.value.kind === "column" ? item.value.parts.at(-1) : undefined;
    return [{ ...translateExpression(item.value, scope), name: item.alias ?? ownName ?? "" }];
  }
  const fields = scope.fields.filter((field: Field) => scope.isQualifiedBy(field, item.qualifier));
  if (fields.length > 0) return fields.map((field) => ({ ...scope.visible(field), name: field.name }));
  if (item.qualifier.length === 0) throw new SqlError(263, "Must specify table to select from.");
  throw new SqlError(107, `The column prefix '${item.qualifier.join(".")}' does not match a table name or alias.`, 15);
}

function translateSelect(select: Select, sortBy: Expression[], outer: Scope): Unsorted {
  const { translation } = outer;
  if (select.into) throw new SqlError(156, "Incorrect syntax near the keyword 'INTO'.", 15);
  const source = select.from && bindSource(select.from, outer, pinnedTableName(select.where, outer));
  const input = new Scope(translation, source?.fields, { parent: outer });
  const where = select.where ? `WHERE ${translateCondition(select.where, input)}` : "";
  let rest = `${source ? `FROM ${source.sql}` : ""} ${where}`;

  const grouped = select.groupBy.length > 0 || select.having || containsAggregate([select.items, sortBy]);
  const grouping = grouped ? group(select.groupBy, input) : undefined;
  const scope = new Scope(translation, input.fields, { parent: outer, grouping, allowsWindows: true });
  const visible = select.items.flatMap((item) => translateItem(item, scope));
  const outputs = [...visible];
  const sortColumns = sortBy.map((expression) => {
    const column = namedOutput(expression, visible, translation);
    if (column !== undefined) return column;
    const value = translateExpression(expression, scope);
    const same = outputs.findIndex(
      ({ sql, collation }) => sql === value.sql && collation?.name === value.collation?.name,
    );
    if (same >= 0) return same;
    if (select.distinct)
      throw new SqlError(145, "ORDER BY items must appear in the select list if SELECT DISTINCT is specified.", 15);
    return outputs.push({ ...value, name: "" }) - 1;
  });
  if (grouping) {
    const having =
      select.having &&
      translateCondition(select.having, new Scope(translation, input.fields, { parent: outer, grouping }));
    const computed = [...grouping.computed].map(([sql, name]) => ({ sql: `${sql} AS ${name}` }));
    rest = `FROM (SELECT ${sqlList([...computed, { sql: "count(*)" }])} ${rest} ${grouping.clause}) ${having ? `WHERE ${having}` : ""}`;
  }
  const relation = relationOf(outputs, rest, translation);
  return { ...(select.distinct ? distinct(relation, translation) : relation), width: visible.length, sortColumns };
}
