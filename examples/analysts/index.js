// Analysts read one view, and see e-mail addresses masked. They can read nothing else.
import * as pulumi from "@pulumi/pulumi";
import { Destination } from "fabric-destination";

const crm = new Destination("crm", {
  workspace: { name: "CRM" },
  syncs: {
    customers: {
      table: "crm.customers",
      key: ["id"],
      mode: "upsert",
      columns: { id: "int", email: "varchar(320)", ssn: "varchar(11)", city: "varchar(100)" },
    },
  },
  masks: { "crm.customers.email": "email()" },
  views: { "reports.customers": { sql: "SELECT id, email, city FROM crm.customers" } },
  roles: {
    analysts: {
      grant: ["reports.*"],
      // This binds even those of them who are Viewers of the workspace.
      deny: ["crm.*"],
      members: [new pulumi.Config().get("group") ?? "Data analysts"],
    },
  },
});

export const destination = crm.manifest;
// What a person has to do: add the group to the role, and share the warehouse with it.
export const manualSteps = crm.manualSteps;
