import type { Catalog, Namespace, Table } from "../catalog.js";
import { temporaryPrefix } from "../catalog.js";
import { foldName } from "../collation.js";
import { type Caller, type Collation, type SqlDatabase, SqlError } from "../contract.js";
import { invalidColumn, nestedTooDeeply } from "../errors.js";
import type { ObjectName } from "../parse/ast.js";
import type { Value } from "./value.js";

/** What a statement can see of its session. */
export interface Environment {
  database: SqlDatabase;
  caller: Caller;
  /** Holds the session's #temp tables. */
  temporary: Namespace;
  findDatabase(name: string): SqlDatabase | undefined;
  /** A variable, or one of the `@@` values. */
  variable(name: string): Value;
  /** The error that a CATCH block is handling. */
  caught?: SqlError;
}

export interface Field extends Value {
  name: string;
  /** The alias, or the database, schema and name, of where it comes from. */
  qualifier: string[];
  /** INFORMATION_SCHEMA's column names work in any case, whatever the collation. */
  anyCase?: boolean;
  /** What naming it gives a caller who may not read it. */
  denial?: SqlError | undefined;
}

/** A DuckDB query, and its columns in order. */
export interface Relation {
  sql: string;
  columns: (Omit<Value, "sql"> & { name: string })[];
}

export interface Location {
  database: Namespace & Partial<SqlDatabase>;
  schema: string;
  table: Table | undefined;
}

export function isItem(database: Location["database"]): database is SqlDatabase {
  return database.workspaceId !== undefined;
}

const deepestModule = 32;

/** The state of translating one statement. */
export class Translation {
  /** `undefined` marks the one being defined. */
  commonTables = new Map<string, Relation | undefined>();
  /** How many masked values have been translated, by which an expression knows that it holds one. */
  maskedValues = 0;
  /** Above 0 inside a view or a function, which reads its own database whatever the caller's rights on that. */
  moduleDepth = 0;
  readonly collation: Collation;
  private readonly reads = new Set<"distributed" | "local">();
  private names = 0;
  private longestSql = 8_000_000;

  constructor(
    public environment: Environment,
    readonly catalog: Catalog,
  ) {
    this.collation = environment.database.collation;
  }

  /** A view or a function sees its own database and parameters, and nothing of the statement around it. */
  withinModule<T>(own: Pick<Environment, "database" | "variable">, work: () => T): T {
    if (this.moduleDepth >= deepestModule)
      throw new SqlError(217, `Maximum view nesting level exceeded (limit ${deepestModule}).`);
    const { environment, commonTables, maskedValues, moduleDepth } = this;
    Object.assign(this, {
      environment: { ...environment, ...own },
      commonTables: new Map(),
      moduleDepth: moduleDepth + 1,
    });
    try {
      return work();
    } finally {
      Object.assign(this, { environment, commonTables, maskedValues, moduleDepth });
    }
  }

  /** Every DuckDB column gets a name that is unique in the statement, so none needs qualifying. */
  newName(): string {
    return `v${++this.names}`;
  }

  /** Data, such as a literal, makes room for itself in the translation however large it is. */
  countData(sql: string): void {
    this.longestSql += 16 * sql.length;
  }

  /** A checked conversion repeats its operand, so deep nesting would multiply the SQL without end. */
  bounded(sql: string): string {
    if (sql.length > this.longestSql) throw nestedTooDeeply();
    return sql;
  }

  fold(name: string): string {
    return foldName(name, this.collation);
  }

  databaseOf({ database }: ObjectName): SqlDatabase | undefined {
    return database === undefined ? this.environment.database : this.environment.findDatabase(database);
  }

  locate(name: ObjectName): Location | undefined {
    const isTemporary = name.name.startsWith(temporaryPrefix);
    if (isTemporary && this.moduleDepth > 0)
      throw new SqlError(4508, "A view or a function cannot read a #temp table.");
    const database = isTemporary ? this.environment.temporary : this.databaseOf(name);
    const schema = isTemporary ? "dbo" : (name.schema ?? "dbo");
    return database && { database, schema, table: this.catalog.table(database, schema, name.name) };
  }

  requireTable(name: ObjectName): Location & { table: Table } {
    const location = this.locate(name);
    if (!location?.table) throw new SqlError(208, `Invalid object name '${name.written}'.`);
    this.touch(location.table.distributed);
    return { ...location, table: location.table };
  }

  /** Catalog views and plain #temp tables live apart from warehouse tables. */
  touch(distributed: boolean): void {
    if (this.reads.add(distributed ? "distributed" : "local").size === 1) return;
    throw new SqlError(15816, "The query references an object that is not supported in distributed processing mode.");
  }

  /** Gives a relation's columns fresh names. The SQL fits in a FROM clause. */
  bind(relation: Relation, qualifier: string[] = []): { sql: string; fields: Field[] } {
    const fields = relation.columns.map((column) => ({
      ...column,
      constant: undefined,
      sql: this.newName(),
      qualifier,
    }));
    return { sql: `(${relation.sql}) AS ${this.newName()}(${fields.map(({ sql }) => sql).join(", ")})`, fields };
  }
}

/** A grouped query runs in two levels: the inner one computes these, and the outer one uses only them. */
export interface Grouping {
  /** The rows before grouping. */
  input: Scope;
  /** By the fingerprint of the GROUP BY expression. */
  keys: Map<string, Value>;
  /** Names, by DuckDB SQL. */
  computed: Map<string, string>;
}

export interface ScopeOptions {
  parent?: Scope;
  grouping?: Grouping;
  allowsWindows?: boolean;
}

/** The columns that an expression can name. */
export class Scope {
  private readonly byName = new Map<string, Field[]>();

  constructor(
    readonly translation: Translation,
    readonly fields: readonly Field[] = [],
    readonly options: ScopeOptions = {},
  ) {
    for (const field of fields) {
      const name = translation.fold(field.name).toLowerCase();
      this.byName.set(name, [...(this.byName.get(name) ?? []), field]);
    }
  }

  get collation(): Collation {
    return this.translation.collation;
  }

  isQualifiedBy(field: Field, qualifier: readonly string[]): boolean {
    const { translation } = this;
    return qualifier.every((part, index) => {
      const own = field.qualifier.at(index - qualifier.length);
      return own !== undefined && translation.fold(own) === translation.fold(part);
    });
  }

  /** The field as this scope's expressions see it, which after GROUP BY is only as a key. */
  visible(field: Field): Value {
    if (field.denial) throw field.denial;
    const { grouping } = this.options;
    const value = grouping ? grouping.keys.get(JSON.stringify(field.sql)) : field;
    if (value) return value;
    throw new SqlError(
      8120,
      `Column '${field.name}' is invalid because it is not contained in either an aggregate function or the GROUP BY clause.`,
    );
  }

  resolve(parts: readonly string[]): Value {
    const name = parts.at(-1) ?? "";
    const qualifier = parts.slice(0, -1);
    const folded = this.translation.fold(name);
    const [field, other] = (this.byName.get(folded.toLowerCase()) ?? [])
      .filter((candidate) => candidate.anyCase || this.translation.fold(candidate.name) === folded)
      .filter((candidate) => this.isQualifiedBy(candidate, qualifier));
    if (other) throw new SqlError(209, `Ambiguous column name '${name}'.`);
    if (field) return this.visible(field);
    if (qualifier.length > 0 && this.fields.some((known) => this.isQualifiedBy(known, qualifier)))
      throw invalidColumn(name);
    if (this.options.parent) return this.options.parent.resolve(parts);
    if (qualifier.length === 0) throw invalidColumn(name);
    throw new SqlError(4104, `The multi-part identifier "${parts.join(".")}" could not be bound.`);
  }
}
