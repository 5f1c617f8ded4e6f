/** Random transactions and schema changes. A statement may fail, as on a duplicate key, and then changes nothing. */
import type { Dice } from "../../bench/events/dice.js";

/** Text that PostgreSQL stores out of line. */
export const large = (seed = "''") => `(SELECT string_agg(md5(n::text || ${seed}), '') FROM generate_series(1, 200) n)`;

export const TABLES = ["plain", "whole", "parted", "appended"];

export const SCHEMA = `
  CREATE TABLE plain (id int PRIMARY KEY, n int, body text);
  CREATE TABLE whole (id int PRIMARY KEY DEFERRABLE, n int, body text);
  CREATE TABLE parted (id int PRIMARY KEY, n int, body text) PARTITION BY RANGE (id);
  CREATE TABLE part_0 PARTITION OF parted FOR VALUES FROM (0) TO (10);
  CREATE TABLE part_1 PARTITION OF parted FOR VALUES FROM (10) TO (20);
  CREATE TABLE appended (id serial, n int, body text);
  ALTER TABLE whole REPLICA IDENTITY FULL;
  ALTER TABLE appended REPLICA IDENTITY FULL;`;

function rowChange(dice: Dice): string {
  const table = dice.pick(TABLES.slice(0, 3));
  const [id, other, n] = [dice.int(0, 29), dice.int(0, 29), dice.int(0, 999)];
  const body = dice.pick([large(`'${n}'`), `E'é\\t${n}\\n'`, "NULL"]);
  const insert = `INSERT INTO ${table} (id, n, body) SELECT ${id}, ${n}, ${body} EXCEPT SELECT id, ${n}, ${body} FROM ${table}`;
  return dice.pick([
    ...Array(4).fill(insert),
    `INSERT INTO appended (n, body) VALUES (${n}, ${body})`,
    `UPDATE ${table} SET n = ${n} WHERE id % 3 = ${id % 3}`,
    `UPDATE ${table} SET body = ${body} WHERE id = ${id}`,
    `UPDATE ${table} SET id = ${other} WHERE id = ${id}`,
    `UPDATE whole SET id = 29 - id`,
    `DELETE FROM ${table} WHERE id = ${id}`,
    `SAVEPOINT s; DELETE FROM ${table}; ROLLBACK TO s`,
  ]);
}

function schemaChange(dice: Dice): string {
  const table = dice.pick(TABLES.slice(0, 3));
  const [column, other] = [dice.pick(["x", "y"]), dice.pick(["x", "y", "z"])];
  const part = dice.int(1, 2);
  const bounds = `FOR VALUES FROM (${part * 10}) TO (${part * 10 + 10})`;
  return dice.pick([
    `ALTER TABLE ${table} ADD ${column} int`,
    `ALTER TABLE ${table} ADD ${column} int; UPDATE ${table} SET ${column} = id WHERE id % 2 = 0`,
    `ALTER TABLE ${table} ADD ${column} int DEFAULT ${dice.int(1, 9)}`,
    `ALTER TABLE ${table} DROP ${column}`,
    `ALTER TABLE ${table} RENAME ${column} TO ${other}`,
    `ALTER TABLE ${table} ALTER n TYPE ${dice.pick(["int", "bigint", "numeric(9,2)"])} USING n + 1`,
    `TRUNCATE ${dice.pick([table, `part_${part}`])}`,
    `VACUUM FULL ${table}`,
    `CREATE TABLE part_${part} PARTITION OF parted ${bounds}`,
    `ALTER TABLE parted DETACH PARTITION part_${part}`,
    `ALTER TABLE parted ATTACH PARTITION part_${part} ${bounds}`,
  ]);
}

/** `execute` runs its statements as one transaction. */
export async function randomTransaction(dice: Dice, execute: (sql: string) => Promise<unknown>): Promise<void> {
  const rows = Array.from({ length: dice.int(1, 4) }, () => rowChange(dice)).join("; ");
  const sql = dice.chance(0.1) ? schemaChange(dice) : `BEGIN; ${rows}; ${dice.chance(0.1) ? "ROLLBACK" : "COMMIT"}`;
  await execute(sql).catch((error) => {
    // Constraints, names that are taken or missing, and deadlocks.
    if (!/^(23|42[7P8]|40)/.test(error.code)) throw error;
    return execute("ROLLBACK");
  });
}

/** Rows as text, for columns that both sides spell alike. */
export const shown = (rows: object[]): string[] =>
  rows.map((row) => JSON.stringify(Object.entries(row).map(([name, value]) => [name, value?.toString()]))).sort();
