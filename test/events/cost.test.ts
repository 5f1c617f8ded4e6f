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

test("rows cost no statement, and in a load of many tables a further one costs only its MERGE", async () => {
  const stream = newStream(local);
  await stream.load(events(1, 1));
  const one = await costOf(stream, 1, 1);
  expect(await costOf(stream, 1, 3000)).toEqual(one);
  await stream.load(events(40, 1));
  const many = await costOf(stream, 40, 1);
  // Beside the MERGEs: two statements for each of 3 stages, and five for each of up to 16 transactions.
  expect(many.sql).toBeLessThanOrEqual(one.sql + 39 + 2 * 2 + 15 * 5);
  // Each transaction also looks at the list of erased users.
  expect(many.oneLake).toBeLessThanOrEqual(one.oneLake + 2 * 2 + 15);
});

test("the statements that move rows are as they were reviewed", async () => {
  const stream = newStream(local, { namespace: "shop", skipTracksTable: false, skipUsersTable: false });
  const identify = { type: "identify", userId: "u", traits: { tier: "gold" } };
  await local.control.clearRequests();
  await stream.load([
    track({ n: 1 }),
    track({ n: 1.5 }),
    track({ n: "x" }),
    identify,
    { type: "extract", event: "Leads", recordId: 1 },
  ]);
  const moves = (await local.control.requests())
    .map(({ text }) => text)
    .filter((text) => /^(MERGE|INSERT) INTO \[shop/.test(text));
  await expect(
    `${moves
      .sort()
      .join("\n\n")
      .replace(/stage_\w+/g, "stage")}\n`,
  ).toMatchFileSnapshot("samples/load.sql");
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
  expect((await left()).length).toBeGreaterThanOrEqual(1);
  await stream.load(events(3, 1));
  expect(await left()).toEqual([]);
});
