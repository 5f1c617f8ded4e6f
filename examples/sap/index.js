import * as pulumi from "@pulumi/pulumi";
import { Destination } from "fabric-destination";

const config = new pulumi.Config();

const erp = new Destination("erp", {
  workspace: { name: "SAP data" },
  lakehouses: { inbox: {} },
  mirrors: {
    orders: {
      table: "sap.SalesOrders",
      key: ["VBELN"],
      source: {
        kind: "odp",
        url: config.require("sapUrl"),
        client: "100",
        user: config.require("sapUser"),
        password: config.requireSecret("sapPassword"),
      },
      schedule: { everyMinutes: 15 },
    },
    // The extractor writes a full extract and then Table CDC's change files to this folder.
    materials: {
      table: "sap.Materials",
      key: ["MATNR"],
      sap: true,
      columns: { ERSDA: "date", BRGEW: "decimal(13,3)" },
      source: { kind: "folder", path: "lakehouse://inbox/Files/MARA", pattern: "MARA_*.csv" },
      schedule: { everyMinutes: 5 },
    },
  },
});

export const destination = erp.manifest;
