const made = new fabric.Destination("acme", {
  workspace: { name: "Acme" },
  mirroredDatabases: { mirror: {} },
  events: { web: { namespace: "web", sources: { site: { writeKey: "sample" } } } },
  syncs: { people: { table: "crm.people", key: ["id"], mode: "upsert", columns: { id: "int", name: "varchar(20)" } } },
  mirrors: { orders: { table: "orders", key: ["id"], columns: { id: "int", amount: "decimal(9,2)" } } },
});
export const destination = made.manifest;
