/** PostgreSQL change capture, against Debezium's embedded engine writing JSON to a file. */
import { createReadStream, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { captureArguments } from "../../test/support/debezium.js";
import { startPostgres } from "../../test/support/postgres.js";
import { program } from "../../test/support/programs.js";
import type { Case, Result } from "../case.js";
import { withFabric } from "../fabric.js";
import { inputFolder } from "../inputs.js";
import { expectCount, measure, type Usage } from "../measure.js";

type Postgres = Awaited<ReturnType<typeof startPostgres>>;
type Phase = "load" | "changes";

const TRANSACTION_ROWS = 1000;
const LAST = "the last row";
/** Each column's type, and its value in row `i`. */
const COLUMNS: [type: string, value: string][] = [
  ["bigint PRIMARY KEY", "i"],
  ["int", "i % 5000"],
  ["bigint", "i * 7919"],
  ["smallint", "i % 100"],
  ["numeric(12,2)", "i % 99991 / 7.0"],
  ["numeric(18,4)", "i / 3.0"],
  ["numeric(30,10)", "i / 7.0"],
  ["float8", "i / 3.0"],
  ["boolean", "i % 2 = 0"],
  ["date", "date '2021-01-01' + (i % 2000)::int"],
  ["timestamp", "timestamp '2021-01-01' + i * interval '1.000001 s'"],
  ["timestamptz", "timestamptz '2021-01-01' + i * interval '7.5 s'"],
  ["time", "time '00:00' + i * interval '1 s'"],
  ["uuid", "md5(i::text)::uuid"],
  ["text", "'user' || i || '@example.com'"],
  ["varchar(40)", "md5((i * 2)::text)"],
  ["varchar(3)", "(ARRAY['EUR', 'USD', 'GBP'])[i % 3 + 1]"],
  ["text", "'Stähle ' || i % 977"],
  ["text", "nullif('SKU-' || i % 50000, 'SKU-' || i % 5)"],
  ["text", `CASE WHEN i = $count THEN '${LAST}' ELSE 'note ' || i % 100 END`],
];

async function fill(postgres: Postgres, count: number): Promise<void> {
  const values = COLUMNS.map(([, value]) => value.replace("$count", String(count))).join();
  const rows = `generate_series(low::bigint, least(low + ${TRANSACTION_ROWS - 1}, ${count})) i`;
  await postgres.execute(`DO $$ BEGIN FOR low IN 1..${count} BY ${TRANSACTION_ROWS} LOOP
    INSERT INTO items SELECT ${values} FROM ${rows}; COMMIT; END LOOP; END $$`);
}

/** For changes, `subscribe` runs while the table is empty. */
async function withRows<T>(
  phase: Phase,
  count: number,
  subscribe: (postgres: Postgres) => Promise<unknown>,
  read: (postgres: Postgres) => Promise<T>,
): Promise<T> {
  const postgres = await startPostgres();
  try {
    await postgres.execute(`CREATE TABLE items (${COLUMNS.map(([type], index) => `c${index} ${type}`).join()})`);
    if (phase === "changes") await subscribe(postgres);
    await fill(postgres, count);
    return await read(postgres);
  } finally {
    await postgres.close();
  }
}

function capture(phase: Phase, count: number): Promise<Result> {
  return withFabric(async (fabric) => {
    const mirror = ({ url }: Postgres): Promise<Usage> => fabric.fabdest(["mirror", url, "--tables", "public.items"]);
    const usage = await withRows(phase, count, mirror, (postgres) => fabric.requests().then(() => mirror(postgres)));
    const requests = await fabric.requests();
    expectCount("The table", await fabric.countRows("public", ["items"], "mirror"), count);
    return { ...usage, ...requests };
  });
}

function debezium(phase: Phase, count: number): Promise<Usage> {
  const output = join(inputFolder, "debezium-output.jsonl");
  const settings = {
    "converter.schemas.enable": false,
    "snapshot.mode": phase === "load" ? "initial_only" : "no_data",
  };
  const subscribe = async ({ execute }: Postgres): Promise<void> => {
    await execute("CREATE PUBLICATION dbz_publication FOR TABLE items");
    await execute("SELECT pg_create_logical_replication_slot('debezium', 'pgoutput')");
  };
  return withRows(phase, count, subscribe, async ({ url }) => {
    const usage = await measure(["java", ...captureArguments(program("debezium"), url, output, LAST, settings)]);
    let messages = 0;
    for await (const _ of createInterface({ input: createReadStream(output) })) messages++;
    rmSync(output);
    expectCount("Debezium's output", messages, count);
    return usage;
  });
}

export const postgresCases: Case[] = (["load", "changes"] as const).map((phase) => ({
  name: `peers/postgres-${phase}`,
  count: 500_000,
  limit: 0.25,
  run: (count) => capture(phase, count),
  reference: { name: "Debezium", run: (count) => debezium(phase, count) },
}));
