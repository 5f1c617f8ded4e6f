/** Amounts as people read them. */

/** The first use of a locale costs 10 ms, which a small run is spared. */
export const displayCount = (count: number): string =>
  Number.isInteger(count) && Math.abs(count) < 1000 ? String(count) : count.toLocaleString("en");

/** `1 row`, `1,200 rows`. */
export const displayCountOf = (count: number, noun: string): string =>
  `${displayCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function displayBytes(bytes: number): string {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

export function displayDuration(ms: number): string {
  const seconds = Math.max(ms, 0) / 1000;
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Number((seconds / 3600).toFixed(1))} h` : `${Math.round(seconds / 86_400)} days`;
}

/** To the second, in UTC. */
export const displayInstant = (time: number | string): string =>
  new Date(time).toISOString().slice(0, 19).replace("T", " ");
