/** What PostgreSQL's catalog says of tables. Reading it takes no locks. */
import type pg from "pg";
import type { TableName } from "../../../core/names.js";

export interface PostgresColumn {
  /** It stays through a rename, and is never used again after a drop. */
  number: number;
  name: string;
  typeOid: number;
  modifier: number;
  /** For a domain, the type beneath it. */
  baseOid: number;
  baseModifier: number;
  /** As SQL spells it. */
  typeName: string;
  /** A hash of each label of an enum, which changes when it is renamed. */
  labels: number[];
  isGenerated: boolean;
  /** It was added with a default, which older rows show without holding it. */
  hasDefaultInOldRows: boolean;
}

/** An index that is unique over whole columns that cannot be NULL. */
export interface UniqueIndex {
  name: string;
  columns: string[];
  isPrimary: boolean;
  isIdentity: boolean;
  isDeferrable: boolean;
}

/** A table, or a partition at any depth. */
export interface Relation extends TableName {
  oid: number;
  /** `r` holds rows, `p` is partitioned and `f` is foreign. */
  kind: string;
  isLogged: boolean;
  hasLargeValues: boolean;
  /** `d` for the primary key, `i` for an index, `f` for full, `n` for nothing. */
  identity: string;
  indexes: UniqueIndex[];
  /** Changes when the table is truncated or rewritten. */
  file: number;
  /** The transaction that attached a partition. */
  attachedBy: string | null;
}

export interface CatalogTable extends Relation {
  isPartition: boolean;
  isReadable: boolean;
  hidesRows: boolean;
  columns: PostgresColumn[];
  /** Dropped ones included. */
  columnCount: number;
  /** Changes with any statement that alters a column. */
  columnsStamp: string;
  /** The parts that hold rows: the table itself, or its partitions. */
  leaves: Relation[];
  /** Changes when the table is published anew or its publication is altered. Null where it is not published. */
  publishedAs: string | null;
}

const PART = `c.oid::int8, n.nspname AS schema, c.relname AS table, c.relkind AS kind, c.relreplident AS identity,
  c.relpersistence = 'p' AS "isLogged", c.reltoastrelid <> 0 AS "hasLargeValues", c.relfilenode::int8 AS file,
  (SELECT h.xmin::text FROM pg_inherits h WHERE h.inhrelid = c.oid AND c.relispartition) AS "attachedBy",
  ARRAY(
    SELECT json_build_object('name', r.relname, 'columns', k.columns, 'isPrimary', i.indisprimary,
      'isIdentity', i.indisreplident, 'isDeferrable', NOT i.indimmediate)
    FROM pg_index i JOIN pg_class r ON r.oid = i.indexrelid, LATERAL (
      SELECT json_agg(a.attname ORDER BY a.attnum) AS columns, count(*) FROM pg_attribute a
      WHERE a.attrelid = c.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) AND a.attnotnull) k
    WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND k.count = i.indnkeyatts
    ORDER BY i.indexrelid) AS indexes`;
const TABLES = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace";

const COLUMNS = `SELECT a.attnum AS number, a.attname AS name, a.atttypid::int8 AS "typeOid", a.atttypmod AS modifier,
    base.oid::int8 AS "baseOid", base.modifier AS "baseModifier", format_type(a.atttypid, -1) AS "typeName",
    a.attgenerated <> '' AS "isGenerated",
    ARRAY(SELECT hashtext(e.oid || ' ' || e.enumlabel) FROM pg_enum e WHERE e.enumtypid IN (base.oid, base.typelem) ORDER BY e.oid) AS labels,
    EXISTS(SELECT FROM pg_attribute m WHERE m.attrelid = ANY (tree.oids) AND m.attname = a.attname AND m.atthasmissing)
      AS "hasDefaultInOldRows"
  FROM pg_attribute a, LATERAL (
    WITH RECURSIVE types(oid, modifier) AS (
      SELECT a.atttypid, a.atttypmod
      UNION ALL SELECT t.typbasetype, t.typtypmod FROM types JOIN pg_type t USING (oid) WHERE t.typtype = 'd')
    SELECT oid, modifier, t.typelem FROM types JOIN pg_type t USING (oid) WHERE t.typtype <> 'd') base
  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`;

const DESCRIBE = `SELECT to_json(described) AS described FROM (
  SELECT ${PART}, c.relispartition AS "isPartition", c.relnatts AS "columnCount",
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS "isReadable",
    c.relrowsecurity AND row_security_active(c.oid) AS "hidesRows",
    ARRAY(SELECT to_json(columns) FROM (${COLUMNS}) columns) AS columns,
    (SELECT hashtextextended(string_agg(a.xmin::text, ' ' ORDER BY a.attnum), 0)::text FROM pg_attribute a WHERE a.attrelid = c.oid) AS "columnsStamp",
    ARRAY(SELECT to_json(leaves) FROM (
      SELECT ${PART} FROM ${TABLES} WHERE c.oid = ANY (tree.oids) AND c.relkind <> 'p' ORDER BY c.oid) leaves) AS leaves,
    (SELECT m.oid || ' ' || p.xmin::text FROM pg_publication_rel m JOIN pg_publication p ON p.oid = m.prpubid
      WHERE m.prrelid = c.oid AND p.pubname = $2) AS "publishedAs"
  FROM ${TABLES}, LATERAL (
    WITH RECURSIVE parts(oid) AS (
      SELECT c.oid UNION ALL SELECT h.inhrelid FROM parts JOIN pg_inherits h ON h.inhparent = parts.oid AND c.relkind = 'p')
    SELECT array_agg(oid) AS oids FROM parts) tree
  WHERE c.oid = ANY ($1::oid[]) ORDER BY n.nspname, c.relname) described`;

/** Those that are still there, by name. */
export async function describeTables(client: pg.Client, oids: number[], publication = ""): Promise<CatalogTable[]> {
  const { rows } = await client.query<{ described: CatalogTable }>(DESCRIBE, [oids, publication]);
  return rows.map(({ described }) => described);
}

export interface ListedTable extends TableName {
  oid: number;
  isPartition: boolean;
}

export async function listTables(client: pg.Client): Promise<ListedTable[]> {
  const { rows } = await client.query<ListedTable>(
    `SELECT c.oid, n.nspname AS schema, c.relname AS table, c.relispartition AS "isPartition" FROM ${TABLES}
    WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)'`,
  );
  return rows;
}

/** The index whose columns a part's updates and deletes carry, where that is not the whole row. */
export function identityIndex({ identity, indexes }: Relation): UniqueIndex | undefined {
  const isIt = (index: UniqueIndex): boolean =>
    identity === "d" ? index.isPrimary : identity === "i" && index.isIdentity;
  return indexes.find((index) => isIt(index) && !index.isDeferrable);
}

/** The index that identifies a mirrored row: the primary key, unless changes would come without it. */
export function keyIndex(table: CatalogTable): UniqueIndex | undefined {
  const isSent = ({ columns }: UniqueIndex): boolean =>
    table.leaves.every(
      (leaf) => leaf.identity === "f" || columns.every((name) => identityIndex(leaf)?.columns.includes(name)),
    );
  const isStored = ({ columns }: UniqueIndex): boolean =>
    !table.columns.some(({ name, isGenerated }) => isGenerated && columns.includes(name));
  const usable = table.indexes.filter((index) => isSent(index) && isStored(index));
  return usable.find(({ isPrimary }) => isPrimary) ?? usable[0];
}
