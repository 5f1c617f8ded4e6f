/** The SQL that moves staged events into their tables. */
import { type Column, type ColumnType, INSTANT, sameColumnType, TEXT } from "../../../../core/column-types.js";
import { columnFinder, STANDARD_TABLES } from "../../../../core/events/names.js";
import type { RowKind } from "../../../../core/events/transform.js";
import type { TableName } from "../../../../core/names.js";
import { cast, EXACT_COLLATION, nameList, quoteName, quoteTable } from "../../../../fabric/sql/render.js";
import { MESSAGE_ID, ROW_ORDER } from "./staged-sql.js";

/** How long `append` remembers an id, as RudderStack does. */
const RESEND_DAYS = 7;

export interface Move {
  /** A SELECT of the staged rows, with the columns in their final types, `ROW_ORDER` and `MESSAGE_ID`. */
  incoming: string;
  target: TableName;
  /** `id` and `received_at` come first. */
  columns: Column[];
  /** The target's columns for which the stage has nothing. */
  absent: string[];
  kinds: ReadonlySet<RowKind>;
  /** Among which stored rows a repeated id is looked for. */
  repeats: "recent" | "all";
  /** For users: the columns of `identifies`, if it is there. */
  history?: Column[] | undefined;
}

const LOAD_TIME = cast("@now", INSTANT);
const isRecent = (alias: string): string => `${alias}.[uuid_ts] >= ${cast("@since", INSTANT)}`;
const ORDER = quoteName(ROW_ORDER);
const RANK = "[row-rank]";

/** What tells values apart. Fabric ignores spaces at the end of text, and some warehouses its case. */
export function exactKey(expression: string, type: ColumnType): string[] {
  if (!type.name.endsWith("char")) return [expression];
  return [`${expression} COLLATE ${EXACT_COLLATION}`, `DATALENGTH(${expression})`];
}

export function same(left: string, right: string, type: ColumnType, rightType: ColumnType = type): string {
  if (!sameColumnType(type, rightType)) {
    const areNumbers = [type, rightType].every(({ name }) => /int|float|real|decimal/.test(name));
    return areNumbers ? `${left} = ${right}` : same(cast(left, TEXT), cast(right, TEXT), TEXT);
  }
  const others = exactKey(right, type);
  return exactKey(left, type)
    .map((part, index) => `${part} = ${others[index]}`)
    .join(" AND ");
}

/** A track and an extracted record can share a table, and even an id. Only a record has an `event` without its text. */
export function isRecord(alias: string, names: string[]): string {
  return `(${alias}.[event] IS NOT NULL${names.includes("event_text") ? ` AND ${alias}.[event_text] IS NULL` : ""})`;
}

/** One row of this kind for each id. */
function distinctRows({ incoming, columns, kinds, repeats }: Move, kind: RowKind): string {
  const [id, received] = columns as [Column, Column];
  const names = columns.map(({ name }) => name);
  const key = quoteName(id.name);
  // A resend yields to the first, whichever loads they come in.
  const direction = kind === "event" && repeats === "recent" ? "ASC" : "DESC";
  const order = `${quoteName(received.name)} ${direction}, ${ORDER} ${direction}`;
  const rank = `ROW_NUMBER() OVER (PARTITION BY ${exactKey(key, id.type).join(", ")} ORDER BY ${order}) AS ${RANK}`;
  const ofKind = kinds.size === 1 ? "" : ` WHERE ${kind === "record" ? "" : "NOT "}${isRecord("v", names)}`;
  const ranked = `SELECT ${nameList(names)}, ${rank} FROM (${incoming}) AS v${ofKind}`;
  // An id is NULL where a column that cannot be widened could not hold it. Such rows are not repeats of each other.
  return `SELECT ${nameList(names)} FROM (${ranked}) AS r WHERE ${RANK} = 1 OR ${key} IS NULL`;
}

const [STAGED, WITNESS, STORED] = [2, 1, 0];

/**
 * All that is known of the staged users: the staged rows, the stored rows, and the witnesses. A stored row has one
 * time for all its traits, so each is dated by a witness: a row of `identifies` that has the same value.
 */
function userVersions({ incoming, target, columns, history = [] }: Move): string {
  const [id, received] = columns as [Column, Column];
  const [key, at] = [quoteName(id.name), quoteName(received.name)];
  const identifies = quoteTable({ ...target, table: "identifies" });
  const past = columnFinder(history);
  const [pastId, pastUser, pastTime] = [past("id"), past("user_id"), past("timestamp")];
  const select = (values: string[], ...order: (string | number)[]): string => {
    const names = [...columns.map(({ name }) => name), "row-origin", "row-received", "row-time", ROW_ORDER];
    return `SELECT ${[...values, ...order].map((value, index) => `${value} AS ${quoteName(names[index] as string)}`).join(", ")}`;
  };
  const own = (alias: string): string[] => columns.map(({ name }) => `${alias}.${quoteName(name)}`);
  const isStaged = `EXISTS (SELECT 1 FROM (${incoming}) AS n WHERE ${same(`n.${key}`, `k.${key}`, id.type)})`;
  const stored = `${select(own("k"), STORED, `k.${at}`, "k.[timestamp]", -1)} FROM ${quoteTable(target)} AS k WHERE ${isStaged}`;
  if (!pastId || !pastUser || !pastTime) {
    return `${select(own("n"), STAGED, `n.${at}`, "n.[timestamp]", `n.${ORDER}`)} FROM (${incoming}) AS n UNION ALL ${stored}`;
  }

  // A resend is as old as the event that it repeats.
  const firstAt = `CASE WHEN i.[received_at] < n.${at} THEN i.[received_at] ELSE n.${at} END`;
  const staged =
    `${select(own("n").with(1, firstAt), STAGED, firstAt, "n.[timestamp]", `n.${ORDER}`)} FROM (${incoming}) AS n ` +
    `LEFT JOIN ${identifies} AS i ON ${same(`n.${quoteName(MESSAGE_ID)}`, "i.[id]", TEXT, pastId.type)} AND ${isRecent("i")}`;
  const witnessed = columns.map(({ name, type }, index) => {
    const [value, column] = [`k.${quoteName(name)}`, past(name)];
    if (index === 0) return value;
    return column
      ? `CASE WHEN ${same(value, `i.${quoteName(column.name)}`, type, column.type)} THEN ${value} END`
      : cast("NULL", type);
  });
  const witnesses =
    `${select(witnessed, WITNESS, "i.[received_at]", "i.[timestamp]", -1)} FROM ${quoteTable(target)} AS k JOIN ${identifies} AS i ` +
    `ON ${same(`k.${key}`, "i.[user_id]", id.type, pastUser.type)} AND i.[received_at] <= k.${at} WHERE ${isStaged}`;
  return `${staged} UNION ALL ${witnesses} UNION ALL ${stored}`;
}

/** One row for each user, with the newest value of each column. A stored value without a witness is as new as its row. */
function newestTraits(move: Move): string {
  const [id, ...traits] = move.columns as [Column, ...Column[]];
  const key = quoteName(id.name);
  const names = traits.map(({ name }) => quoteName(name));
  const user = `PARTITION BY ${exactKey(key, id.type).join(", ")}`;
  const dated = names.map((name) => {
    const hasWitness = `COUNT(CASE WHEN [row-origin] = ${WITNESS} AND ${name} IS NOT NULL THEN 1 END) OVER (${user}) > 0`;
    return `CASE WHEN [row-origin] <> ${STORED} OR NOT (${hasWitness}) THEN ${name} END AS ${name}`;
  });
  const versions = `SELECT ${key}, ${dated.join(", ")}, [row-received], [row-time], ${ORDER} FROM (${userVersions(move)}) AS u`;
  const window = `${user} ORDER BY [row-received] DESC, [row-time] DESC, ${ORDER} DESC`;
  const frame = `${window} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING`;
  const newest = names.map((name) => `FIRST_VALUE(${name}) IGNORE NULLS OVER (${frame}) AS ${name}`);
  const ranked = `SELECT ${key}, ${newest.join(", ")}, ROW_NUMBER() OVER (${window}) AS ${RANK} FROM (${versions}) AS v`;
  return `SELECT ${key}, ${names.join(", ")} FROM (${ranked}) AS r WHERE ${RANK} = 1 AND ${key} IS NOT NULL`;
}

function mergeKind(move: Move, kind: RowKind): string {
  const { target, columns, absent, repeats } = move;
  const [id, received] = columns as [Column, Column];
  const names = columns.map(({ name }) => name);
  const matches = [same(`s.${quoteName(id.name)}`, `t.${quoteName(id.name)}`, id.type)];
  if (kind === "event" && repeats === "recent") matches.push(isRecent("t"));
  if (!STANDARD_TABLES.has(target.table) && [...names, ...absent].includes("event")) {
    matches.push(`${kind === "record" ? "" : "NOT "}${isRecord("t", [...names, ...absent])}`);
  }
  const changes = [
    ...names.slice(1).map((name) => `${quoteName(name)} = s.${quoteName(name)}`),
    ...(kind === "record" ? absent.map((name) => `${quoteName(name)} = NULL`) : []),
    `[uuid_ts] = ${LOAD_TIME}`,
  ];
  const at = quoteName(received.name);
  const isNewer = kind === "record" ? ` AND (t.${at} IS NULL OR s.${at} >= t.${at})` : "";
  return [
    `MERGE INTO ${quoteTable(target)} AS t USING (${kind === "user" ? newestTraits(move) : distinctRows(move, kind)}) AS s`,
    `ON ${matches.join(" AND ")}`,
    ...(kind === "event" ? [] : [`WHEN MATCHED${isNewer} THEN UPDATE SET ${changes.join(", ")}`]),
    `WHEN NOT MATCHED THEN INSERT (${nameList(names)}, [uuid_ts]) VALUES (${nameList(names, "s")}, ${LOAD_TIME});`,
  ].join("\n");
}

/** One statement for each kind of row. They take `@now` and `@since`. */
export function mergeRows(move: Move): string[] {
  return [...move.kinds].map((kind) => mergeKind(move, kind));
}

/** A plain insert, so that the loads of different tables do not conflict over it. Takes `@table`, `@now` and `@since`. */
export function insertDiscards(incoming: string, discards: TableName, repeats: Move["repeats"]): string {
  const keys = ["[row_id]", "[column_name]", "[column_value]"];
  const columns = `${keys.join(", ")}, [reason], [received_at]`;
  const window = `PARTITION BY ${keys.flatMap((key) => exactKey(key, TEXT)).join(", ")} ORDER BY [received_at]`;
  const matches = ["d.[table_name] = @table", ...keys.map((key) => same(`r.${key}`, `d.${key}`, TEXT))];
  if (repeats === "recent") matches.push(isRecent("d"));
  return [
    `INSERT INTO ${quoteTable(discards)} ([table_name], ${columns}, [uuid_ts]) SELECT @table, ${columns}, ${LOAD_TIME}`,
    `FROM (SELECT ${columns}, ROW_NUMBER() OVER (${window}) AS ${RANK} FROM (${incoming}) AS v) AS r`,
    `WHERE ${RANK} = 1 AND NOT EXISTS (SELECT 1 FROM ${quoteTable(discards)} AS d WHERE ${matches.join(" AND ")})`,
  ].join("\n");
}

/** The parameters `@now` and `@since`, in whole seconds. */
export function loadTimes(): { now: string; since: string } {
  const daysAgo = (days: number): string => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 19);
  return { now: daysAgo(0), since: daysAgo(RESEND_DAYS) };
}

/** Narrows a move to the rows that meet a condition on the alias `p`. */
export function onlyRows(move: Move, condition: string): Move {
  return { ...move, incoming: `SELECT * FROM (${move.incoming}) AS p WHERE ${condition}` };
}

/** The ids by which a pass knows the rows' events. */
export function selectEventIds({ incoming, columns, kinds }: Move): string {
  const id = kinds.has("user") ? MESSAGE_ID : (columns[0] as Column).name;
  return `SELECT ${cast(quoteName(id), TEXT)} AS [id] FROM (${incoming}) AS e`;
}

/** The condition, for `onlyRows`, that a row leaves this column NULL. A stored user keeps the value that it has. */
export function leavesNull({ target, columns, kinds }: Move, name: string): string {
  const isNull = columns.some((column) => column.name === name) ? `p.${quoteName(name)} IS NULL` : "1 = 1";
  if (!kinds.has("user")) return isNull;
  const id = columns[0] as Column;
  const key = quoteName(id.name);
  return `${isNull} AND NOT EXISTS (SELECT 1 FROM ${quoteTable(target)} AS k WHERE ${same(`p.${key}`, `k.${key}`, id.type)})`;
}
