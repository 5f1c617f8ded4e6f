import { execFile } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { createLakehouseEndpoint } from "../../emulator/delta/endpoint.js";
import { filesToReplay } from "../../emulator/delta/log.js";
import { program } from "../support/programs.js";
import { openEndpoints } from "./endpoint-harness.js";

const python = program("python");

it("replays the newest whole checkpoint and the commits after it, up to a gap", () => {
  const name = (version, ending) => `${String(version).padStart(20, "0")}.${ending}`;
  const part = (version, number) => name(version, `checkpoint.000000000${number}.0000000002.parquet`);
  const commits = [0, 1, 2, 3, 5].map((version) => name(version, "json"));
  const log = [...commits, part(1, 1), part(1, 2), part(2, 1), "_last_checkpoint"];
  expect(filesToReplay(log)).toEqual([part(1, 1), part(1, 2), name(2, "json"), name(3, "json")]);
});

describe.skipIf(!python)("a lakehouse's endpoint, over tables that delta-rs wrote", () => {
  let endpoints;
  let database;
  let lakehouse;
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});

  async function write(step) {
    const tables = join(endpoints.dir, "written");
    await promisify(execFile)(python, [join(import.meta.dirname, "delta-tables.py"), tables, step]);
    await endpoints.store.discard(database.id);
    for (const path of readdirSync(tables, { recursive: true })) {
      if (!statSync(join(tables, path)).isFile()) continue;
      await endpoints.files.write(database.id, `Tables/${path}`, readFileSync(join(tables, path)));
    }
    await lakehouse.refresh(database);
  }
  const rows = async (text) => (await endpoints.query(database, text)).rows;

  beforeAll(async () => {
    endpoints = await openEndpoints();
    database = endpoints.newDatabase("lakehouse");
    lakehouse = createLakehouseEndpoint(endpoints);
    await write("first");
  });
  afterAll(() => endpoints.close());

  it("maps types, cuts text at 8,000 bytes and leaves out what it cannot map", async () => {
    const result = await endpoints.query(database, "SELECT * FROM sales.Types");
    expect(result.columns.map(({ name, type }) => `${name} ${Object.values(type).join(" ")}`)).toEqual([
      "tiny smallint",
      "big bigint",
      "amount decimal 38 2",
      "utc datetime2 6",
      "text varchar 8000",
      "bytes varbinary max",
    ]);
    const [[tiny, big, amount, utc, text, bytes]] = result.rows;
    expect([tiny, big, amount, utc]).toEqual([-128, 2n ** 63n - 1n, -(10n ** 38n - 99n), 1709168523456789n]);
    expect(text).toBe(`a${"é".repeat(3999)}`);
    expect([...bytes]).toEqual([0, 255]);
  });

  it("reads partition values from a checkpoint", async () => {
    expect(await rows("SELECT id, city, [day] FROM dbo.Parts ORDER BY id")).toEqual([
      [1, "São Paulo/50%", 1],
      [2, null, 1],
    ]);
  });

  it("leaves out a table that needs another reader feature, and says why", async () => {
    await expect(rows("SELECT * FROM dbo.Future")).rejects.toMatchObject({ number: 208 });
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/Future.*reader feature/)]]);
  });

  it("follows appends, deletes, new columns, and tables that are dropped or made anew", async () => {
    expect(await rows("SELECT id FROM dbo.Dropped ORDER BY id")).toEqual([[1], [2]]);
    await write("second");
    expect(await rows("SELECT id FROM dbo.Grows ORDER BY id")).toEqual([[1], [2], [3]]);
    expect(await rows("SELECT * FROM dbo.Changes ORDER BY id")).toEqual([
      [2, null],
      [3, "new"],
    ]);
    expect(await rows("SELECT id FROM dbo.Remade")).toEqual([[7]]);
    await expect(rows("SELECT * FROM dbo.Dropped")).rejects.toMatchObject({ number: 208 });
  });

  it("holds each row once after a restart", async () => {
    await endpoints.reopen();
    await createLakehouseEndpoint(endpoints).refresh(database);
    expect(await rows("SELECT COUNT(*) FROM dbo.Parts")).toEqual([[2]]);
  });
});
