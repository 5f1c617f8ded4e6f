// Decisions that need no engine.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseColumnType } from "../../core/column-types.js";
import { FabdestError } from "../../core/errors.js";
import { endpointsSchema } from "../../core/manifest/connection.js";
import { jobNameIn, jobProperty } from "../../core/manifest/deployment.js";
import { widensInPlace } from "../../core/mapping/widening.js";
import { parseTableName } from "../../core/names.js";
import { getItem } from "../../fabric/control/items.js";
import { admits, withGroup, withoutGroup } from "../../fabric/control/tenant-settings.js";
import { declaredRights, planRights } from "../../provider/access/role-plan.js";
import { providerFor } from "../../provider/host.js";
import { checkSqlHost } from "../../provider/tables/connection.js";

describe("a tenant setting", () => {
  const groups = fc.subarray(["ours", "a", "b"]).map((ids) => ids.map((id) => ({ graphId: id, name: id })));
  const settings = fc.record({ enabled: fc.boolean(), enabledSecurityGroups: groups, excludedSecurityGroups: groups });
  const others = (setting) => ["a", "b", "unlisted"].map((id) => admits(setting, id));

  test("admits our group or is refused, and nobody else's access changes", () => {
    fc.assert(
      fc.property(settings, (before) => {
        let after;
        try {
          after = withGroup(before, { graphId: "ours", name: "ours" });
        } catch (error) {
          return void expect(error.code).toBe("CHANGE_REFUSED");
        }
        expect(admits(after, "ours")).toBe(true);
        expect(others(after)).toEqual(others(before));
      }),
    );
  });

  test("is not opened by losing its last group", () => {
    fc.assert(
      fc.property(settings, (before) => void expect(others(withoutGroup(before, "ours"))).toEqual(others(before))),
    );
  });
});

test.each([
  ["smallint", "bigint", true],
  ["smallint", "decimal(9,0)", false],
  ["smallint", "decimal(10,0)", true],
  ["int", "decimal(12,2)", true],
  ["int", "decimal(11,2)", false],
  ["bigint", "float", false],
  ["decimal(9,2)", "decimal(9,3)", false],
  ["decimal(9,2)", "decimal(10,3)", true],
  ["datetime2(6)", "datetime2(3)", false],
  ["varchar(max)", "varchar(8000)", false],
  ["int", "varchar(20)", false],
])("%s to %s is a widening: %s", (from, to, expected) => {
  expect(widensInPlace(parseColumnType(from), parseColumnType(to))).toBe(expected);
});

test("only a warehouse's host may be given a token", () => {
  const check = (host) => () => checkSqlHost(host, endpointsSchema.parse({}));
  expect(check("abc-def.datawarehouse.fabric.microsoft.com")).not.toThrow();
  expect(check("abc.database.fabric.microsoft.com")).toThrow("another engine");
  expect(check("abc.datawarehouse.fabric.microsoft.com.invalid")).toThrow("not the host");
});

describe("a stored client secret", () => {
  const inputs = { clientId: "11111111-1111-4111-8111-111111111111", owner: "p/s", declaredAs: "secret" };
  const day = (offset) => new Date(Date.now() + offset * 86_400_000).toISOString();
  const diff = (stored) => providerFor("ClientSecret").diff("id", { ...inputs, stateVersion: 1, ...stored }, inputs);

  test("is rotated in the last third of its life, and defaults that the state lacks are no change", async () => {
    expect(await diff({ issuedAt: day(-119), expiresAt: day(61) })).toEqual({ changes: false, replaces: [] });
    expect(await diff({ issuedAt: day(-121), expiresAt: day(59) })).toEqual({ changes: true, replaces: [] });
  });

  test("from a newer release is refused", async () => {
    await expect(diff({ stateVersion: 2 })).rejects.toThrow("Upgrade the package");
  });
});

test.each([..."\"'#%+:?`"])("a table's name may not hold %s", (sign) => {
  expect(() => parseTableName(`crm.a${sign}b`)).toThrow("Delta");
});

describe("an item that answers 404, on a capacity that the deployer cannot see,", () => {
  const [ours, other] = [
    { id: "a", type: "Warehouse" },
    { id: "b", type: "Lakehouse" },
  ];
  const find = (answers) => {
    const all = { "/workspaces/w": { capacityId: "hidden" }, "/capacities": { value: [] }, ...answers };
    const get = async (path) => all[path] ?? Promise.reject(new FabdestError("NOT_FOUND", "404.", ""));
    const send = async ({ path }) => ({ body: await get(path) });
    return getItem({ get, send }, "warehouses", { workspaceId: "w", id: "a" });
  };
  const listing = (...value) => ({ "/workspaces/w/items": { value } });

  test.each([
    ["the list fails too", {}],
    ["the list is empty", listing()],
    ["it is still listed", { ...listing(ours, other), "/workspaces/w/lakehouses/b": other }],
    ["its neighbour is silent too", listing(other)],
  ])("is not taken for deleted where %s", async (_, answers) => {
    await expect(find(answers)).rejects.toMatchObject({ code: "CAPACITY_PAUSED" });
  });

  test("is gone where it is not listed and its neighbour answers", async () => {
    expect(await find({ ...listing(other), "/workspaces/w/lakehouses/b": other })).toBeUndefined();
  });
});

test.each([
  ["grant", "deny", "GRANT"],
  ["deny", "grant", "DENY"],
])("a table's %s is said again once a column's %s is revoked", (onTable, onColumn, verb) => {
  const role = { name: "r", grant: [], deny: [], unmask: [], [onTable]: ["crm.people"] };
  const held = declaredRights({ ...role, [onColumn]: ["crm.people(ssn)"] });
  expect(planRights(held, declaredRights(role), String)).toEqual([
    "REVOKE SELECT ON OBJECT::[crm].[people] ([ssn]) FROM [r]",
    `${verb} SELECT ON OBJECT::[crm].[people] TO [r]`,
  ]);
  expect(planRights(held, held, String)).toEqual([]);
});

test.each(["orders", "sap-orders", 'a."b"]', "2026"])("the property of the job %s gives its name back", (name) => {
  expect(jobNameIn("mirrors", jobProperty("mirrors", name))).toBe(name);
});
