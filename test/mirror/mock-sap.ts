/** An ODP service over OData v2, as SAP Gateway is known to behave. */
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";

const ROOT = "/sap/opu/odata/sap/ZORDERS_SRV/";
const SET = "FactsOfZORDERS";
const PROPERTIES = [
  'Name="VBELN" Type="Edm.String" Nullable="false" MaxLength="10"',
  'Name="ERDAT" Type="Edm.DateTime" Precision="0" sap:display-format="Date"',
  'Name="ERZET" Type="Edm.Time" Precision="0"',
  'Name="CHANGED" Type="Edm.DateTimeOffset"',
  'Name="NETWR" Type="Edm.Decimal" Precision="33" Scale="2"',
  'Name="ITEMS" Type="Edm.Int64"',
  'Name="ODQ_CHANGEMODE" Type="Edm.String" MaxLength="1" sap:semantics="change-mode"',
  'Name="ODQ_ENTITYCNTR" Type="Edm.Decimal" Precision="37" Scale="0" sap:semantics="entity-counter"',
];

const metadata = ({ key, extraProperties }) => `<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx" xmlns:sap="http://www.sap.com/Protocols/SAPData">
<edmx:DataServices><Schema Namespace="ZORDERS_SRV">
<EntityType Name="${SET}"><Key>${key.map((name) => `<PropertyRef Name="${name}"/>`).join("")}</Key>
${[...PROPERTIES, ...extraProperties].map((each) => `<Property ${each}/>`).join("")}</EntityType>
<EntityType Name="DeltaLinksOf${SET}"><Key><PropertyRef Name="DeltaToken"/></Key><Property Name="DeltaToken" Type="Edm.String"/></EntityType>
<EntityContainer Name="ZORDERS_SRV_Entities">
<EntitySet Name="DeltaLinksOf${SET}" EntityType="ZORDERS_SRV.DeltaLinksOf${SET}"/>
<EntitySet Name="${SET}" EntityType="ZORDERS_SRV.${SET}" sap:change-tracking="true"/>
</EntityContainer></Schema></edmx:DataServices></edmx:Edmx>`;

export async function startSap() {
  const table = new Map();
  const queue = [];
  const tokens = new Map();
  const results = [];
  const sap = {
    user: "EXTRACT",
    password: "canary-7Qx",
    key: ["VBELN", "NETWR", "ODQ_CHANGEMODE", "ODQ_ENTITYCNTR"],
    extraProperties: [],
    requests: [],
    systemId: "DEV",
    /** Whether links put quotes around their token. */
    quote: "'",
    /** Stands for SAP's reading of `$filter`, which it applies to initial loads only. */
    filters: {},
    /** Each answer waits for this. */
    delay: (_request) => undefined,
    mostOpen: 0,
    /** Where links point. Behind a proxy that is an inner host. */
    linkOrigin: "",
    /** `delta`, `next` or `none`: where the last page has its delta link. */
    deltaLinkIn: "delta",
    /** May answer in the service's place, and then returns something. */
    intercept: (_request, _response) => undefined,
    put(row) {
      const old = table.get(row.VBELN);
      if (old) queue.push({ ...old, NETWR: `-${old.NETWR}`, ODQ_CHANGEMODE: "U", ODQ_ENTITYCNTR: "-1" });
      queue.push({ ...row, ODQ_CHANGEMODE: old ? "U" : "C", ODQ_ENTITYCNTR: "1" });
      table.set(row.VBELN, row);
    },
    remove(VBELN) {
      queue.push({ VBELN, NETWR: "0.00", ODQ_CHANGEMODE: "D", ODQ_ENTITYCNTR: "-1" });
      table.delete(VBELN);
    },
    /** As if another consumer with the same user had just read all rows, or all changes. */
    rivalReads: (isInitial) => newResult([], isInitial, true),
    expireTokens: () => tokens.clear(),
  };

  function newResult(rows, isInitial, tracks) {
    const token = tracks ? `D20260301101500_${String(results.length).padStart(9, "0")}` : undefined;
    if (token) tokens.set(token, { offset: queue.length, isInitial, at: 1772360100000 + results.length * 1000 });
    return results.push({ rows, token }) - 1;
  }

  function page(id, start, prefer) {
    const { rows, token } = results[id];
    const end = start + Number(/maxpagesize=(\d+)/.exec(prefer)?.[1] ?? 50_000);
    const link = (query) => `${sap.linkOrigin}${ROOT}${SET}?${query}`;
    const found = rows.slice(start, end).map((row) => ({ __metadata: { type: `ZORDERS_SRV.${SET}` }, ...row }));
    if (end < rows.length) return { results: found, __next: link(`$skiptoken=${id}_${end}`) };
    return {
      results: found,
      ...(token &&
        sap.deltaLinkIn !== "none" && {
          [`__${sap.deltaLinkIn}`]: link(`!deltatoken=${sap.quote}${token}${sap.quote}`),
        }),
    };
  }

  function answer({ pathname, searchParams: query }, { prefer = "", authorization }) {
    const error = (status, value) => [status, { error: { code: "X/1", message: { lang: "en", value } } }];
    if (authorization !== `Basic ${btoa(`${sap.user}:${sap.password}`)}`) return [401, "<html>Logon failed</html>"];
    if (query.get("sap-client") !== "100") return error(403, "Wrong client");
    if (pathname === `${ROOT}$metadata`) return [200, metadata(sap)];
    if (query.get("$format") !== "json") return [200, "<feed/>"];
    if (pathname === `${ROOT}DeltaLinksOf${SET}`) {
      const held = [...tokens].map(([DeltaToken, { at, isInitial }]) => ({
        DeltaToken,
        CreatedAt: `/Date(${at})/`,
        IsInitialLoad: isInitial,
      }));
      return [200, { d: { results: held.reverse() } }];
    }
    if (pathname !== ROOT + SET) return error(404, "Resource not found");
    if (query.has("$skiptoken")) return [200, { d: page(...query.get("$skiptoken").split("_").map(Number), prefer) }];
    if (!query.has("!deltatoken")) {
      const wanted = query.has("$filter") ? sap.filters[query.get("$filter")] : () => true;
      if (!wanted) return error(400, `Invalid filter ${query.get("$filter")}`);
      const isSelected = ([name]) => query.get("$select")?.split(",").includes(name) ?? true;
      const all = [...table.values()]
        .filter(wanted)
        .map((row) => ({ ...row, ODQ_CHANGEMODE: "", ODQ_ENTITYCNTR: "0" }))
        .map((row) => Object.fromEntries(Object.entries(row).filter(isSelected)));
      return [200, { d: page(newResult(all, true, prefer.includes("odata.track-changes")), 0, prefer) }];
    }
    const held = tokens.get(query.get("!deltatoken").replaceAll("'", ""));
    if (!held) return error(400, "The delta token is not valid");
    return [200, { d: page(newResult(queue.slice(held.offset), false, true), 0, prefer) }];
  }

  let open = 0;
  const server = createServer(async (request, response) => {
    sap.requests.push({ url: decodeURIComponent(request.url), headers: request.headers });
    if (sap.intercept(request, response)) return;
    sap.mostOpen = Math.max(sap.mostOpen, ++open);
    await sap.delay(request);
    open--;
    const [status, body] = answer(new URL(request.url, "http://localhost"), request.headers);
    response.writeHead(status, {
      "content-encoding": "gzip",
      "set-cookie": `SAP_SESSIONID_${sap.systemId}_100=abc; path=/`,
    });
    response.end(gzipSync(typeof body === "string" ? body : JSON.stringify(body).replaceAll("/Date(", "\\/Date(")));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(sap, {
    origin,
    url: origin + ROOT.slice(0, -1),
    close() {
      server.closeAllConnections();
      server.close();
    },
  });
}
