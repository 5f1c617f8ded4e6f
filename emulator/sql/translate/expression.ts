import { DEFAULT_MASK } from "../access/masks.js";
import { resolveCollation } from "../collation.js";
import { SqlError } from "../contract.js";

import type { Cast, Condition, Expression, Query, QueryBody } from "../parse/ast.js";
import { familyOf, isText, resolveType, typeName } from "../types.js";
import { translateAggregate } from "./aggregates.js";
import { convert, unify } from "./convert.js";
import { translateFunction } from "./functions.js";
import { arithmetic, compare, comparisonKeys, concatenate, like, unary } from "./operators.js";
import { requireSameWidth, translateQuery } from "./query.js";
import { type Field, Scope } from "./scope.js";
import { constantOf, derived, untypedNull, type Value } from "./value.js";

/** The same for two spellings of one expression, such as `t.a + 1` and `a + 1`. */
export function fingerprint(expression: Expression, scope: Scope): string {
  return JSON.stringify(expression, (_key, node) => {
    if (typeof node === "bigint") return String(node);
    if (node?.kind === "query") return scope.translation.newName();
    return node?.kind === "column" ? scope.resolve(node.parts).sql : node;
  });
}

export function translateExpression(expression: Expression, scope: Scope): Value {
  const { grouping } = scope.options;
  const key = grouping?.keys.size ? grouping.keys.get(fingerprint(expression, grouping.input)) : undefined;
  const { translation } = scope;
  const maskedBefore = translation.maskedValues;
  const plain = key ?? translateNode(expression, scope);
  // Whatever is computed from a masked column is masked whole.
  const value = translation.maskedValues > maskedBefore ? { ...plain, mask: DEFAULT_MASK } : plain;
  if (value.mask !== undefined) translation.maskedValues++;
  if (expression.kind === "literal" || expression.kind === "variable") scope.translation.countData(value.sql);
  scope.translation.bounded(value.sql);
  return value;
}

function translateNode(expression: Expression, scope: Scope): Value {
  const translate = (inner: Expression): Value => translateExpression(inner, scope);
  switch (expression.kind) {
    case "null":
      return untypedNull;
    case "literal":
      return constantOf(expression.value, expression.type);
    case "column":
      return scope.resolve(expression.parts);
    case "variable":
      return scope.translation.environment.variable(expression.name);
    case "unary":
      return unary(expression.operator, translate(expression.operand));
    case "arithmetic":
      return translateChain(expression, scope);
    case "case": {
      const results = [...expression.branches.map(({ result }) => result), expression.otherwise].map(translate);
      const { type, values } = unify(results);
      const branches = expression.branches.map(
        ({ when }, index) => `WHEN ${translateCondition(when, scope)} THEN ${values[index]?.sql}`,
      );
      return derived(`CASE ${branches.join(" ")} ELSE ${values.at(-1)?.sql} END`, type, values);
    }
    case "cast":
      return applyCast(translate(expression.value), expression);
    case "collate": {
      const value = translate(expression.value);
      if (!isText(value.type)) {
        throw new SqlError(447, `Expression type ${typeName(value.type)} is invalid for COLLATE clause.`);
      }
      return { ...value, collation: { name: resolveCollation(expression.collation, scope.collation), explicit: true } };
    }
    case "subquery": {
      const { maskedValues } = scope.translation;
      const { sql, field } = singleColumn(expression.query, scope);
      scope.translation.maskedValues = maskedValues;
      return { ...derived(`(SELECT ${field.sql} FROM ${sql})`, field.type, [field]), mask: field.mask };
    }
    case "call":
      return translateAggregate(expression, scope) ?? translateFunction(expression, scope);
  }
}

export function applyCast(value: Value, { type, orNull, style }: Cast): Value {
  return { ...convert(value, resolveType(type, 30), { explicit: true, orNull, style }), nullable: true };
}

function translateChain({ first, rest }: Extract<Expression, { kind: "arithmetic" }>, scope: Scope): Value {
  const start = translateExpression(first, scope);
  const steps = rest.map(({ operator, operand }) => ({ operator, value: translateExpression(operand, scope) }));
  const family = familyOf(start.type);
  const joinsText = steps.every(({ operator, value }) => operator === "+" && familyOf(value.type) === family);
  if (joinsText && (family === "text" || family === "binary"))
    return concatenate([start, ...steps.map(({ value }) => value)]);
  return steps.reduce((left, { operator, value }) => {
    scope.translation.bounded(left.sql);
    return arithmetic(left, operator, value);
  }, start);
}

function singleColumn(query: Query, scope: Scope): { sql: string; field: Field } {
  const { sql, fields } = scope.translation.bind(translateQuery(query, scope));
  const [field, other] = fields;
  if (field && !other) return { sql, field };
  throw new SqlError(116, "Only one expression can be specified in the select list of this subquery.");
}

/** Recognises `a = b OR (a IS NULL AND b IS NULL)`, which DuckDB would join row by row. */
function nullSafeEquality(
  { operator, operands }: Extract<Condition, { kind: "logic" }>,
  scope: Scope,
): Condition | undefined {
  if (operator !== "OR" || operands.length !== 2) return undefined;
  const equality = operands.find((operand) => operand.kind === "compare");
  const nulls = operands.find((operand) => operand.kind === "logic");
  if (equality?.operator !== "=" || nulls?.operator !== "AND") return undefined;
  const print = (value: Expression): string => fingerprint(value, scope.options.grouping?.input ?? scope);
  const tested = nulls.operands.map((test) => (test.kind === "isNull" ? print(test.value) : ""));
  const same = tested.sort().join() === [equality.left, equality.right].map(print).sort().join();
  return same ? { ...equality, operator: "IS NOT DISTINCT FROM" } : undefined;
}

/** Only under NOT does it matter whether a condition is false or unknown. */
export function translateCondition(condition: Condition, scope: Scope, underNot = false): string {
  const translate = (expression: Expression): Value => translateExpression(expression, scope);
  switch (condition.kind) {
    case "logic": {
      const equality = underNot ? undefined : nullSafeEquality(condition, scope);
      const operands = equality ? [equality] : condition.operands;
      return `(${operands.map((operand) => translateCondition(operand, scope, underNot)).join(` ${condition.operator} `)})`;
    }
    case "not":
      return `(NOT ${translateCondition(condition.operand, scope, true)})`;
    case "compare":
      return compare(translate(condition.left), condition.operator, translate(condition.right), scope.collation);
    case "isNull":
      return `(${translate(condition.value).sql} IS NULL)`;
    case "like":
      return like(translate(condition.value), translate(condition.pattern), condition.escape, scope.collation);
    case "inList": {
      const [key, ...list] = comparisonKeys([condition.value, ...condition.list].map(translate), scope.collation);
      return `(${key} IN (${list.join(", ")}))`;
    }
    case "inQuery": {
      const { sql, field } = singleColumn(condition.query, scope);
      const [key, member] = comparisonKeys([translate(condition.value), field], scope.collation);
      return `(${key} IN (SELECT ${member} FROM ${sql}))`;
    }
    case "exists":
      return compareRows(condition.query, scope) ?? `(EXISTS (${translateQuery(condition.query, scope).sql}))`;
  }
}

function bareRow(body: QueryBody): Expression[] | undefined {
  if (body.kind !== "select" || body.from || body.where || body.top || body.into || body.having) return undefined;
  const values = body.items.flatMap((item) => (item.kind === "value" ? [item.value] : []));
  return values.length === body.items.length && body.groupBy.length === 0 ? values : undefined;
}

/**
 * `EXISTS (SELECT a, b EXCEPT SELECT c, d)` is T-SQL's idiom for comparing rows with NULLs. As a subquery DuckDB would
 * join on every column, so it becomes plain comparisons.
 */
function compareRows({ body, offset }: Query, scope: Scope): string | undefined {
  if (body.kind !== "set" || body.operator.startsWith("UNION") || offset) return undefined;
  const [left, right, ...more] = body.operands.map(bareRow);
  if (!left || !right || more.length > 0) return undefined;
  requireSameWidth([left, right]);
  const inner = new Scope(scope.translation, [], { parent: scope });
  const differences = left.map((expression, index) => {
    const other = translateExpression(right[index] ?? expression, inner);
    return compare(translateExpression(expression, inner), "IS DISTINCT FROM", other, scope.collation);
  });
  return `(${body.operator === "INTERSECT" ? "NOT " : ""}(${differences.join(" OR ")}))`;
}
