/** Reading the values of flags. */
import { InvalidArgumentError } from "commander";

/** `--flag a,b` and `--flag a --flag b` mean the same. */
export function addNames(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((name) => name.trim())];
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 on.");
  return Number(text);
}

export const isPostgres = (path: string | undefined): path is `postgres${string}` =>
  /^postgres(ql)?:\/\//.test(path ?? "");

/** The flags that were given. Spread them over settings to override those. */
export function given<T extends object>(flags: T): Partial<T> {
  return Object.fromEntries(Object.entries(flags).filter(([, value]) => value !== undefined)) as Partial<T>;
}
