import { mkdirSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { mirror } from "../../runtime/index.js";
import { mirrorJob } from "../../runtime/jobs/mirror/index.js";
import { fabdest, jsonLines, startFabdest, useLocal } from "../support/local.js";
import { failure, mirroring, ZONE } from "./support.js";

const local = useLocal();
const { send, rows, numbers, staged, files, names, zone } = mirroring(local);
const pairs = async (table) => (await rows(table)).map((row) => Object.values(row).map(String).join("="));

describe("fabdest mirror", () => {
  it("loads an SAP extract and then its changes", async () => {
    const types = ["--column", "ERSDA:date", "--column", "NETWR:decimal(31,2)"];
    const run = (text, ...more) =>
      local.fabdest(["mirror", local.file("mara.csv", text), "--table", "sap./BIC/MARA", "--sap", "--json", ...more]);
    const first = await run(
      "MATNR,ERSDA,NETWR\n0001,20240301,12345678901234567890123456789.01-\n0002,20250231,1.00\n0003,00000000,3\n",
      ...["--key", "MATNR", ...types],
    );
    expect(first.stderr).toMatch(/"ERSDA": 1 replaced \(invalid date\), such as "20250231"/);
    expect(jsonLines(first.stdout)).toMatchObject([{ table: "sap.x_BIC_MARA", upserts: 3, files: 1 }]);
    const changes = ["0002,99990101,2.00,U", "0003,junk,junk,D", "0004,,4,I", "0004,,4,D", "0003,20200101,5,I"];
    const second = await run(
      `matnr,ERSDA,NETWR,TS_OPERATION,TS_TIMESTAMP\n${changes.map((row) => `${row},2026-01-01 00:00:00.000\n`).join("")}`,
      "--wait",
    );
    expect(jsonLines(second.stdout)).toMatchObject([{ upserts: 3, deletes: 2, applied: true }]);
    expect(await local.query("SELECT * FROM sap.x_BIC_MARA ORDER BY 1", "mirror")).toEqual([
      { MATNR: "0001", ERSDA: "2024-03-01", NETWR: "-12345678901234567890123456789.01" },
      { MATNR: "0002", ERSDA: "9999-12-31", NETWR: "2.00" },
      { MATNR: "0003", ERSDA: "2020-01-01", NETWR: "5.00" },
    ]);
    const partner = JSON.parse((await (await files()).read(`${ZONE}/_partnerEvents.json`)).content);
    expect(partner).toMatchObject({ partnerName: "fabric-destination", sourceInfo: { sourceType: "SAP" } });
  });

  it("reads standard input, and knows it again as a compressed file", async () => {
    const text = '{"id":9007199254740993,"v":"a"}\n{"id":9007199254740992,"v":"b"}\n';
    const piped = await local.fabdest(["mirror", "-", "--table", "piped", "--key", "id"], { input: text });
    expect(piped.stdout).toMatch(/Published to dbo.piped: 2 rows/);
    expect(await send("piped", gzipSync(text), { extension: "jsonl.gz" })).toMatchObject({ files: 0, repeats: 1 });
    expect(await pairs("piped")).toEqual(["9007199254740992=b", "9007199254740993=a"]);
  });

  it("takes every --key that is given, in any letter case", async () => {
    const flags = ["--table", "composite", "--key", "id", "--key", "land", "--wait"];
    expect((await local.fabdest(["mirror", "-", ...flags], { input: "ID,Land\n1,NO\n2,NO\n" })).status).toBe(0);
    expect(await pairs("composite")).toEqual(["1=NO", "2=NO"]);
  });

  it("runs a declared mirror by name, and rebuilds it", async () => {
    const source = { kind: "file", path: local.file("declared.csv", "id;v\n1;1,5\n") };
    const mirrors = { prices: { nameFrom: "extraction", key: ["id"], source }, other: { table: "other" } };
    const outputs = local.file("outputs.json", JSON.stringify({ ...local.manifest, mirrors }));
    const run = (...more) => fabdest(["mirror", "--name", "prices", "--outputs", outputs, ...more]);
    expect((await run()).status).toBe(0);
    expect((await run("--column", "v:decimal(9,2)")).stderr).toMatch(
      /CHANGE_REFUSED.*would stop the table.*--rebuild/s,
    );
    expect((await run("--column", "v:decimal(9,2)", "--rebuild", "--wait")).stdout).toMatch(/^Rebuilt dbo.prices/);
    expect(await pairs("prices")).toEqual(["1=1.50"]);
  });

  it("writes to a bare URL, as a service principal or as a user", async () => {
    const { workspaceId, id } = zone().item;
    const url = `${local.info.endpoints.oneLake}/${workspaceId}/${id}/Files/LandingZone`;
    const start = (text, env, ...more) =>
      startFabdest(
        ["mirror", local.file("bare.csv", text), "--table", "bare", "--key", "id", "--landing-zone", url, ...more],
        {
          env: { ...local.info.env, ...env },
        },
      );
    expect((await start("id\n1\n", {}, "--wait").done).status).toBe(0);
    const asUser = start("id\n2\n", { AZURE_CLIENT_ID: local.info.ready.runtime.clientId }, "--device-code");
    const code = () => /code ([A-Z\d-]{6,})/.exec(asUser.output.stderr)?.[1];
    await expect.poll(code, { timeout: 60_000 }).toBeDefined();
    await local.control.approveDeviceCode(code());
    expect(await asUser.done).toMatchObject({ status: 0 });
    expect(await pairs("bare")).toEqual(["1", "2"]);
  });
});

describe("a file's identity", () => {
  it("publishes a change file once, and an extract again only after another", async () => {
    const [a, b] = ["id,v\n1,a\n", "id,v\n1,b\n"];
    const change = (value) => `id,v,TS_OPERATION\n1,${value},U\n`;
    const steps = [
      [a, "a.csv", "a"],
      [a, "copy.csv", "a"],
      [change("c"), "c.csv", "c"],
      [change("d"), "d.csv", "d"],
      [change("c"), "c.csv", "d"],
      [a, "a.csv", "d"],
      [b, "b.csv", "b"],
      [a, "b.csv", "a"],
      [b, "other.csv", "b"],
    ];
    for (const [text, name, expected] of steps) {
      await send("contents", text, { name });
      expect(await pairs("contents")).toEqual([`1=${expected}`]);
    }
    await send("contents", change("c"), {}, { again: true });
    expect(await pairs("contents")).toEqual(["1=c"]);
    expect(await numbers("contents")).toEqual([1, 2, 3, 4, 5, 6, 7]);
  });

  it("never doubles a key, and appends each file once where there is none", async () => {
    await send("twice", "id,v,TS_OPERATION\n1,a,I\n1,b,I\n");
    expect(await pairs("twice")).toEqual(["1=b"]);
    for (const text of ["v\na\na\n", "v\nb\n", "v\na\na\n"])
      await send("keyless", text, { key: [], name: `${text.length}.csv` });
    expect(await pairs("keyless")).toEqual(["a", "a", "b"]);
    expect((await failure(send("keyless", "v,TS_OPERATION\na,D\n", { key: [] }))).message).toMatch(/line 2.*--key/);
  });

  it("refuses a key that is blank throughout, as a file that quotes every field spells a missing one", async () => {
    const settings = { key: ["id", "land"] };
    await send("blank", '"id","land","v"\n"1","","a"\n', settings);
    const refused = await failure(send("blank", '"id","land","v"\n"2","","b"\n""," ","c"\n', settings));
    expect(refused.message).toMatch(/line 3: the row has a blank key/);
    expect(await pairs("blank")).toEqual(["1==a"]);
  });

  it("gives a file the same timestamped table on each run", async () => {
    const settings = {
      table: "snap",
      timestampSuffix: true,
      source: { kind: "file", path: local.file("s.csv", "v\n1\n") },
    };
    const { table } = await mirror(local.runtime, settings);
    expect(table).toMatch(/^dbo\.snap_\d{4}(_\d\d){5}_\d{3}$/);
    expect(await mirror(local.runtime, settings)).toMatchObject({ table, repeats: 1 });
  });
});

describe("columns and rows", () => {
  it("starts a table empty, adds columns, and takes deletes that have only the key", async () => {
    await send("growing", "id,v\n", { columns: { id: "int" } }, { wait: true });
    expect(await rows("growing")).toEqual([]);
    await send("growing", "id,v\n1,a\n2,b\n");
    await send("growing", 'W,V,ID\n"",NULL,3\n');
    await send("growing", "id,TS_OPERATION\n2,d\n");
    expect(await rows("growing")).toEqual([
      { id: 1, v: "a", W: null },
      { id: 3, v: "NULL", W: "" },
    ]);
  });

  it.each([
    ["id,v,n\n1,b,2\n", { key: ["v"] }, /cannot change it to "v"/],
    ["id,v,n\n1,b,2\n", { columns: { n: "bigint" } }, /is int, and sending bigint/],
    ["id,v,n\n1,b,2\n", { columns: { typo: "int" } }, /no declared column "typo"/],
    ["id,v\n1,b\n", {}, /has no "n", so its rows would erase/],
    ["v,n\nb,2\n", {}, /no key column "id"/],
    ["id,v,n\n2,b,2\n,c,3\n", {}, /line 3.*a key cannot be/],
    ["id,v,n\n2,b,2\n3,c,2.5\n", {}, /line 3, column "n"/],
    ["id,v,n,TS_OPERATION\n2,b,2,X\n", {}, /line 2.*unknown TS_OPERATION "X"/],
    ["id,v,n,ODQ_CHANGEMODE,ODQ_ENTITYCNTR\n1,b,2,U,0\n", {}, /additive image/],
    ['id,v,n\n2,b,2\n3,"cut off', {}, /line 3/],
  ])("refuses %j with %j, and publishes none of it", async (text, settings, message) => {
    await send("guarded", "id,v,n\n1,a,1\n", { columns: { n: "int" } });
    expect((await failure(send("guarded", text, settings))).message).toMatch(message);
    expect(await numbers("guarded")).toEqual([1]);
    expect(await staged("guarded")).toEqual([]);
  });

  it("makes no folder for a first file that is refused", async () => {
    await failure(send("never", "id\nx\n", { columns: { id: "int" } }));
    expect(await names(ZONE)).not.toContain("never");
  });

  it("takes missing columns for NULL only when told to", async () => {
    await send("partial", "id,v,w\n1,a,b\n");
    await send("partial", "id,v\n1,c\n", { allowMissingColumns: true });
    expect(await pairs("partial")).toEqual(["1=c=null"]);
  });

  it("refuses JSON in which no record has a column, and takes a single record's gap for NULL", async () => {
    const json = { extension: "jsonl" };
    await send("gaps", "id,v,w\n1,a,b\n");
    expect((await failure(send("gaps", '{"id":"1","v":"c"}', json))).message).toMatch(/has no "w".*erase/);
    expect(await pairs("gaps")).toEqual(["1=a=b"]);
    await send("gaps", '{"id":"1","v":"c"}\n{"id":"2","w":"d"}', json);
    expect(await pairs("gaps")).toEqual(["1=c=null", "2=null=d"]);
  });

  it("follows ODP's images and sequence numbers in a file", async () => {
    const lines = ["1,new,U,1,3", "1,old,U,1,2", "2,b,C,1,4", "2,before,U,-1,5", "3,c,C,1,6", "3,,D,1-,7"];
    const text = `id,v,ODQ_CHANGEMODE,ODQ_ENTITYCNTR,TS_SEQUENCE_NUMBER\n${lines.join("\n")}`;
    expect(await send("images", text)).toMatchObject({ upserts: 3, deletes: 1, skipped: 2 });
    expect(await pairs("images")).toEqual(["1=new", "2=b"]);
  });

  it("keeps odd names as text", async () => {
    await send("[o'dd 50%].[a b;&]", 'id,__proto__,"x""]y"\n1,=1+1,<b>\n', {}, { wait: true });
    expect(await pairs("[o'dd 50%].[a b;&]")).toEqual(["1==1+1=<b>"]);
  });

  it("keeps the rows that a later extract lacks, unless extracts replace the table", async () => {
    const extract = (count) => `id\n${Array.from({ length: count }, (_, id) => `${id}\n`).join("")}`;
    const replace = { fullExtracts: "replace" };
    await send("extracts", extract(40));
    await send("extracts", extract(35));
    expect(await rows("extracts")).toHaveLength(40);
    expect((await failure(send("extracts", extract(3), replace))).message).toMatch(/would delete about 37/);
    expect((await failure(send("extracts", "", replace))).code).toBe("MASS_DELETE_REFUSED");
    expect(await send("extracts", extract(30), replace)).toMatchObject({ rebuilt: true });
    expect(await rows("extracts")).toHaveLength(30);
    await send("extracts", extract(3), { ...replace, allowDeletes: true });
    expect(await rows("extracts")).toHaveLength(3);
  });
});

describe("a watched folder", () => {
  it.each([
    ["flipped", "", "open"],
    ["copied", ",TS_TIMESTAMP", "closed"],
  ])(
    "can take equal files for a value that changed back, unless they are dated (%s)",
    async (table, dated, expected) => {
      mkdirSync(join(local.scratch, table));
      for (const [index, value] of ["open", "closed", "open"].entries()) {
        local.file(`${table}/${index}.csv`, `id,v,TS_OPERATION${dated}\n1,${value},U${dated && ",2026-01-01"}\n`);
      }
      const source = {
        kind: "folder",
        path: join(local.scratch, table),
        settleSeconds: 0,
        copies: dated ? "refuse" : "publish",
      };
      for (const _ of [1, 2]) await mirror(local.runtime, { table, key: ["id"], source });
      expect(await pairs(table)).toEqual([`1=${expected}`]);
      expect(await numbers(table)).toHaveLength(dated ? 2 : 3);
    },
  );

  it("asks which order counts where names and times disagree", async () => {
    const path = join(local.scratch, "unordered");
    mkdirSync(path);
    for (const [name, seconds] of [
      ["initial", 1000],
      ["delta", 2000],
    ]) {
      utimesSync(local.file(`unordered/${name}.csv`, `id,v\n1,${name}\n`), seconds, seconds);
    }
    const run = (...more) => local.fabdest(["mirror", path, "--table", "unordered", "--key", "id", ...more]);
    expect((await run()).stderr).toMatch(/"initial.csv" comes after "delta.csv" by name, but is older/);
    await run("--order", "modified");
    expect(await pairs("unordered")).toEqual(["1=delta"]);
  });

  it("publishes each new or rewritten file once, in order, whichever process looks", async () => {
    const path = join(local.scratch, "drop");
    mkdirSync(path);
    const put = (name, value, id = 1) => writeFileSync(join(path, name), `id,v,TS_OPERATION\n${id},${value},U\n`);
    const source = { kind: "folder", path, pattern: "d*", settleSeconds: 0.05 };
    const reports = [];
    const mirrors = { drop: { table: "watched", key: ["id"], source, schedule: "continuous" } };
    const newJob = () => mirrorJob(local.connect({ mirrors }, { report: (each) => reports.push(each) }), "drop");
    const job = newJob();
    const { signal } = new AbortController();
    for (const [name, value] of [
      ["d9.csv", "nine"],
      ["d10.csv", "ten"],
      ["d11.csv.part", "no"],
      ["x.csv", "no"],
    ])
      put(name, value);
    for (const each of [job, job, newJob()]) await each.run(signal);
    expect(await pairs("watched")).toEqual(["1=ten"]);
    expect(reports).toMatchObject([{ kind: "loaded", job: "drop", table: "dbo.watched", rows: 1 }, { rows: 1 }]);

    put("d10.csv", "again");
    await job.run(signal);
    expect(await pairs("watched")).toEqual(["1=again"]);
    renameSync(join(path, "d9.csv"), join(path, "d12.csv"));
    await job.run(signal);
    expect(await pairs("watched")).toEqual(["1=again"]);
    put("d8.csv", "late");
    expect((await failure(job.run(signal))).message).toMatch(/d8.csv is new or changed, but comes before "d12.csv"/);
    for (const name of ["d8.csv", "d10.csv"]) rmSync(join(path, name));
    put("d13.csv", "last", 2);
    await job.run(signal);
    expect(await pairs("watched")).toEqual(["1=again", "2=last"]);
    expect(await numbers("watched")).toEqual([1, 2, 3, 4]);
  });
});
