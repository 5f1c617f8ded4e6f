import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

/** Where `.ci/install-tools` puts what it installs. */
export const tools = process.env.FABDEST_TOOLS ?? join(homedir(), ".cache/fabric-destination");

const onPath = (name, ...first) =>
  [...first, ...process.env.PATH.split(delimiter)].map((folder) => join(folder, name)).find(existsSync);
const existing = (path) => (existsSync(path) ? path : undefined);
const postgresFolders = () =>
  existing("/usr/lib/postgresql") ? readdirSync("/usr/lib/postgresql").map((v) => `/usr/lib/postgresql/${v}/bin`) : [];

const finders = {
  pulumi: () => onPath("pulumi", join(tools, "bin")),
  python: () => existing(join(tools, "python/bin/python")),
  /** The folder of the broker's jars. */
  kafka: () => onPath("java") && existing(join(tools, "kafka")),
  /** The folder of the embedded engine's jars, and of our driver. */
  debezium: () => onPath("java") && existing(join(tools, "debezium/Capture.class")) && join(tools, "debezium"),
  weed: () => onPath("weed", join(tools, "conda/bin")),
  actionlint: () => onPath("actionlint", join(tools, "conda/bin")),
  /** The script of its blob service. */
  azurite: () => existing(join(tools, "azurite/node_modules/azurite/dist/src/blob/main.js")),
  chromium: () => onPath("chromium"),
  initdb: () => onPath("initdb", ...postgresFolders()),
};

/** The path of an outside program, for `describe.skipIf(!path)`. In CI a missing one is a failure. */
export function program(name) {
  const path = finders[name]();
  if (path) return path;
  const message = `${name} is not installed; .ci/install-tools installs it`;
  if (process.env.CI) throw new Error(message);
  console.warn(`Skipping tests: ${message}`);
  return undefined;
}

/** The path of reference data that lives beside the checkout, or undefined where it is absent. */
export function sharedFile(name) {
  const path = existing(join(import.meta.dirname, "../../../shared", name));
  if (!path) console.warn(`Skipping tests: ../shared/${name} is absent`);
  return path;
}
