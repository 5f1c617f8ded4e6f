import * as pulumi from "@pulumi/pulumi";
import { Destination } from "fabric-destination";

const config = new pulumi.Config();

const shop = new Destination("shop", {
  workspace: { name: "Shop data" },
  mirrors: {
    shop: {
      source: {
        kind: "postgres",
        url: config.requireSecret("postgresUrl"),
        tables: ["sales.*", "!sales.sessions"],
      },
      schedule: "continuous",
    },
  },
});

export const destination = shop.manifest;
