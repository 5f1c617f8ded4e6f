/** Jobs that keep a position in a live source. Whatever happens to a run, the next one brings the table up to date. */
import pg from "pg";
import type { Dice } from "../../bench/events/dice.js";
import { startSap } from "../mirror/mock-sap.js";
import { randomTransaction, SCHEMA, shown, TABLES } from "../postgres/workload.js";
import { lakehouseFiles } from "../support/stores.js";
import { eventRequests } from "./event-jobs.js";
import { difference, type Job, type MakeJob, readRows, Violation } from "./job.js";
import type { World } from "./world.js";

function expectRows(table: string, found: string[], required: string[], allowed = required): void {
  const wrong = difference(found, required, allowed);
  if (wrong) throw new Violation(`${table}: ${wrong}`);
}

async function newDatabase(world: World, name: string) {
  const postgres = await world.postgres();
  await postgres.execute(`CREATE DATABASE ${name}`);
  const url = postgres.url.replace(/postgres$/, name);
  const client = new pg.Client(url);
  await client.connect();
  world.onClose(() => client.end());
  return { url, client };
}

/** Random transactions and schema changes, over one slot. */
export const postgresCapture: MakeJob = async (world, dice) => {
  const { url, client } = await newDatabase(world, "captured");
  await client.query(SCHEMA);
  await client.query(TABLES.map((table) => `INSERT INTO ${table} (id, n) VALUES (1, 1)`).join(";"));
  return {
    async next() {
      for (let count = dice.int(1, 6); count > 0; count--) await randomTransaction(dice, (sql) => client.query(sql));
      return { args: ["mirror", url, "--tables", TABLES.map((table) => `public.${table}`).join()] };
    },
    async check(isDone) {
      await world.control.applyMirroring();
      for (const table of isDone ? TABLES : []) {
        const found = shown(await readRows(world, `SELECT * FROM [public].${table}`, "mirror"));
        expectRows(table, found, shown((await client.query(`SELECT * FROM ${table}`)).rows));
      }
    },
  };
};

/** A cursor that moved without its rows would lose them for good. */
export const syncByCursor =
  (on: "warehouse" | "lakehouse"): MakeJob =>
  async (world, dice) => {
    const { url, client } = await newDatabase(world, `modelled_${on}`);
    await client.query("CREATE TABLE model (id int PRIMARY KEY, version serial)");
    const flags = `--cursor version --table modelled --key id --mode upsert --on ${on}`.split(" ");
    return {
      async next() {
        for (let count = dice.int(1, 5); count > 0; count--) {
          await client.query(
            `INSERT INTO model VALUES (${dice.int(1, 40)}) ON CONFLICT (id) DO UPDATE SET version = DEFAULT`,
          );
        }
        return { args: ["sync", url, "--query", "SELECT * FROM model", ...flags] };
      },
      async check(isDone) {
        if (!isDone) return;
        const found = shown(await readRows(world, "SELECT id, [version] FROM modelled", on));
        expectRows("modelled", found, shown((await client.query("SELECT * FROM model")).rows));
      },
    };
  };

/** A folder in a lakehouse's Files, so that faults strike its listing and reading too. Its table has no key. */
export const mirrorFromStore: MakeJob = async (world, dice) => {
  const store = await lakehouseFiles(world);
  const source = { kind: "folder", path: store.path("drop"), settleSeconds: 0 };
  const outputs = world.outputsWith("store", { mirrors: { dropped: { table: "dropped", source } } });
  const ids: string[] = [];
  let files = 0;
  return {
    async next() {
      for (let count = dice.int(1, 2); count > 0; count--) {
        const added = Array.from({ length: dice.int(1, 4) }, () => dice.token("k"));
        await store.put(`drop/${String(++files).padStart(6, "0")}.csv`, `id\n${added.join("\n")}\n`);
        ids.push(...added);
      }
      return { args: ["mirror", "--name", "dropped", ...outputs] };
    },
    async check(isDone) {
      await world.control.applyMirroring();
      const found = (await readRows(world, "SELECT id FROM dropped", "mirror")).map(({ id }) => String(id));
      expectRows("dropped", found, isDone ? ids : [], ids);
    },
  };
};

interface Feed {
  source: object;
  key: string;
  value: string;
  /** Without a value it is a delete. */
  change(key: string, value: string | undefined): unknown;
}

/** Upserts and deletes of a few keys, so that a change which is lost or replayed out of order shows. */
function mirrorOf(world: World, dice: Dice, table: string, feed: Feed): Job {
  const outputs = world.outputsWith(table, { mirrors: { [table]: { table, key: [feed.key], source: feed.source } } });
  const rows = new Map<string, string>();
  return {
    async next() {
      for (let count = dice.int(1, 6); count > 0; count--) {
        const key = `k${dice.int(1, 12)}`;
        const value = rows.has(key) && rows.size > 3 && dice.chance(0.3) ? undefined : `${dice.int(1, 999)}.50`;
        await feed.change(key, value);
        if (value === undefined) rows.delete(key);
        else rows.set(key, value);
      }
      return { args: ["mirror", "--name", table, ...outputs] };
    },
    async check(isDone) {
      await world.control.applyMirroring();
      if (!isDone) return;
      const found = await readRows(world, `SELECT ${feed.key}, ${feed.value} FROM ${table}`, "mirror");
      expectRows(
        table,
        found.map((row) => Object.values(row).join()),
        [...rows].map((row) => row.join()),
      );
    },
  };
}

export const mirrorFromSap: MakeJob = async (world, dice) => {
  const sap = await startSap();
  world.onClose(() => sap.close());
  const { url, user, password } = sap;
  return mirrorOf(world, dice, "extracted", {
    source: { kind: "odp", url, client: "100", user, password, pageSize: 4 },
    key: "VBELN",
    value: "NETWR",
    change: (VBELN, NETWR) => (NETWR === undefined ? sap.remove(VBELN) : sap.put({ VBELN, NETWR })),
  });
};

export const mirrorFromKafka: MakeJob = async (world, dice) => {
  const kafka = await world.kafka();
  const topic = await kafka.createTopic({ partitions: 2 });
  return mirrorOf(world, dice, "streamed", {
    source: { kind: "kafka", ...topic },
    key: "id",
    value: "amount",
    change(id, amount) {
      const images =
        amount === undefined
          ? { op: "d", before: { id }, after: null }
          : { op: "u", before: null, after: { id, amount } };
      const value = JSON.stringify({ ...images, source: { table: "t" }, ts_ms: 1 });
      return kafka.produce(topic, [{ key: JSON.stringify({ id }), value }]);
    },
  });
};

/** The same requests as to the spool, for a stream of its own. */
export const eventsThroughKafka: MakeJob = async (world, dice) => {
  const topic = await (await world.kafka()).createTopic({ partitions: 2 });
  // A killed process keeps its partitions for this long, and the next one must get them before its drain ends.
  const kafka = { ...topic, sessionTimeoutSeconds: 6 };
  const [stream] = Object.values(world.manifest.events);
  const outputs = world.outputsWith("queued", { events: { queued: { ...stream, namespace: "queued", kafka } } });
  const query = (sql: string, on: string) => world.query(sql.replaceAll("FROM events.", "FROM queued."), on);
  const job = await eventRequests({ ...world, query }, dice);
  return {
    ...job,
    hasSpool: false,
    async next() {
      const { args, rivalArgs = args } = await job.next();
      return { args: [...args, ...outputs], rivalArgs: [...rivalArgs, ...outputs] };
    },
  };
};
