/**
 * What the program declares, also where `--target` or `--exclude` keeps a resource from the provider. The two are
 * separate processes that share only the engine, so the program leaves a file that is named for the engine's port.
 */
import {
  appendFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { FabdestError } from "../../core/errors.js";
import { digest } from "./digest.js";

export interface Note {
  type: string;
  declaredAs: string;
  /** What the object is called, once that is known. It tells apart resources of one type. */
  label?: string | undefined;
}

const KEPT_MS = 86_400_000;
const folder = (): string => join(tmpdir(), `fabdest-programs-${process.getuid?.() ?? userInfo().username}`);
const fileOf = (engineAddress: string, stack: string): string =>
  join(folder(), digest(engineAddress.split(":").at(-1), stack));
const begun = new Set<string>();

/** Anyone may have made it first, or a link in its place. */
function refuseForeignFolder(): void {
  const found = lstatSync(folder());
  if (found.isDirectory() && found.uid === (process.getuid?.() ?? found.uid)) return;
  const remedy = "Remove it, or name another temporary folder in TMPDIR.";
  throw new FabdestError("SCRATCH_UNAVAILABLE", `${folder()} is not a folder of this user's own.`, remedy);
}

/** Neither process learns when the update ends, so a later program removes the file. */
function begin(file: string): void {
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  refuseForeignFolder();
  for (const path of readdirSync(folder()).map((name) => join(folder(), name))) {
    const modifiedMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - modifiedMs > KEPT_MS) rmSync(path, { force: true });
  }
  writeFileSync(file, "");
  begun.add(file);
}

/** A name may be a secret, so only its digest is written. Fabric may not tell names apart by case. */
export function labelOf({ name, principalId, column }: Record<string, unknown>): string | undefined {
  const label = name ?? principalId ?? column;
  return typeof label === "string" ? digest(label.toLowerCase()) : undefined;
}

export function writeNote(engineAddress: string, stack: string, note: Note): void {
  const file = fileOf(engineAddress, stack);
  if (!begun.has(file)) begin(file);
  appendFileSync(file, `${JSON.stringify(note)}\n`);
}

/** In the provider's process, whose argument is the engine's address. Empty where no program has run, as in a destroy. */
export function readNotes(stack: string): Note[] {
  const file = fileOf(process.argv[2] ?? "", stack);
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  const notes = lines.map((line) => JSON.parse(line) as Note);
  return [...new Map(notes.map((note) => [JSON.stringify([note.type, note.declaredAs]), note])).values()];
}
