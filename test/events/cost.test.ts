import { expect, test } from "vitest";
import { useLocal } from "../support/local.js";
import { newStream, track } from "./support.js";

const local = useLocal();

const events = (tables, rows) =>
  Array.from({ length: tables * rows }, (_, index) => track({ n: index }, { event: `Step ${index % tables}` }));

async function costOf(stream, tables, rows) {
  await local.control.clearRequests();
  await stream.load(events(tables, rows));
  // The driver sends its settings on each new connection.
  const requests = (await local.control.requests()).filter(({ text }) => !/^(LOGIN|set) /.test(text));
  const count = (wanted) => requests.filter(({ service }) => service === wanted).length;
  return { sql: count("sql"), oneLake: count("onelake") };
}

test("a table costs seven statements and two requests, and one statement more when it is new, whatever its rows", async () => {
  const stream = newStream(local);
  await stream.load(events(1, 1));
  const one = await costOf(stream, 1, 1);
  expect(await costOf(stream, 1, 3000)).toEqual(one);
  expect(await costOf(stream, 6, 1)).toEqual({ sql: one.sql + 5 * 8, oneLake: one.oneLake + 5 * 2 });
  expect(await costOf(stream, 6, 100)).toEqual({ sql: one.sql + 5 * 7, oneLake: one.oneLake + 5 * 2 });
});

test("the stages of a load are all removed, also when one table fails and the first removal is refused", async () => {
  const stream = newStream(local);
  const { warehouses } = stream.runtime.manifest;
  const left = async () => [
    ...(await stream.query("SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME LIKE 'stage%'")),
    ...(await (await stream.runtime.fabric.oneLake(warehouses.local.staging)).list("Files/fabdest/staging")),
  ];
  const refuse = (match) => local.control.inject({ service: "sql", match, effect: { kind: "error", number: 229 } });
  await refuse("^MERGE INTO .*step_1\\]");
  await refuse("^DROP TABLE");
  await expect(stream.load(events(3, 1))).rejects.toThrow("step_1 did not load");
  expect((await left()).length).toBeGreaterThanOrEqual(3);
  await stream.load(events(103, 1));
  expect(await left()).toEqual([]);
});
