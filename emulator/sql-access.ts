/** The tenant, as the SQL engine and the TDS server see it. */
import { copySources } from "./onelake/copy-sources.js";
import type { FileStore } from "./onelake/store.js";
import { type SqlDatabase, SqlError, type SqlTenant } from "./sql/contract.js";
import type { TdsTenant } from "./tds/contract.js";
import { databaseOf, itemsNamed, itemsOnHost } from "./tenant/databases.js";
import { byId, type Tenant } from "./tenant/tenant.js";
import { identify } from "./tenant/tokens.js";
import type { Traffic } from "./traffic.js";

const PAUSED = "Unable to complete the action because this Fabric capacity is currently paused.";
const TOKEN_PROBLEMS = {
  expired: "Token is expired.",
  audience: "The token is for another audience.",
  invalid: "The token is not valid.",
};

function loginFailed(reason: string): SqlError {
  return new SqlError(18456, `Login failed for user '<token-identified principal>'. Reason: ${reason}`, 14);
}

export function createSqlTenant(
  tenant: Tenant,
  store: FileStore,
  refreshEndpoint: (database: SqlDatabase) => Promise<void>,
): SqlTenant {
  return {
    settings: () => tenant.settings,
    findDatabase(workspaceId, name) {
      const item = itemsNamed(tenant, name).find((named) => named.workspaceId === workspaceId && tenant.isReady(named));
      return item && databaseOf(item);
    },
    canWrite: (principalId, workspaceId) => tenant.hasRole(principalId, workspaceId, "Contributor"),
    copySources: async (principalId, location, target) =>
      copySources(tenant, store, { principalId, location, targetId: target.id }),
    refreshEndpoint,
  };
}

export function createTdsTenant(tenant: Tenant, traffic: Traffic): TdsTenant {
  return {
    stsUrl: `${tenant.origin("entra")}/${tenant.state.tenantId}`,

    async login(host, name, token) {
      const caller = await identify(tenant, token, "sql");
      if (typeof caller === "string") throw loginFailed(TOKEN_PROBLEMS[caller]);
      const named = itemsOnHost(tenant, itemsNamed(tenant, name), host.replace(/[\\,:].*/, ""));
      const [item, another] = named.filter(({ workspaceId }) => tenant.hasRole(caller.id, workspaceId, "Viewer"));
      if (!item || !tenant.isReady(item)) {
        throw loginFailed("Authentication was successful, but the database was not found or you have no access to it.");
      }
      if (another) {
        throw loginFailed(`Several items are named '${name}'. Use the item's connectionString exactly, or rename one.`);
      }
      if (tenant.isPaused(item.workspaceId)) throw new SqlError(24800, PAUSED);
      return { database: databaseOf(item), principalId: caller.id };
    },

    interruption(database) {
      if (!byId(tenant.state.items, database.id))
        return new SqlError(911, `Database '${database.name}' does not exist.`);
      return tenant.isPaused(database.workspaceId) ? new SqlError(24802, PAUSED) : undefined;
    },

    intercept: (text) => traffic.intercept("sql", text).effect,
  };
}
