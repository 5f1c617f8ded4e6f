import { mkdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TableStore } from "../../fabric/landing-zone/store.js";
import { mirror } from "../../runtime/index.js";

export const ZONE = "Files/LandingZone";
export const numbered = (number) => `${String(number).padStart(20, "0")}.parquet`;

/** Ways to publish to, and look at, the ready mirrored database of a local Fabric. */
export function mirroring(local) {
  let written = 0;
  const zone = () => local.runtime.manifest.mirroredDatabases.local;
  const files = () => local.runtime.fabric.oneLake(zone().item);
  const names = async (folder) => ((await (await files()).list(folder)) ?? []).map(({ name }) => name).sort();
  const fileSettings = (table, text, { extension = "csv", name, source, ...settings } = {}) => ({
    table,
    key: ["id"],
    source: { kind: "file", path: local.file(name ?? `${++written}.${extension}`, text), ...source },
    ...settings,
  });
  return {
    zone,
    files,
    names,
    fileSettings,
    store: (table) => TableStore.open(local.runtime.fabric, zone(), { schema: "dbo", table }),
    send: (table, text, settings = {}, options = {}, runtime = local.runtime) =>
      mirror(runtime, fileSettings(table, text, settings), options),
    async rows(table, order = "1") {
      await local.control.applyMirroring();
      return local.query(`SELECT * FROM ${table} ORDER BY ${order}`, "mirror");
    },
    /** Every file number that the table has had, once Fabric has moved what it will. */
    async numbers(table) {
      await local.control.applyMirroring();
      const all = [...(await names(`${ZONE}/${table}`)), ...(await names(`${ZONE}/${table}/_FilesReadyToDelete`))];
      return all
        .filter((name) => /^\d{20}/.test(name))
        .map((name) => Number(name.slice(0, 20)))
        .sort((a, b) => a - b);
    },
    staged: async (table) => (await names(`${ZONE}/_fabdest/dbo/${table}`)).filter((name) => name !== "state.json"),
  };
}

/** A runtime of its own, whose OneLake calls go through `around(call, perform)`. */
export function intercepted(local, around, overrides = {}) {
  const runtime = local.connect(overrides);
  runtime.fabric.oneLake = async (item) =>
    new Proxy(await local.runtime.fabric.oneLake(item), {
      get: (target, method) =>
        typeof target[method] === "function"
          ? (...args) => around({ method, args, text: `${method} ${args.join(" ")}` }, () => target[method](...args))
          : target[method],
    });
  return runtime;
}

export class Killed extends Error {}

/** Dies at the first OneLake call that `isLast` picks. Like a killed process, it cannot tidy up afterwards. */
export function doomed(local, isLast, overrides = {}) {
  let [calls, isDead] = [0, false];
  const around = (call, perform) => {
    isDead ||= isLast(call, ++calls);
    return isDead ? Promise.reject(new Killed()) : perform();
  };
  return intercepted(local, around, overrides);
}

/** Lets `interlude` run once, just before the first OneLake call whose text matches. */
export function interrupted(local, pattern, interlude, overrides = {}) {
  let hasRun = false;
  return intercepted(
    local,
    async (call, perform) => {
      if (!hasRun && pattern.test(call.text)) {
        hasRun = true;
        await interlude();
      }
      return perform();
    },
    overrides,
  );
}

export const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error("It should have failed")),
    (error) => error,
  );

let lastWrittenMs = 0;

/** Writes a file that is newer than every one before it, however coarse the disk's clock. */
export function writeNewest(path, content) {
  writeFileSync(path, content);
  lastWrittenMs = Math.max(Date.now(), lastWrittenMs + 2);
  utimesSync(path, lastWrittenMs / 1000, lastWrittenMs / 1000);
  return path;
}

/** A folder that the mirror of the same name reads. */
export function dropFolder(local, table, { source, ...settings } = {}) {
  const path = join(local.scratch, table);
  mkdirSync(path);
  const declared = { table, key: ["id"], ...settings };
  return {
    path,
    put: (name, text) => writeNewest(join(path, name), text),
    remove: (...names) => names.map((name) => rmSync(join(path, name))),
    run: (options = {}, more = {}, runtime = local.runtime) =>
      mirror(
        runtime,
        { ...declared, ...more, source: { kind: "folder", path, settleSeconds: 0, ...source, ...more.source } },
        options,
      ),
    /** Sends a file from elsewhere to the same table. */
    send: (file, options = {}, runtime = local.runtime) =>
      mirror(runtime, { ...declared, source: { kind: "file", path: file } }, options),
  };
}
