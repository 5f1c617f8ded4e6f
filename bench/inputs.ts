/** Input files, each made once for a run of the benchmark, or kept in the folder that FABDEST_BENCH_INPUTS names. */
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const keptFolder = process.env.FABDEST_BENCH_INPUTS;
export const inputFolder: string = keptFolder ?? mkdtempSync(join(tmpdir(), "fabdest-inputs-"));
if (keptFolder) mkdirSync(keptFolder, { recursive: true });
else process.on("exit", () => rmSync(inputFolder, { recursive: true, force: true }));

/** The file of that name, with a line for each item after the header. */
export function linesFile<T>(name: string, items: Iterable<T>, toLine: (item: T) => string, header?: string): string {
  const path = join(inputFolder, name);
  if (existsSync(path)) return path;
  const partial = `${path}.${process.pid}`;
  let text = header === undefined ? "" : `${header}\n`;
  for (const item of items) {
    text += `${toLine(item)}\n`;
    if (text.length < 2 ** 18) continue;
    appendFileSync(partial, text);
    text = "";
  }
  appendFileSync(partial, text);
  renameSync(partial, path);
  return path;
}
