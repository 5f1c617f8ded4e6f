/** The refusals of a file that may or may not have been published. */
import { FabdestError } from "../errors.js";
import { REBUILD } from "./shape.js";

export const refused = (problem: string, remedy: string): FabdestError =>
  new FabdestError("CHANGE_REFUSED", problem, remedy);

export function mayBeCopy(label: string, table: string, isListed: boolean): FabdestError {
  return refused(
    `${label} has the same content as a file that ${table} took before other files. It may be a stray copy, which would bring back old rows, or the same changes made anew.`,
    `If it is a copy, remove it. If it is new, pass --again${isListed ? ', or set copies to "publish" for all such files' : ""}.`,
  );
}

export function mayBeSuperseded(label: string, table: string): FabdestError {
  return refused(
    `${label} was published before ${table} was rebuilt, and it is not clear whether the rebuild's extract is newer.`,
    "If the extract holds its changes, remove it. If they came after the extract, pass --again.",
  );
}

export function startsAsCopy(label: string, table: string, rows: number): FabdestError {
  return refused(
    `${label} starts with the ${rows} rows of another file that ${table} has taken, which would be published twice.`,
    "If it is that file with more rows, give it that file's name. If all its rows are new, pass --again.",
  );
}

export function wasEdited(label: string, table: string): FabdestError {
  return refused(
    `${label} was published, and has changed other than by growing at its end. ${table} only appends, so rows would double.`,
    `If all its rows are new, pass --again. If not, give the table a key, or ${REBUILD}.`,
  );
}
