// No e-mail address, birthday or whole IP address reaches Fabric, and `fabdest erase` covers every table.
import { Config } from "@pulumi/pulumi";
import { Destination } from "fabric-destination";

const shop = new Destination("shop", {
  workspace: { name: "Shop" },
  events: {
    web: {
      namespace: "web",
      sources: { site: { writeKey: new Config().requireSecret("writeKey"), bots: "drop" } },
      hash: ["*email*"],
      omit: ["*birthday*"],
      maskIp: true,
      retentionDays: 730,
      plan: { events: { Paid: { total: { type: "decimal(18,2)", required: true } } } },
    },
  },
  syncs: {
    customers: {
      table: "crm.customers",
      key: ["id"],
      mode: "upsert",
      hash: ["email"],
      omit: ["birthday"],
      userColumn: "id",
    },
  },
  mirrors: {
    orders: { table: "erp.orders", key: ["number"], hash: ["email"], omit: ["birthday"], userColumn: "customer" },
  },
});

export const destination = shop.manifest;
