/** A mirror's `omit`, `hash`, `rename` and `userColumn`, as they bear on its table. */
import { formatColumnType, parseColumnType } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { Manifest } from "../../../core/manifest/index.js";
import { hasTimestampedName, type MirrorSettings } from "../../../core/manifest/mirror.js";
import type { PostgresCapture } from "../../../core/manifest/postgres.js";
import type { RowRuleSettings } from "../../../core/manifest/privacy.js";
import { findColumn } from "../../../core/mapping/names.js";
import { mirroredTableName } from "../../../core/mirror/naming.js";
import { type MirroredColumn, REBUILD, type Shape } from "../../../core/mirror/shape.js";
import { displayTableName, type TableName } from "../../../core/names.js";
import { type ColumnRule, ColumnRules } from "../../../core/privacy/column-rules.js";
import { HASH_TYPE, hasherOf } from "../../../core/privacy/hash.js";
import type { TableStore } from "../../../fabric/landing-zone/store.js";
import type { RuntimeContext } from "../../context.js";
import { ErasedUsers } from "../../privacy/erased-list.js";
import { boundBy, cannotOmit, RowRules } from "../../privacy/row-rules.js";
import { selectTables } from "../../sources/postgres/selection.js";

function writes({ mirroredDatabases }: Manifest, name: string, mirror: MirrorSettings, store: TableStore): boolean {
  const zone = mirroredDatabases[mirror.mirroredDatabase ?? Object.keys(mirroredDatabases)[0] ?? ""];
  if (zone?.item.id !== store.zone.item.id || hasTimestampedName(mirror)) return false;
  if (mirror.source?.kind === "postgres") return capturedAmong([store.name], mirror.source).length > 0;
  return displayTableName(mirroredTableName(mirror, { name, defaultSchema: zone.defaultSchema })) === store.label;
}

/** The mirrored tables that a PostgreSQL mirror's names and patterns mean. */
export function capturedAmong(names: TableName[], { tables }: PostgresCapture): TableName[] {
  const listed = names.map((name, oid) => ({ ...name, oid, isPartition: false }));
  return selectTables(listed, tables).tables.map(({ schema, table }) => ({ schema, table }));
}

function withDeclaredRules(
  manifest: Manifest,
  store: TableStore,
  given: MirrorSettings,
  own: string | undefined,
): MirrorSettings {
  // A capture has already chosen, for each of its tables, the rules that bear on it.
  const others = Object.entries(manifest.mirrors).filter(
    ([name, { source }]) => name !== own || source?.kind !== "postgres",
  );
  const [, declared] = others.find(([name, mirror]) => writes(manifest, name, mirror, store)) ?? [];
  return declared ? boundBy(declared, given) : given;
}

/** A column may be named as the source has it, or as the table does. */
const ruleOf = (rules: ColumnRules, name: string): ColumnRule => rules.ruleFor(rules.sourceName(name));

export class TableRules {
  private constructor(
    private readonly context: RuntimeContext,
    /** With the key and the columns as the table has them. */
    readonly settings: MirrorSettings,
    /** Applies the column rules to a source's batches. */
    readonly ofColumns: RowRules,
    /** Tells the hash key from any other. */
    private readonly fingerprint: string | undefined,
    private readonly declaredTypes: Record<string, string>,
    /** Those that were written for this source, and not for another of its table. */
    readonly own: RowRuleSettings,
  ) {}

  static async open(
    context: RuntimeContext,
    store: TableStore,
    given: MirrorSettings,
    mirror?: string,
  ): Promise<TableRules> {
    const declared = withDeclaredRules(context.manifest, store, given, mirror);
    const rules = new ColumnRules(declared);
    const columns = Object.entries(declared.columns).flatMap(([written, type]) => {
      const { name, action } = ruleOf(rules, written);
      return action === "omit" ? [] : [[name, action === "hash" ? formatColumnType(HASH_TYPE) : type]];
    });
    const key = declared.key.map((name) => ruleOf(rules, name).name);
    const userColumn = declared.userColumn && ruleOf(rules, declared.userColumn).name;
    const settings = { ...declared, key, userColumn, columns: Object.fromEntries(columns) };
    // Erased users are left out later, by the values that the table would store.
    const ofColumns = await RowRules.open(context, { ...settings, userColumn: undefined }, []);
    const fingerprint = settings.hash.length > 0 ? hasherOf(context.manifest, process.env).fingerprint : undefined;
    const own = { ...given, userColumn: given.userColumn && userColumn };
    return new TableRules(context, settings, ofColumns, fingerprint, declared.columns, own);
  }

  ruleOf(name: string): ColumnRule {
    return ruleOf(this.ofColumns.rules, name);
  }

  sourceName(name: string): string {
    return this.ofColumns.rules.sourceName(name);
  }

  /** What a column's `hashedWith` is to be. */
  hashKeyOf(name: string): string | undefined {
    return this.ruleOf(name).action === "hash" ? this.fingerprint : undefined;
  }

  /** The table's columns under the source's names. Of a hashed one, only a declaration tells the source's type. */
  inSource(columns: MirroredColumn[]): MirroredColumn[] {
    const declared = Object.entries(this.declaredTypes).map(([name, type]) => ({ name: this.sourceName(name), type }));
    return columns.flatMap(({ name: stored, type, hasLargeArrays }) => {
      const name = this.sourceName(stored);
      if (this.ruleOf(stored).action !== "hash") return [{ name, type, hasLargeArrays }];
      const own = declared[findColumn(declared, name)];
      return own ? [{ name, type: parseColumnType(own.type), hasLargeArrays }] : [];
    });
  }

  refuseOmitted(key: string[]): void {
    const name = [...key, this.settings.userColumn ?? []].flat().find((each) => this.ruleOf(each).action === "omit");
    if (name !== undefined) throw cannotOmit(name);
  }

  /** A key that is hashed differently would double its rows, and a plain value would spoil a hashed column. */
  refuseOtherHashing(label: string, table: Shape | undefined): void {
    for (const { name, inUse, hashedWith } of table?.columns ?? []) {
      const wanted = this.hashKeyOf(name);
      const mayChange = this.ruleOf(name).action === "omit" || (!hashedWith && !(inUse && table?.key.includes(name)));
      if (wanted === hashedWith || mayChange) continue;
      const [holds, remedy] = !hashedWith
        ? ["plain values, and hashes would double its rows", "Leave it out of --hash (hash)"]
        : wanted
          ? ["hashes of another key", "Give the Destination that key as `hashKey`"]
          : ["hashes", "Name it in --hash (hash)"];
      const problem = `The column ${excerpt(name)} of ${label} holds ${holds}.`;
      throw new FabdestError("CHANGE_REFUSED", problem, `${remedy}, or ${REBUILD}.`);
    }
  }

  /** Read it anew for each change set. It asks Fabric nothing unless there is a `userColumn`. */
  async erasedUsers(): Promise<ErasedUsers | undefined> {
    return this.settings.userColumn === undefined ? undefined : ErasedUsers.read(this.context);
  }
}
