/** The tenant, as the SQL engine and the TDS server see it. */
import { copySources } from "./onelake/copy-sources.js";
import type { FileStore } from "./onelake/store.js";
import { type Caller, type SqlDatabase, SqlError, type SqlTenant } from "./sql/contract.js";
import type { TdsTenant } from "./tds/contract.js";
import { databaseOf, itemsNamed, itemsOnHost } from "./tenant/databases.js";
import { byId, same, type Tenant } from "./tenant/tenant.js";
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

function directoryOf(tenant: Tenant): { id: string; name: string; isGroup: boolean }[] {
  const { user, groups, servicePrincipals } = tenant.state;
  return [
    { id: user.id, name: user.userPrincipalName, isGroup: false },
    ...groups.map(({ id, displayName }) => ({ id, name: displayName, isGroup: true })),
    ...tenant
      .visible(servicePrincipals)
      .map((each) => ({ id: each.id, name: tenant.nameOf(each) ?? "", isGroup: false })),
  ];
}

function callerOf(tenant: Tenant, principalId: string): Caller {
  const directoryIds = [...tenant.identitiesOf(principalId)];
  return {
    name: byId(directoryOf(tenant), principalId)?.name ?? principalId,
    isPerson: principalId === tenant.state.user.id,
    directoryIds,
    standingIn({ id, workspaceId }) {
      const role = tenant.roleOf(principalId, workspaceId);
      if (role) return role === "Viewer" ? "readData" : "control";
      const shares =
        byId(tenant.state.items, id)?.shares?.filter((share) => directoryIds.includes(share.principalId)) ?? [];
      if (shares.length === 0) return undefined;
      return shares.some(({ permission }) => permission === "ReadData") ? "readData" : "connect";
    },
  };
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
    caller: (principalId) => callerOf(tenant, principalId),
    findInDirectory: (name) => directoryOf(tenant).filter((each) => same(each.name, name)),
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
      const [item, another] = named.filter((each) => callerOf(tenant, caller.id).standingIn(databaseOf(each)));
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
