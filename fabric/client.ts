/** Everything that talks to Microsoft as one identity. The large client libraries load on first use. */
import { setMaxListeners } from "node:events";
import type { FabdestError } from "../core/errors.js";
import { type Log, silentLog } from "../core/log.js";
import type { Endpoints, Identity, RetryPolicy } from "../core/manifest/connection.js";
import type { ItemAddress, SqlAddress, WarehouseSettings } from "../core/manifest/items.js";
import { Occasional } from "../core/occasional.js";
import { Transport } from "./http.js";
import { JsonApi } from "./json-api.js";
import type { OneLakeItem } from "./onelake.js";
import type { RetryContext } from "./retry.js";
import type { SqlDatabase } from "./sql/database.js";
import { Tokens } from "./tokens.js";
import type { Warehouse } from "./warehouse/warehouse.js";

export interface FabricOptions {
  identity: Identity;
  endpoints: Endpoints;
  retry: RetryPolicy;
  log?: Log;
  /** Ends the pauses between retries. */
  signal?: AbortSignal;
  onRetry?: (error: FabdestError) => void;
  /** Items and roles may be minutes old, so a refused SQL login is tried again. */
  provisioning?: boolean;
}

const API_CALL_INTERVAL_MS = 24 * 3600_000;

export class FabricClient {
  readonly tokens: Tokens;
  readonly rest: JsonApi;
  readonly graph: JsonApi;
  readonly retryContext: RetryContext;
  /** COPY INTO works only for a service principal that has called the Fabric API within 30 days. */
  readonly apiCall: Occasional = new Occasional(API_CALL_INTERVAL_MS, () => this.rest.get("/workspaces"));
  private readonly transport: Transport;
  private readonly closing = new AbortController();
  private readonly databases = new Map<string, Promise<SqlDatabase>>();
  private readonly warehouses = new Map<string, Promise<Warehouse>>();

  constructor(private readonly options: FabricOptions) {
    const { identity, endpoints, retry, log = silentLog, onRetry } = options;
    const signal = AbortSignal.any([this.closing.signal, ...(options.signal ? [options.signal] : [])]);
    // Each pause listens to it.
    setMaxListeners(Number.POSITIVE_INFINITY, signal);
    this.retryContext = { policy: retry, log, signal, onRetry };
    this.transport = new Transport(endpoints.caCertificate);
    this.tokens = new Tokens(identity, endpoints, this.transport, log);
    this.rest = new JsonApi("fabric", endpoints.fabric, this.tokens, this.transport, this.retryContext);
    this.graph = new JsonApi("graph", endpoints.graph, this.tokens, this.transport, this.retryContext);
  }

  async oneLake(item: ItemAddress): Promise<OneLakeItem> {
    const { OneLakeItem } = await import("./onelake.js");
    return new OneLakeItem(item, this.options.endpoints, this.tokens, this.retryContext);
  }

  /** One pool for each database; the first call sets its size. */
  sql(address: SqlAddress, maxConnections = 5): Promise<SqlDatabase> {
    return cached(this.databases, [address.host, address.database], async () => {
      const { SqlDatabase } = await import("./sql/database.js");
      const { tokens, retryContext, options } = this;
      const accessIsNew = (): boolean => options.provisioning === true || tokens.identityIsNew;
      const session = { address, endpoints: options.endpoints, tokens, log: retryContext.log, accessIsNew };
      return new SqlDatabase(session, maxConnections, retryContext);
    });
  }

  warehouse(settings: WarehouseSettings): Promise<Warehouse> {
    return cached(this.warehouses, [settings.sql, settings.staging], async () => {
      const { Warehouse } = await import("./warehouse/warehouse.js");
      const staging = settings.staging && { files: await this.oneLake(settings.staging), apiCall: this.apiCall };
      return new Warehouse(await this.sql(settings.sql, settings.maxConnections), staging, this.retryContext.log);
    });
  }

  /** When one of several steps fails, the others are still under way. They end too, or the process could not. */
  async close(): Promise<void> {
    this.closing.abort(new Error("The connection to Fabric is closed."));
    const databases = await Promise.all(this.databases.values());
    this.transport.close();
    await Promise.all(databases.map((database) => database.close()));
  }
}

function cached<T>(cache: Map<string, T>, parts: unknown[], make: () => T): T {
  const key = JSON.stringify(parts);
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}
