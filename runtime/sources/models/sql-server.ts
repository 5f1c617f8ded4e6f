/** A model on SQL Server or Azure SQL. */
import { readFile } from "node:fs/promises";
import { FabdestError, messageOf, printable } from "../../../core/errors.js";
import { readSecret } from "../../../core/manifest/fields.js";
import { parseSqlServerUrl, type SqlServerAddress, type SqlServerModel } from "../../../core/manifest/models.js";
import { type Login, type ServerError, SqlSession } from "../../../fabric/sql/session.js";
import type { SourceOptions } from "../source.js";
import type { Model } from "./model.js";
import { tdsModel } from "./tds.js";

const AZURE_SQL = /\.database\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn|fabric\.microsoft\.com)$/i;
const LOGIN_ERRORS = [18456, 18452, 4060];

function explain(error: ServerError | undefined, cause: unknown): FabdestError {
  const text = printable(error?.message ?? messageOf(cause)).replace(/\.$/, "");
  if (error) {
    const isLogin = LOGIN_ERRORS.includes(error.number);
    const remedy = isLogin
      ? "Check the user, the password and the database."
      : "Give one SELECT that this user may run.";
    return new FabdestError("SOURCE_UNREADABLE", `SQL Server answered with error ${error.number}: ${text}.`, remedy);
  }
  const remedy = /certificate|altnames/i.test(text)
    ? "Add ?caFile=PATH to the URL, with the authority that signed the server's certificate."
    : "Check the URL and the network.";
  return new FabdestError("SOURCE_UNREADABLE", `No answer from SQL Server: ${text}.`, remedy);
}

async function authenticationOf(
  address: SqlServerAddress,
  { context }: SourceOptions,
): Promise<Login["authentication"]> {
  const { host, user, trustServerCertificate } = address;
  if (user) {
    return { type: "default", options: { userName: user, password: address.password || process.env.SQLCMDPASSWORD } };
  }
  // The token also opens the warehouses, so no other server gets it.
  const isOwn = Object.values(context?.manifest.warehouses ?? {}).some(({ sql }) => sql.host === host);
  if (!context || trustServerCertificate || !(isOwn || AZURE_SQL.test(host))) {
    const problem = "The runtime signs in as itself only to Azure SQL, and only where it checks the certificate.";
    throw new FabdestError("SETTINGS_INVALID", problem, "Put a user and a password in the SQL Server URL.");
  }
  const { token } = await context.fabric.tokens.get("sql");
  return { type: "azure-active-directory-access-token", options: { token } };
}

function readAuthority(path: string): Promise<string> {
  return readFile(path, "utf8").catch((error: unknown) => {
    const problem = `The caFile of the SQL Server URL cannot be read: ${messageOf(error)}.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Name a PEM file where the runtime runs.");
  });
}

export async function connectSqlServerModel(settings: SqlServerModel, options: SourceOptions): Promise<Model> {
  const address = parseSqlServerUrl(readSecret(settings.url, process.env));
  const { host, port, database, instanceName, caFile, trustServerCertificate } = address;
  const session = await SqlSession.connect({
    host,
    authentication: await authenticationOf(address, options),
    options: { ...(instanceName ? { instanceName } : { port }), database, trustServerCertificate },
    caCertificate: caFile && (await readAuthority(caFile)),
    explain,
  });
  return tdsModel(session, { ...options, label: "the SQL Server query", query: settings.query });
}
