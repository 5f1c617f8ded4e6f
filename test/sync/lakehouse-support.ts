import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { program } from "../support/programs.js";
import { lakehouseFiles, stages } from "./support.js";

/** Reads and writes the logs of a local lakehouse's tables. */
export function deltaLogOf(local) {
  const logPath = (table, version) => `Tables/dbo/${table}/_delta_log/${String(version).padStart(20, "0")}.json`;
  const namesIn = async (folder) => (await (await lakehouseFiles(local)).list(folder)).map(({ name }) => name);

  async function actionsAt(table, version) {
    const { content } = await (await lakehouseFiles(local)).read(logPath(table, version));
    return content
      .toString()
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  }

  /** Commits as another writer would. */
  async function commit(table, version, ...actions) {
    const content = Buffer.from(actions.map((action) => JSON.stringify(action)).join("\n"));
    await (await lakehouseFiles(local)).upload(logPath(table, version), [content]);
  }

  async function expectNoStrayFiles(table) {
    const versions = (await namesIn(`Tables/dbo/${table}/_delta_log`)).filter((name) => name.endsWith(".json"));
    const actions = await Promise.all(versions.map((name) => actionsAt(table, Number.parseInt(name, 10))));
    const named = actions.flat().flatMap(({ add }) => add?.path ?? []);
    expect((await namesIn(`Tables/dbo/${table}`)).sort()).toEqual(["_delta_log", ...named].sort());
    expect(await stages(local)).toEqual([]);
  }

  return { actionsAt, commit, expectNoStrayFiles, namesIn };
}

const PRELUDE = `
import datetime as dt, glob, json, os, sys
from decimal import Decimal
import pyarrow as pa, pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Transaction, write_deltalake
path = sys.argv[1]
def rows(where="true"):
    found = QueryBuilder().register("t", DeltaTable(path)).execute(f"select * from t where {where} order by id")
    return [[None if v is None else str(v) for v in row.values()] for row in pa.table(found.read_all()).to_pylist()]
def drop_commits_before(version):
    for v in range(version): os.remove(f"{path}/_delta_log/{v:020}.json")
result = None
`;

export const pythonOn = (local) =>
  /** Runs the script on a copy of the table's folder, and puts the folder back. Gives its `result`. */
  async function inPython(table, script) {
    const files = await lakehouseFiles(local);
    const [remote, folder] = [`Tables/dbo/${table}`, mkdtempSync(join(local.scratch, "delta-"))];
    const download = async (from, to) => {
      mkdirSync(to, { recursive: true });
      for (const { name, isDirectory } of (await files.list(from)) ?? []) {
        if (isDirectory) await download(`${from}/${name}`, join(to, name));
        else writeFileSync(join(to, name), (await files.read(`${from}/${name}`)).content);
      }
    };
    await download(remote, folder);
    const whole = `${PRELUDE}${script}\nprint(json.dumps(result), flush=True)\nos._exit(0)`;
    const { stdout } = await promisify(execFile)(program("python"), ["-c", whole, folder]);
    await files.remove(remote, { recursive: true });
    for (const name of readdirSync(folder, { recursive: true })) {
      const path = join(folder, name);
      if (statSync(path).isFile()) await files.upload(`${remote}/${name}`, [readFileSync(path)]);
    }
    return JSON.parse(stdout);
  };
