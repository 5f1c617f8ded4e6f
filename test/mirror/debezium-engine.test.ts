/** Real Debezium reads a real PostgreSQL, and the mirrored table must equal the source. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, expect, it } from "vitest";
import { captureArguments } from "../support/debezium.js";
import { useLocal } from "../support/local.js";
import { initdb, usePostgres } from "../support/postgres.js";
import { program } from "../support/programs.js";
import { failure, mirroring } from "./support.js";

const jars = program("debezium");
const UUID = "'11111111-1111-4111-8111-111111111111'";
const many = (element) => `(SELECT array_agg(${element}) FROM generate_series(1, 1500) i)`;
const LONG = `array_to_string(${many("md5(i::text)")}, '')`;
const json = (name) => `replace(to_json(${name})::text, ' ', '')`;
const instant = (name) => `regexp_replace(to_char(${name}, 'YYYY-MM-DD"T"HH24:MI:SS.USZ'), '000Z', 'Z')`;
const time = (name) => `to_char(${name}::interval, 'HH24:MI:SS.US')`;

/** A type, a value, how the source spells it as the mirror does, and a value that is stored out of line. */
const KINDS = [
  ["boolean", "true", String],
  ["smallint", "-3", String],
  ["bigint", "9007199254740993", String],
  ["real", "0.5", String],
  ["float8", "0.30000000000000004", String],
  ["numeric(12,2)", "-12.5", String],
  ["numeric(50,10)", "1e35 + 1e-10", String],
  ["numeric", "1.000000000000000000000000000001", String],
  ["money", "12.34", (name) => `${name}::numeric`],
  ["text", `'é"x'`, String, LONG],
  ["char(3)", "'c'", String],
  ["bytea", "'\\x00ff'", (name) => `'0x' || encode(${name}, 'hex')`, `${LONG}::bytea`],
  ["uuid", UUID, String],
  ["json", `'{"a": 1.10}'`, (name) => `${name}::text`],
  ["jsonb", `'{"a": 1.10}'`, (name) => `${name}::text`, `to_jsonb(${LONG})`],
  ["xml", "'<a/>'", String],
  ["date", "'1500-03-01'", (name) => `${name}::text`],
  ["time", "'24:00:00'", time],
  ["time(3)", "'01:02:03.456'", time],
  ["timestamp", "'9999-12-31 23:59:59.999999'", instant],
  ["timestamp(3)", "'1969-12-31 23:59:59.999'", instant],
  ["timestamptz", "'2024-03-01 01:02:03.456789+02'", (name) => instant(`${name} AT TIME ZONE 'UTC'`)],
  ["interval", "'2 days 3:00'", (name) => `(extract(epoch FROM ${name}) * 1e6)::bigint`],
  ["mood", "'glad'", String],
  ["inet", "'10.0.0.1'", String],
  ["int4range", "'[1,5)'", String],
  ["hstore", "'a=>b'", json, `hstore('a', ${LONG})`],
  ["int[]", "'{1,NULL}'", json, many("i")],
  ["bigint[]", "'{9007199254740993}'", json, many("i")],
  ["text[]", "'{a,b}'", json, many("i::text")],
  ["uuid[]", `ARRAY[${UUID}::uuid]`, json, many("md5(i::text)::uuid")],
  ["date[]", "'{2024-03-01}'", json, many("date '2024-01-01' + i")],
  ["numeric(12,2)[]", "'{1.25}'", json],
];
const list = (each) => KINDS.map((kind, index) => each(kind, `c${index}`)).join(", ");
const insert = (id, large) =>
  `INSERT INTO kinds VALUES (${id}, 0, ${list(([, value, , long]) => (large && long) || value)});`;

describe.skipIf(!jars || !initdb)("real Debezium", () => {
  const local = useLocal();
  const postgres = usePostgres();
  const { send, rows } = mirroring(local);
  let messages;

  beforeAll(async () => {
    await postgres.execute(`CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('sad', 'glad');
      CREATE TABLE kinds (id int PRIMARY KEY, n int, ${list(([type], name) => `${name} ${type}`)});
      CREATE TABLE ends (id int PRIMARY KEY, day date, at timestamp, zoned timestamptz, note text);
      CREATE TABLE vectors (id int PRIMARY KEY, n int, v float8[]);
      ALTER TABLE vectors ALTER v SET STORAGE EXTERNAL; INSERT INTO vectors VALUES (1, 0, ${many("i")});
      ${KINDS.map((kind, index) => (kind[3] ? `ALTER TABLE kinds ALTER c${index} SET STORAGE EXTERNAL;` : "")).join("")}
      ${insert(1)} ${insert(2)} ${insert(3, true)} INSERT INTO kinds (id) VALUES (4);`);
    const output = join(local.scratch, "captured.jsonl");
    const settings = { "heartbeat.interval.ms": 1000, "provide.transaction.metadata": true };
    const engine = spawn(
      "java",
      ["-XX:TieredStopAtLevel=1", ...captureArguments(jars, postgres.url, output, "the end", settings)],
      { stdio: "ignore" },
    );
    const ended = once(engine, "exit");
    try {
      const read = () => (existsSync(output) ? readFileSync(output, "utf8") : "");
      while (engine.exitCode === null && !read().includes('"op":"r"')) await setTimeout(100);
      await postgres.execute(`${insert(5)} ${insert(6, true)} DELETE FROM kinds WHERE id = 2; UPDATE kinds SET n = 1;
        UPDATE kinds SET id = 7 WHERE id = 6; UPDATE vectors SET n = 1;
        INSERT INTO ends VALUES (1, 'infinity', 'infinity', 'infinity'), (2, '-infinity', '-infinity', '-infinity');
        UPDATE ends SET note = 'the end' WHERE id = 1;`);
      expect(await ended).toEqual([0, null]);
      messages = read();
    } finally {
      engine.kill();
    }
  }, 180_000);

  const mirrored = (table) =>
    send(table, messages, { key: [], extension: "jsonl", source: { debezium: { sourceTable: table } } });
  const asText = (found) => found.map((row) => Object.values(row).map((value) => value?.toString() ?? null));

  it("gives a table that equals the source, in every common type", async () => {
    expect((await mirrored("kinds")).skipped).toBeGreaterThan(2);
    const source = await postgres.execute(
      `SELECT id, n, ${list(([, , shown], name) => `${shown(name)} AS ${name}`)} FROM kinds ORDER BY 1`,
    );
    expect(source.rows.map(({ id }) => id)).toEqual([1, 3, 4, 5, 7]);
    expect(asText(await rows("kinds"))).toEqual(asText(source.rows));
  });

  it("stores infinities as the first and the last that Fabric has", async () => {
    await mirrored("ends");
    expect(asText(await rows("ends"))).toEqual([
      ["1", "9999-12-31", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59.999999Z", "the end"],
      ["2", "0001-01-01", "0001-01-01T00:00:00.000Z", "0001-01-01T00:00:00.000Z", null],
    ]);
  });

  it("refuses the NULL that stands for an unchanged array of floats", async () => {
    expect((await failure(mirrored("vectors"))).message).toMatch(/NULL in "v".*REPLICA IDENTITY FULL/);
  });
});
