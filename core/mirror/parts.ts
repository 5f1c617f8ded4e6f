/** Which files are parts of one extract, as far as their names say. */
import { excerpt, FabdestError } from "../errors.js";
import { globSource } from "../glob.js";

export interface Part {
  /** The name without the part's number. It is the same for all parts of an extract. */
  extract: string;
  number: number;
  /** Where the name says how many there are. */
  count: number | undefined;
}

/** `x_2of3.csv`, and `x_part2.csv` or Spark's `part-00001-….parquet`. */
const USUAL_NAMES = [/^(.*?)(\d+)([-_. ]?of[-_. ]?(\d+).*)$/is, /^((?:.*[^a-z])?part[-_. ]?)(\d+)(.*)$/is];

function patternOf(glob: string): RegExp {
  const [before = "", after = ""] = glob.split("#").map(globSource);
  return new RegExp(`^(${before})(?<!\\d)(\\d+)(${after})$`, "is");
}

/** `pattern` is a name with `*`, `?` and one `#` for the number, or false where files are never parts. */
export function partOf(name: string, pattern?: string | false): Part | undefined {
  if (pattern === false) return undefined;
  const patterns = pattern === undefined ? USUAL_NAMES : [patternOf(pattern)];
  const [, before, number, after, count] = patterns.map((each) => each.exec(name)).find(Boolean) ?? [];
  if (number === undefined) return undefined;
  return { extract: `${before}#${after}`, number: Number(number), count: count ? Number(count) : undefined };
}

/** `parts` are all that a folder has of one extract. They are numbered from 0 or from 1. */
export function refuseMissingPart(parts: Part[]): void {
  const [{ extract, count = parts.length }] = parts as [Part];
  const numbers = new Set(parts.map(({ number }) => number));
  const first = numbers.has(0) ? 0 : 1;
  let missing = first;
  while (numbers.has(missing)) missing++;
  if (missing - first >= Math.max(count, numbers.size)) return;
  const remedy =
    "Nothing of it was published. Add that part. If each file is a whole extract, pass --no-parts (parts: false).";
  throw new FabdestError("CHANGE_REFUSED", `The extract ${excerpt(extract)} lacks its part ${missing}.`, remedy);
}

export function mayBePart(label: string, earlier: string, isListed: boolean): FabdestError {
  const problem = `${label} has few keys or none in common with ${earlier}, so the two may be parts of one extract.`;
  const remedy = isListed
    ? "If they are, say how parts are named, with --parts 'NAME_*_#.csv' (parts). If each is whole, pass --no-parts (parts: false)."
    : "If they are, put all parts in a folder, and mirror that. If it is whole, pass --allow-deletes (allowDeletes) or --rebuild.";
  return new FabdestError("MASS_DELETE_REFUSED", problem, remedy);
}
