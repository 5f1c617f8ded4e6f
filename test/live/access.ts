import { expect, it, onTestFinished, vi } from "vitest";
import { parseColumnType } from "../../core/column-types.js";
import { addMask, readMasks } from "../../fabric/access/masks.js";
import { rightsOfRole } from "../../fabric/access/rights.js";
import { readRowFilters } from "../../fabric/access/row-filters.js";
import { defineView, readViewQuery } from "../../fabric/access/views.js";
import { addPassword, ensureApplication, purgeApplication } from "../../fabric/control/applications.js";
import { ensureServicePrincipal, listDirectory } from "../../fabric/control/directory.js";
import { throughLag } from "../../fabric/control/lag.js";
import { changeRole, findGrant, grantUnlessHeld, revokeRole } from "../../fabric/control/roles.js";
import { widenColumn } from "../../fabric/warehouse/widen.js";
import { applyTable } from "../../provider/tables/apply.js";
import { tableSchema } from "../../provider/tables/declaration.js";
import { readLiveTable } from "../../provider/tables/live-table.js";
import { planTable } from "../../provider/tables/plan.js";
import { query } from "../../runtime/index.js";

const dbo = (table) => ({ schema: "dbo", table });

/** Changes a table as `pulumi up` does. */
export function deployTable(live, name, types, options = {}) {
  const columns = Object.entries(types).map(([column, type]) => ({ name: column, type }));
  const { exact } = live.runtime.manifest.warehouses;
  const news = tableSchema.parse({ warehouse: exact.item, name, columns, ...options });
  const plan = async (sql) => planTable(await readLiveTable(sql, dbo(name)), news);
  return applyTable(live.sql, () => live.fabric.warehouse(exact), news, plan);
}

export function accessCases(live) {
  it("a mask and a column's rights survive widening, ALTER COLUMN, a rename and a rebuild", async () => {
    await deployTable(live, "guarded", { id: "int", mail: "varchar(50)", score: "bigint" });
    await live.sql.execute("INSERT INTO dbo.guarded VALUES (1, 'ada@example.com', 7)");
    await live.sql.execute(defineView(dbo("everything"), "SELECT * FROM dbo.guarded"));
    await live.sql.transaction(async (session) => {
      for (const statement of [
        "CREATE ROLE readers",
        "GRANT SELECT ON OBJECT::dbo.guarded TO readers",
        "DENY SELECT ON OBJECT::dbo.guarded (mail, score) TO readers",
        addMask(dbo("guarded"), "mail", 'partial(1,"-",0)'),
        addMask(dbo("guarded"), "score", "default()"),
      ]) {
        await session.execute(statement);
      }
    });
    const [from, to] = ["bigint", "float"].map(parseColumnType);
    expect(await widenColumn(live.sql, dbo("guarded"), { column: "score", from, to })).toBe("widened");
    await deployTable(live, "guarded", { email: "varchar(60)" }, { renamedColumns: { email: "mail" } });
    await deployTable(live, "guarded", { email: "varchar(40)" }, { allowRebuild: true });
    expect([...(await readMasks(live.sql, dbo("guarded"))).keys()].sort()).toEqual(["email", "score"]);
    const rights = (await rightsOfRole(live.sql, "readers")).map(({ state, column = "*" }) => `${state} ${column}`);
    expect(rights.sort()).toEqual(["DENY email", "DENY score", "GRANT *"]);
    expect(await readViewQuery(live.sql, dbo("everything"))).toBe("SELECT * FROM dbo.guarded");
  });

  it("the catalog shows a row filter, and the comment in its function", async () => {
    for (const [name, comment] of Object.entries({ hiding: "", admitting: "/* admits fabdest */" })) {
      await live.sql.execute(`CREATE TABLE dbo.${name} (id int)`);
      await live.sql.execute(
        `CREATE FUNCTION dbo.f_${name}(@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok ${comment} WHERE @id > 0`,
      );
      await live.sql.execute(
        `CREATE SECURITY POLICY dbo.p_${name} ADD FILTER PREDICATE dbo.f_${name}(id) ON dbo.${name}`,
      );
    }
    const filters = await readRowFilters(live.sql);
    await live.sql.execute("DROP SECURITY POLICY dbo.p_hiding");
    expect(filters).toMatchObject([{ schema: "dbo", table: "hiding", policy: "p_hiding" }]);
  });
}

export function entraCases(live) {
  it("an application that we own signs in, is masked as a Viewer, and sees the rules as a Contributor", async ({
    skip,
  }) => {
    const { fabric, workspace } = live;
    const { graph, rest } = fabric;
    const application = await ensureApplication(fabric, live.name, live.name).catch((error) => {
      skip(error.code === "ROLE_MISSING", "this identity may not register applications");
      throw error;
    });
    onTestFinished(() => purgeApplication(graph, application.id));
    const principal = await ensureServicePrincipal(fabric, application.appId);
    for (const path of [`/applications/${application.id}`, `/servicePrincipals/${principal.id}`]) {
      expect(await throughLag(graph, () => listDirectory(graph, `${path}/owners`))).toHaveLength(1);
    }
    const endDateTime = new Date(Date.now() + 86_400_000).toISOString();
    const { secretText: clientSecret } = await throughLag(graph, () =>
      addPassword(graph, application.id, { endDateTime }),
    );
    await grantUnlessHeld(rest, workspace.id, {
      principal: { id: principal.id, type: "ServicePrincipal" },
      role: "Viewer",
    });

    await deployTable(live, "seen", { email: "varchar(50)" });
    await live.sql.execute(addMask(dbo("seen"), "email", "email()"));
    await live.sql.execute("INSERT INTO dbo.seen VALUES ('ada@example.com')");
    const identity = {
      method: "secret",
      tenantId: principal.appOwnerOrganizationId,
      clientId: application.appId,
      clientSecret,
    };
    // A connection may keep the rights that it was opened with, so each try opens its own.
    const eventually = (sql, rows) =>
      vi.waitFor(async () => expect(await query(live.connect({ identity }), sql, { item: "exact" })).toEqual(rows), {
        timeout: 2 * live.lagMs,
        interval: live.lagMs / 20,
      });
    await eventually("SELECT email FROM dbo.seen", [{ email: "aXXX@XXXX.com" }]);
    await changeRole(rest, workspace.id, await findGrant(rest, workspace.id, principal.id), "Contributor");
    await eventually("SELECT name FROM sys.masked_columns WHERE object_id = OBJECT_ID('dbo.seen')", [
      { name: "email" },
    ]);
    await revokeRole(rest, workspace.id, principal.id);
    expect(await findGrant(rest, workspace.id, principal.id)).toBeUndefined();
  });
}
