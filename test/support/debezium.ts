/** Real Debezium, as its embedded engine. */
import { join } from "node:path";

/** The arguments of `java` that read a PostgreSQL database into `output`, up to the message that holds `last`. */
export function captureArguments(jars, url, output, last, settings = {}) {
  const { hostname, port, username, password, pathname } = new URL(url);
  const all = {
    name: "capture",
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "database.hostname": hostname,
    "database.port": port,
    "database.user": username,
    "database.password": password,
    "database.dbname": pathname.slice(1),
    "plugin.name": "pgoutput",
    "topic.prefix": "source",
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    ...settings,
  };
  const pairs = Object.entries(all).map((pair) => pair.join("="));
  return ["-cp", `${jars}:${join(jars, "*")}`, "Capture", output, last, ...pairs];
}
