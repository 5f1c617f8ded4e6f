/** Events: from a file, and over HTTP. */
import { createReadStream, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import type { KafkaQueueInput } from "../../core/manifest/kafka.js";
import { startKafka } from "../../test/support/kafka.js";
import type { Case, Result } from "../case.js";
import { Dice } from "../events/dice.js";
import { elapsedCases } from "../events/elapsed.js";
import { SHAPES } from "../events/shapes.js";
import { type LocalFabric, withFabric } from "../fabric.js";
import { linesFile } from "../inputs.js";
import { makeEvents } from "../make-events.js";
import { expectCount, percentile, type Usage } from "../measure.js";
import { dlt, jsonParse } from "../references.js";

type ShapeName = keyof typeof SHAPES;

/** Each event has one row in one of these. */
const TABLES = ["tracks", "pages", "screens", "identifies", "groups", "aliases"];
const BATCH_EVENTS = 100;
const SENDERS = 4;
const BROWSERS = 64;
const EVENTS_PER_SECOND = 5000;
const IDLE_SECONDS = 3;
const PATIENCE_MS = 15 * 60_000;

function eventFile(count: number, shape: ShapeName = "usual", seed = "bench"): string {
  const dice = new Dice(shape);
  return linesFile(`${shape}-${seed}-${count}.jsonl`, makeEvents(count, seed), (event) =>
    JSON.stringify(SHAPES[shape](event, dice)),
  );
}

async function checked(fabric: LocalFabric, count: number, usage: Usage): Promise<Result> {
  const requests = await fabric.requests();
  expectCount("The warehouse", await fabric.countRows("events", TABLES), count);
  return { ...usage, ...requests };
}

function load(count: number, shape?: ShapeName): Promise<Result> {
  const file = eventFile(count, shape);
  return withFabric(async (fabric) => checked(fabric, count, await fabric.fabdest(["load", file])));
}

async function* bodiesOf(file: string): AsyncGenerator<string> {
  let lines: string[] = [];
  for await (const line of createInterface({ input: createReadStream(file) })) {
    if (lines.push(line) < BATCH_EVENTS) continue;
    yield `{"batch":[${lines.join()}]}`;
    lines = [];
  }
  if (lines.length > 0) yield `{"batch":[${lines.join()}]}`;
}

interface Service {
  post(body: string, path?: string): Promise<void>;
  postAll(file: string): Promise<void>;
  runNow(): void;
  /** Ends when the log has told of this many events. */
  loaded(count: number): Promise<void>;
}

const clockIn = (hours: number): string => new Date(Date.now() + hours * 3600_000).toISOString().slice(11, 16);

/** Runs `fabdest run` for as long as `drive` takes. */
async function serve(
  fabric: LocalFabric,
  drive: (service: Service) => Promise<void>,
  kafka?: KafkaQueueInput,
): Promise<Usage> {
  const stream = {
    namespace: "events",
    sources: { app: { writeKey: "bench" } },
    // Inside this window it loads only when it is told to.
    schedule: { everyMinutes: 1440, startAt: clockIn(12), exclude: { from: clockIn(-1), to: clockIn(12) } },
    kafka,
  };
  const seen = { pid: 0, port: 0, rows: 0 };
  const running = fabric.fabdest(
    ["run", "--port", "0", "--status-port", "0"],
    { events: { events: stream } },
    (line) => {
      if (!line.startsWith("{")) return;
      const { pid, port, table, rows = 0 } = JSON.parse(line);
      seen.pid = pid;
      seen.port ||= port;
      if (TABLES.includes(table?.split(".").at(-1))) seen.rows += rows;
    },
  );
  const ended = running.then(
    () => true,
    () => true,
  );
  const until = async (isDone: () => boolean): Promise<void> => {
    const deadlineMs = Date.now() + PATIENCE_MS;
    while (!isDone()) {
      if (Date.now() > deadlineMs) throw new Error(`The service got no further than ${seen.rows} events.`);
      if (await Promise.race([ended, sleep(20)])) throw new Error(`The service ended: ${await running}`);
    }
  };
  const post = async (body: string, path = "batch"): Promise<void> => {
    const headers = { authorization: `Basic ${btoa("bench:")}`, "content-type": "application/json" };
    const reply = await request(`http://127.0.0.1:${seen.port}/v1/${path}`, { method: "POST", headers, body });
    const answer = await reply.body.text();
    if (reply.statusCode !== 200) throw new Error(`The collector answered ${reply.statusCode}: ${answer}`);
  };
  await until(() => seen.port > 0);
  try {
    await drive({
      post,
      async postAll(file) {
        const bodies = bodiesOf(file);
        const send = async (): Promise<void> => {
          for await (const body of bodies) await post(body);
        };
        await Promise.all(Array.from({ length: SENDERS }, send));
      },
      runNow: () => process.kill(seen.pid, "SIGUSR2"),
      loaded: (count) => until(() => seen.rows >= count),
    });
  } finally {
    process.kill(seen.pid, "SIGTERM");
  }
  return running;
}

function acceptAndLoad(count: number, kafka?: KafkaQueueInput): Promise<Result> {
  const file = eventFile(count);
  const drive = async (service: Service): Promise<void> => {
    await service.postAll(file);
    service.runNow();
    await service.loaded(count);
  };
  return withFabric(async (fabric) => checked(fabric, count, await serve(fabric, drive, kafka)));
}

async function throughKafka(count: number): Promise<Result> {
  const kafka = await startKafka();
  try {
    return await acceptAndLoad(count, await kafka.createTopic({ partitions: 4 }));
  } finally {
    await kafka.close();
  }
}

/** Requests leave on a timetable and are timed from it, so a stall counts against every request that it holds up. */
function latency(count: number): Promise<Result> {
  const [file, later] = [eventFile(count), eventFile(Math.ceil(count / 200) * BATCH_EVENTS, "usual", "later")];
  return withFabric(
    async (fabric) => {
      const answers: Promise<number>[] = [];
      let sent = count;
      const usage = await serve(fabric, async (service) => {
        await service.postAll(file);
        service.runNow();
        const loaded = service.loaded(count).then(() => true);
        let dueMs = performance.now();
        for await (const body of bodiesOf(later)) {
          dueMs += (1000 * BATCH_EVENTS) / EVENTS_PER_SECOND;
          const startMs = dueMs;
          if (await Promise.race([loaded, sleep(Math.max(startMs - performance.now() + 1, 0))])) break;
          answers.push(service.post(body).then(() => performance.now() - startMs));
          sent += BATCH_EVENTS;
        }
        await Promise.all([...answers, loaded]);
        service.runNow();
        await service.loaded(sent);
      });
      const times = await Promise.all(answers);
      const [p50, p99] = [0.5, 0.99].map((share) => percentile(times, share).toFixed(1));
      const { peakMegabytes } = await checked(fabric, sent, usage);
      return { peakMegabytes, note: `p50 ${p50} ms, p99 ${p99} ms, of ${times.length} requests` };
    },
    { apart: true },
  );
}

/** As browsers send them: each event is a request to the path of its type. The senders share the machine. */
function singleEvents(count: number): Promise<Result> {
  const lines = readFileSync(eventFile(count), "utf8").trimEnd().split("\n");
  const requests = lines.map((line): [string, string] => [line, JSON.parse(line).type]).values();
  return withFabric(async (fabric) => {
    let seconds = 0;
    const usage = await serve(fabric, async (service) => {
      const startMs = performance.now();
      const send = async (): Promise<void> => {
        for (const [body, path] of requests) await service.post(body, path);
      };
      await Promise.all(Array.from({ length: BROWSERS }, send));
      seconds = (performance.now() - startMs) / 1000;
      service.runNow();
      await service.loaded(count);
    });
    return { ...(await checked(fabric, count, usage)), note: `${Math.round(count / seconds)} requests a second` };
  });
}

/** Counts only what is sent after a first load, when the job is due again and nothing waits. */
function idle(count: number): Promise<Result> {
  return withFabric(async (fabric) => {
    await serve(fabric, async (service) => {
      await service.postAll(eventFile(count));
      service.runNow();
      await service.loaded(count);
      await sleep(IDLE_SECONDS * 1000);
      await fabric.requests();
      service.runNow();
      await sleep(IDLE_SECONDS * 1000);
    });
    return fabric.requests();
  });
}

const parsing = jsonParse(eventFile);

export const eventCases: Case[] = [
  { name: "targets/load", count: 500_000, run: load, reference: parsing, limit: 4 },
  { name: "targets/http", count: 500_000, run: acceptAndLoad, reference: parsing, limit: 6 },
  { name: "targets/kafka", count: 500_000, run: throughKafka, reference: parsing, limit: 8 },
  { name: "peers/events", count: 100_000, run: load, reference: dlt(eventFile), limit: 1 / 2 },
  { name: "service/latency", count: 500_000, run: latency },
  { name: "service/single-events", count: 100_000, run: singleEvents },
  { name: "service/idle", count: 100, isFixed: true, run: idle },
  ...elapsedCases,
  { name: "small/load", count: 10, isFixed: true, run: load },
  ...(Object.keys(SHAPES) as ShapeName[]).map((shape) => ({
    name: `shapes/events-${shape}`,
    count: shape === "300-columns" ? 40_000 : 200_000,
    run: (count: number) => load(count, shape),
    reference: jsonParse((count) => eventFile(count, shape)),
    limit: shape === "500-names" ? 12 : undefined,
  })),
];
