/** The messages of PostgreSQL's pgoutput plug-in, in version 1 of its protocol. Offsets count from a message's kind. */
import type { Lsn } from "./lsn.js";

const code = (letter: string): number => letter.charCodeAt(0);

export const BEGIN: number = code("B");
export const COMMIT: number = code("C");
export const RELATION: number = code("R");
export const INSERT: number = code("I");
export const UPDATE: number = code("U");
export const DELETE: number = code("D");
export const TRUNCATE: number = code("T");
/** Starts a change's new row. An old row, whole or only its key, comes before it. */
export const NEW_ROW: number = code("N");
/** The kinds of cell, beside NULL. `UNCHANGED` is a large value that the update left as it was. */
export const TEXT_CELL: number = code("t");
export const UNCHANGED: number = code("u");

export const BEGIN_BYTES = 21;
/** From 1970 to 2000, where PostgreSQL's clock starts. */
const EPOCH_MICROS = 946_684_800e6;

export const commitLsnIn = (begin: Buffer, at: number): Lsn => begin.readBigUInt64BE(at + 1);
export const commitMicrosIn = (begin: Buffer, at: number): number =>
  Number(begin.readBigInt64BE(at + 9)) + EPOCH_MICROS;
export const xidIn = (begin: Buffer, at: number): number => begin.readUInt32BE(at + 17);
export const endLsnIn = (commit: Buffer, at: number): Lsn => commit.readBigUInt64BE(at + 10);
/** Of a change or a relation. */
export const tableOidIn = (message: Buffer, at: number): number => message.readUInt32BE(at + 1);

export function truncatedOidsIn(message: Buffer, at: number): number[] {
  return Array.from({ length: message.readUInt32BE(at + 1) }, (_, index) => message.readUInt32BE(at + 6 + index * 4));
}

/** A column as it was when the changes that follow were made. */
export interface SentColumn {
  name: string;
  typeOid: number;
  modifier: number;
  /** Updates and deletes carry its old value. */
  isInIdentity: boolean;
}

export function columnsIn(relation: Buffer, start: number): SentColumn[] {
  // After the OID come the schema, the table and the kind of identity.
  let at = relation.indexOf(0, relation.indexOf(0, start + 5) + 1) + 4;
  return Array.from({ length: relation.readUInt16BE(at - 2) }, () => {
    const [flags, nameStart, nameEnd] = [relation[at] as number, at + 1, relation.indexOf(0, at + 1)];
    at = nameEnd + 9;
    return {
      name: relation.toString("utf8", nameStart, nameEnd),
      typeOid: relation.readUInt32BE(nameEnd + 1),
      modifier: relation.readInt32BE(nameEnd + 5),
      isInIdentity: (flags & 1) === 1,
    };
  });
}
