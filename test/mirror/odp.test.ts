import { setTimeout } from "node:timers/promises";
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { mirror } from "../../runtime/index.js";
import { useLocal } from "../support/local.js";
import { startSap } from "./mock-sap.js";
import { doomed, failure, mirroring } from "./support.js";

const local = useLocal();
const { rows, numbers } = mirroring(local);
let sap;
let table;
let tables = 0;

beforeEach(async () => {
  sap = await startSap();
  table = `orders${++tables}`;
  for (const VBELN of ["01", "02", "03"]) sap.put({ VBELN, NETWR: "1.00" });
});
afterEach(() => sap.close());

const settings = (source = {}, more = {}) => ({
  table,
  key: ["VBELN"],
  source: { kind: "odp", url: sap.url, client: "100", user: sap.user, password: "canary-7Qx", pageSize: 2, ...source },
  ...more,
});
const run = (source, more, options, runtime = local.runtime) => mirror(runtime, settings(source, more), options);
const amounts = async () => (await rows(table)).map(({ VBELN, NETWR }) => `${VBELN}=${NETWR}`).join(" ");
const change = () => {
  sap.put({ VBELN: "01", NETWR: "2.00" });
  sap.remove("02");
};
const CHANGED = "01=2.00 03=1.00";

describe("SAP ODP", () => {
  it("takes its types from $metadata, and keeps every digit", async () => {
    const NETWR = "-1234567890123456789012345678901.23";
    const CHANGED = "/Date(1709294400500+0060)/";
    sap.put({
      VBELN: "01",
      ERDAT: "/Date(1709251200000)/",
      ERZET: "PT13H05M09S",
      CHANGED,
      NETWR,
      ITEMS: "9007199254740993",
    });
    sap.put({ VBELN: "02", ERDAT: "/Date(253402214400000)/", ERZET: "PT24H00M00S", CHANGED: "/Date(-1000)/" });
    sap.put({ VBELN: "03", ERDAT: "/Date(-62167392000000)/" });
    const { replaced } = await run();
    expect((await rows(table)).map(Object.values)).toEqual([
      ["01", "2024-03-01", "13:05:09.000000", "2024-03-01T11:00:00.500Z", NETWR, "9007199254740993"],
      ["02", "9999-12-31", "23:59:59.000000", "1969-12-31T23:59:59.000Z", null, null],
      ["03", null, null, null, null, null],
    ]);
    expect(replaced.map(({ reason }) => reason).sort()).toEqual(["invalid date", "time 24:00:00"]);
  });

  it.each(["delta", "next", "none"])("follows deltas whose link is in: %s", async (deltaLinkIn) => {
    sap.deltaLinkIn = deltaLinkIn;
    expect(await run()).toMatchObject({ upserts: 3 });
    expect(await run()).toMatchObject({ upserts: 0, files: 0 });
    change();
    expect(await run()).toMatchObject({ upserts: 1, deletes: 1, skipped: 1 });
    expect(await amounts()).toBe(CHANGED);
    sap.extraProperties.push('Name="NOTE" Type="Edm.String"');
    sap.put({ VBELN: "04", NETWR: "4.00", NOTE: "new" });
    expect(await run()).toMatchObject({ upserts: 1, deletes: 0 });
    expect((await rows(table)).map(({ NOTE }) => NOTE)).toEqual([null, null, "new"]);
    expect(await numbers(table)).toEqual([1, 2, 3]);
    expect(sap.requests.at(-1).headers.cookie).toBe("SAP_SESSIONID_DEV_100=abc");
  });

  it("saves the token only with all its rows", async () => {
    await run();
    change();
    sap.intercept = ({ url }, response) => url.includes("skiptoken") && response.writeHead(403).end();
    expect((await failure(run())).code).toBe("SOURCE_UNREADABLE");
    expect(await amounts()).toBe("01=1.00 02=1.00 03=1.00");
    sap.intercept = () => undefined;
    for (const step of [/^rename .*state.json/, /^rename .*parquet/]) {
      await failure(
        run(
          {},
          {},
          {},
          doomed(local, ({ text }) => step.test(text)),
        ),
      );
    }
    await Promise.all([run(), run({}, {}, {}, local.connect())]);
    expect([await amounts(), await numbers(table)]).toEqual([CHANGED, [1, 2]]);
  });

  it("tries a page again after a passing failure", async () => {
    const troubles = [
      (response) => response.writeHead(503).end(),
      (response) => response.destroy(),
      (response) => response.end('{"d":{"res'),
    ];
    sap.intercept = ({ url }, response) => url.includes("skiptoken") && troubles.pop()?.(response);
    expect(await run()).toMatchObject({ upserts: 3 });
    expect(troubles).toEqual([]);
  });

  const many = (count, source) =>
    Array.from({ length: count }, (_, index) => run({ updateMode: "full", ...source }, { table: `${table}_${index}` }));

  it("tries a wrong password once, for all mirrors and however often they run", async () => {
    await run();
    Object.assign(sap, { password: "changed", requests: [], delay: () => setTimeout(20) });
    for (const error of await Promise.all([...many(10), ...many(2, { user: "extract" })].map(failure))) {
      expect([error.code, error.message.includes("canary")]).toEqual(["SAP_LOGIN_FAILED", false]);
    }
    await failure(run());
    expect(sap.requests).toHaveLength(1);
    await run({ password: "changed" });
  });

  it.each([
    [4, {}],
    [2, { maxRequests: 2 }],
  ])("has at most %i requests open to one system", async (limit, source) => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    sap.delay = ({ url }) => url.includes("FactsOf") && held;
    const runs = many(8, source);
    await expect.poll(() => sap.mostOpen, { timeout: 20_000 }).toBe(limit);
    await setTimeout(200);
    release();
    await Promise.all(runs);
    expect(sap.mostOpen).toBe(limit);
  });

  it("cuts a long timestamp's seventh digit only if told to", async () => {
    sap.extraProperties.push('Name="AT" Type="Edm.Decimal" Precision="21" Scale="7"');
    sap.put({ VBELN: "01", AT: "20240301130509.1234567" });
    const columns = { AT: "datetime2(6)" };
    expect((await failure(run({}, { columns }))).code).toBe("VALUE_INVALID");
    expect((await run({ cutFractions: true }, { columns })).replaced).toMatchObject([{ count: 1 }]);
    expect((await rows(table))[0].AT).toBe("2024-03-01T13:05:09.123456Z");
  });

  it("reads a token without quotes, and decimals of variable scale", async () => {
    Object.assign(sap, { quote: "", deltaLinkIn: "next" });
    const floating = (name, digits) =>
      `Name="${name}" Type="Edm.Decimal" Precision="${digits}" sap:variable-scale="true"`;
    sap.extraProperties.push(floating("RATE", 16), floating("WIDE", 34));
    await run();
    sap.put({ VBELN: "01", RATE: "0.000123", WIDE: "1234567890123456789012345678901.234" });
    await run();
    expect((await rows(table))[0]).toMatchObject({
      RATE: "0.0001230000000000",
      WIDE: "1234567890123456789012345678901.234",
    });
  });

  it.each(["before", "during"])("never adopts the token of a consumer that read %s its own request", async (when) => {
    await run();
    sap.deltaLinkIn = "none";
    change();
    const rival = () => {
      sap.put({ VBELN: "03", NETWR: "3.00" });
      sap.rivalReads(false);
    };
    if (when === "before") sap.rivalReads(false);
    else sap.intercept = ({ url }) => void (url.includes("skiptoken") && rival());
    await run();
    sap.intercept = () => undefined;
    if (when === "before") rival();
    await run();
    expect(await amounts()).toBe("01=2.00 03=3.00");
  });

  it("does not read on once another initial load has ended its subscription", async () => {
    await run();
    change();
    sap.rivalReads(true);
    expect((await failure(run())).message).toMatch(/later initial load.*user of its own/);
    sap.deltaLinkIn = "none";
    sap.intercept = ({ url }) => void (url.includes("skiptoken") && sap.rivalReads(true));
    expect((await failure(run({ pageSize: 1 }, {}, { rebuild: true }))).message).toMatch(/none is known to be ours/);
  });

  it("names the cause when it is pointed at another system or user", async () => {
    await run();
    const other = await startSap();
    const refusal = async (source) => (await failure(run({ onExpiredToken: "rebuild", ...source }))).message;
    expect(await refusal({ url: other.url })).toContain(`now that of EXTRACT at ${new URL(other.url).host}`);
    other.systemId = "QAS";
    other.rivalReads(true);
    expect(await refusal({ url: other.url })).toMatch(/system DEV.*now QAS/);
    other.close();
    sap.user = "OTHER";
    sap.expireTokens();
    expect(await refusal()).toMatch(/subscription of EXTRACT.*that of OTHER/);
  });

  it("reads a choice of columns and rows, also where SAP forgets it in deltas", async () => {
    const day = (text) => `/Date(${Date.parse(text)})/`;
    const source = { columns: ["netwr"], filter: { VBELN: ["01", "02", "o'4"], ERDAT: { from: "2024-01-01" } } };
    const sent = "(ERDAT ge datetime'2024-01-01T00:00:00') and (VBELN eq '01' or VBELN eq '02' or VBELN eq 'o''4')";
    sap.filters[sent] = ({ VBELN }) => VBELN !== "03";
    for (const VBELN of ["01", "02"]) sap.put({ VBELN, NETWR: "1.00", ERDAT: day("2024-01-01") });
    await run(source);
    sap.put({ VBELN: "02", NETWR: "2.00", ERDAT: day("2023-12-31") });
    for (const VBELN of ["03", "o'4"]) sap.put({ VBELN, NETWR: "4.00", ERDAT: day("2025-01-01"), ITEMS: "1" });
    await run(source);
    expect(await rows(table)).toEqual([
      { VBELN: "01", NETWR: "1.00" },
      { VBELN: "o'4", NETWR: "4.00" },
    ]);
    const refusal = async (changed, options) => (await failure(run({ ...source, ...changed }, {}, options))).message;
    expect(await refusal({ filter: {} })).toMatch(/another filter.*--rebuild/);
    expect(await refusal({ columns: ["NETWR", "ITEMS"] })).toMatch(/--rebuild/);
    expect(await refusal({ columns: ["NOPE"] })).toMatch(/no column "NOPE"/);
    expect(await refusal({ filter: { VBELN: 1 } })).toMatch(/leading zeros/);
    sap.filters["(VBELN eq '1')"] = ({ VBELN }) => VBELN === "01";
    expect(await refusal({ filter: { VBELN: "1" } }, { rebuild: true })).toMatch(
      /VBELN is not as the filter spells it/,
    );
  });

  it("sends nothing to a host that a link or a redirect names", async () => {
    const other = await startSap();
    sap.linkOrigin = other.origin;
    await run();
    change();
    await run();
    expect(await amounts()).toBe(CHANGED);
    sap.intercept = (_, response) => response.writeHead(302, { location: other.url }).end();
    expect((await failure(run())).message).toMatch(/Redirects are not followed/);
    other.close();
    expect(other.requests).toEqual([]);
  });

  it("stops at an expired token, unless told to reload or rebuild", async () => {
    await run();
    change();
    sap.expireTokens();
    expect((await failure(run())).code).toBe("DELTA_TOKEN_EXPIRED");
    await run({ onExpiredToken: "reload" });
    expect(await amounts()).toBe("01=2.00 02=1.00 03=1.00");
    sap.expireTokens();
    expect(await run({ onExpiredToken: "rebuild" })).toMatchObject({ rebuilt: true });
    expect(await amounts()).toBe(CHANGED);
    sap.expireTokens();
    await run({}, {}, { rebuild: true });
    expect(await run()).toMatchObject({ files: 0 });
  });

  it("uses SAP's key only where that is a business key", async () => {
    expect((await failure(run({}, { key: [] }))).message).toMatch(/Give the mirror a key/);
    sap.key = ["VBELN"];
    await run({}, { key: [] });
    change();
    await run({}, { key: [] });
    expect(await amounts()).toBe(CHANGED);
  });

  it("reads full loads without subscribing", async () => {
    await run({ updateMode: "full" }, { fullExtracts: "replace" });
    change();
    await run({ updateMode: "full" }, { fullExtracts: "replace" });
    expect(await amounts()).toBe(CHANGED);
    expect(sap.requests.filter(({ headers }) => headers.prefer?.includes("track-changes"))).toEqual([]);
  });
});
