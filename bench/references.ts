/** Each peer is a process of its own, and prints the rows that it handled and the CPU time of its work alone. */
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { program } from "../test/support/programs.js";
import type { Reference } from "./case.js";
import { inputFolder } from "./inputs.js";
import { expectCount, measure } from "./measure.js";

export type Types = Record<string, string>;

/** The command for a TypeScript file in peers/. It is compiled first, so that no loader is measured. */
export function nodeScript(name: string): string[] {
  const outfile = join(import.meta.dirname, "../dist/bench", `${name}.js`);
  const entryPoints = [join(import.meta.dirname, "peers", `${name}.ts`)];
  buildSync({ entryPoints, outfile, bundle: true, packages: "external", platform: "node", format: "esm" });
  return [process.execPath, outfile];
}

export function pythonScript(name: string): string[] {
  const python = program("python");
  if (!python) throw new Error("This case needs Python with the packages in .ci/requirements.txt.");
  return [python, join(import.meta.dirname, "peers", `${name}.py`)];
}

function peer(name: string, command: (count: number, folder: string) => string[] | Promise<string[]>): Reference {
  return {
    name,
    async run(count) {
      const folder = mkdtempSync(join(inputFolder, "peer-"));
      const usage = await measure(await command(count, folder));
      rmSync(folder, { recursive: true });
      const { rows, workSeconds } = JSON.parse(usage.stdout) as { rows: number; workSeconds: number };
      expectCount(name, rows, count);
      return { ...usage, workSeconds };
    },
  };
}

type FileOf = (count: number) => string | Promise<string>;

export const jsonParse = (file: FileOf): Reference =>
  peer("JSON.parse", async (count) => [...nodeScript("json-parse"), await file(count)]);

export const parquetJs: Reference = peer("parquetjs-lite", (count, folder) => [
  ...nodeScript("parquetjs"),
  String(count),
  folder,
]);

const python =
  (name: string) =>
  (file: FileOf, types: Types = {}): Reference =>
    peer(name, async (count, folder) => [
      ...pythonScript(`by_${name}`),
      await file(count),
      folder,
      JSON.stringify(types),
    ]);

export const pyarrow = python("pyarrow");
export const polars = python("polars");
export const duckdb = python("duckdb");
export const dlt = python("dlt");

/** Upserts `file` into a table that holds `earlier`. */
export const deltaRs = (file: FileOf, types: Types, key: string[], earlier: FileOf): Reference =>
  peer("delta-rs", async (count, folder) => {
    const upsert = (path: string): string[] => [
      ...pythonScript("by_deltalake"),
      path,
      folder,
      JSON.stringify(types),
      key.join(),
    ];
    await measure(upsert(await earlier(count)));
    return upsert(await file(count));
  });
