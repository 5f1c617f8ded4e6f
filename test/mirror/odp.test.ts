import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { mirror } from "../../runtime/index.js";
import { mirrorJob } from "../../runtime/jobs/mirror/index.js";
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

  it("tries a wrong password once, however often it is scheduled", async () => {
    sap.password = "changed";
    const job = mirrorJob(local.connect({ mirrors: { orders: settings() } }), "orders");
    for (const _ of [1, 2]) {
      const error = await failure(job.run(new AbortController().signal));
      expect([error.code, error.message.includes("canary")]).toEqual(["SAP_LOGIN_FAILED", false]);
    }
    expect(sap.requests).toHaveLength(1);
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
