/** Patterns of names, in which `*` is any text and `?` one character. */

export function globSource(glob: string): string {
  const escaped = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return escaped.replace(/\*+/g, ".*").replaceAll("?", ".");
}

/** Matches a whole name, in any letter case. */
export function patternOf(glob: string): RegExp {
  return new RegExp(`^${globSource(glob)}$`, "is");
}
