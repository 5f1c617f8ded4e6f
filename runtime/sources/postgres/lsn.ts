/** A position in PostgreSQL's write-ahead log. */
export type Lsn = bigint;

/** From PostgreSQL's `16/B374D848`. */
export function parseLsn(text: string): Lsn {
  const [high, low] = text.split("/");
  return (BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`);
}

export function formatLsn(lsn: Lsn): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`.toUpperCase();
}

export const laterLsn = (a: Lsn, b: Lsn): Lsn => (a > b ? a : b);
