import type { SqlValue } from "../contract.js";
import type { Type, TypeSyntax } from "../types.js";

export interface ObjectName {
  database?: string;
  schema?: string;
  name: string;
  written: string;
}

export type Operator = "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^";
export type Comparison = "=" | "<>" | "<" | "<=" | ">" | ">=" | "IS DISTINCT FROM" | "IS NOT DISTINCT FROM";

export interface Ordering {
  value: Expression;
  descending: boolean;
}

export interface Window {
  partitionBy: Expression[];
  orderBy: Ordering[];
  /** Spelled the same in T-SQL and DuckDB. */
  frame?: string;
}

export interface Call {
  kind: "call";
  /** In upper case. */
  name: string;
  args: Expression[];
  star?: boolean;
  distinct?: boolean;
  ignoreNulls?: boolean;
  withinGroup?: Ordering[];
  over?: Window;
}

export interface Cast {
  kind: "cast";
  value: Expression;
  type: TypeSyntax;
  orNull: boolean;
  style?: number;
}

export type Expression =
  | { kind: "null" }
  | { kind: "literal"; value: SqlValue; type: Type }
  | { kind: "column"; parts: string[] }
  | { kind: "variable"; name: string }
  | { kind: "unary"; operator: "-" | "~"; operand: Expression }
  | { kind: "arithmetic"; first: Expression; rest: { operator: Operator; operand: Expression }[] }
  | { kind: "case"; branches: { when: Condition; result: Expression }[]; otherwise: Expression }
  | Cast
  | { kind: "collate"; value: Expression; collation: string }
  | { kind: "subquery"; query: Query }
  | Call;

export type Condition =
  | { kind: "logic"; operator: "AND" | "OR"; operands: Condition[] }
  | { kind: "not"; operand: Condition }
  | { kind: "compare"; operator: Comparison; left: Expression; right: Expression }
  | { kind: "isNull"; value: Expression }
  | { kind: "like"; value: Expression; pattern: Expression; escape?: string }
  | { kind: "inList"; value: Expression; list: Expression[] }
  | { kind: "inQuery"; value: Expression; query: Query }
  | { kind: "exists"; query: Query };

export interface TableSource {
  kind: "table";
  name: ObjectName;
  alias?: string;
}

export type JoinType = "INNER" | "LEFT" | "RIGHT" | "FULL" | "CROSS" | "CROSS APPLY" | "OUTER APPLY";

export type Source =
  | TableSource
  | { kind: "derived"; query: Query; alias: string; columns?: string[] }
  | { kind: "join"; type: JoinType; left: Source; right: Source; on?: Condition };

export type SelectItem =
  { kind: "star"; qualifier: string[] } | { kind: "value"; value: Expression; alias?: string; variable?: string };

export interface Select {
  kind: "select";
  distinct: boolean;
  top?: Expression;
  items: SelectItem[];
  into?: ObjectName;
  from?: Source;
  where?: Condition;
  groupBy: Expression[];
  having?: Condition;
}

export interface SetOperation {
  kind: "set";
  operator: "UNION" | "UNION ALL" | "EXCEPT" | "INTERSECT";
  operands: QueryBody[];
}

export type QueryBody = Select | SetOperation | { kind: "values"; rows: Expression[][] } | Query;

export interface Query {
  kind: "query";
  body: QueryBody;
  orderBy: Ordering[];
  offset?: Expression;
  fetch?: Expression;
}

export interface CommonTable {
  name: string;
  columns?: string[];
  query: Query;
}

export interface Assignment {
  column: string[];
  value: Expression;
}

export interface MergeClause {
  when: "matched" | "notMatched" | "notMatchedBySource";
  condition?: Condition;
  action:
    | { kind: "update"; assignments: Assignment[] }
    | { kind: "delete" }
    | { kind: "insert"; columns?: string[]; values: Expression[] };
}

export type DataStatement = { commonTables: CommonTable[] } & (
  | { kind: "select"; query: Query }
  | { kind: "insert"; target: ObjectName; columns?: string[]; query: Query }
  | { kind: "update"; target: ObjectName; assignments: Assignment[]; from?: Source; where?: Condition }
  | { kind: "delete"; target: ObjectName; from?: Source; where?: Condition }
  | { kind: "merge"; target: TableSource; source: Source; on: Condition; clauses: MergeClause[] }
);

export interface CopyStatement {
  kind: "copy";
  target: ObjectName;
  columns?: { name: string; fallback?: Expression }[];
  locations: string[];
}

export interface ColumnDefinition {
  name: string;
  type: TypeSyntax;
  nullable?: boolean;
  collation?: string;
  identity?: boolean;
  mask?: string;
}

export interface TableOptions {
  clusterBy: string[];
  distributed: boolean;
}

export type ConstraintType = "PRIMARY KEY" | "UNIQUE" | "FOREIGN KEY";

export type Alteration =
  | { kind: "addColumns"; columns: ColumnDefinition[] }
  | { kind: "dropColumns"; names: string[] }
  | { kind: "alterColumn"; column: ColumnDefinition }
  /** Without a mask, it drops the one that the column has. */
  | { kind: "setMask"; column: string; mask: string | undefined }
  | { kind: "addConstraint"; name: string; type: ConstraintType; columns: string[]; references?: ObjectName }
  | { kind: "dropConstraint"; name: string };

export type SchemaStatement =
  | { kind: "createSchema"; name: string }
  | { kind: "dropSchema"; name: string; ifExists: boolean }
  | { kind: "createTable"; name: ObjectName; columns: ColumnDefinition[]; options: TableOptions }
  | { kind: "createTableAs"; name: ObjectName; options: TableOptions; commonTables: CommonTable[]; query: Query }
  | { kind: "dropTables"; names: ObjectName[]; ifExists: boolean }
  | { kind: "alterTable"; name: ObjectName; alteration: Alteration };

export interface Declaration {
  name: string;
  type: TypeSyntax;
  value?: Expression;
}

export type Securable =
  | { kind: "database" }
  | { kind: "schema"; name: string }
  | { kind: "object"; name: ObjectName; columns: string[] | undefined };

/** Of a view or an inline function. */
export interface ModuleBody {
  columns: string[] | undefined;
  parameters: Declaration[];
  isSchemaBound: boolean;
  commonTables: CommonTable[];
  query: Query;
  databases: string[];
}

export type AccessStatement =
  | {
      kind: "defineModule";
      type: "view" | "function";
      mode: "CREATE" | "ALTER" | "either";
      name: ObjectName;
      definition: string;
      module: ModuleBody;
    }
  | { kind: "dropModule"; type: "view" | "function" | "policy"; name: ObjectName; ifExists: boolean }
  | {
      kind: "createPolicy";
      name: ObjectName;
      predicate: ObjectName;
      columns: string[];
      table: ObjectName;
      isEnabled: boolean;
    }
  | { kind: "switchPolicy"; name: ObjectName; isEnabled: boolean }
  | { kind: "createRole"; name: string }
  | { kind: "dropRole"; name: string; ifExists: boolean }
  | { kind: "membership"; role: string; change: "ADD" | "DROP"; member: string }
  | {
      kind: "permission";
      state: "GRANT" | "GRANT_WITH_GRANT_OPTION" | "DENY" | "REVOKE";
      permission: "SELECT" | "UNMASK";
      on: Securable;
      grantee: string;
      cascades: boolean;
    };

export interface ProcedureArgument {
  name?: string;
  value: Expression;
}

export type Statement =
  | DataStatement
  | CopyStatement
  | SchemaStatement
  | { kind: "access"; statement: AccessStatement }
  | { kind: "truncate"; target: ObjectName }
  | { kind: "block"; statements: Statement[] }
  | { kind: "if"; condition: Condition; consequent: Statement; alternative?: Statement }
  | { kind: "while"; condition: Condition; body: Statement }
  | { kind: "try"; body: Statement[]; handler: Statement[] }
  | { kind: "jump"; to: "BREAK" | "CONTINUE" | "RETURN" }
  | { kind: "transaction"; change: "begin" | "commit" | "rollback" }
  | { kind: "declare"; variables: Declaration[] }
  | { kind: "assign"; name: string; value: Expression }
  | { kind: "setOption"; noCount?: boolean }
  | { kind: "throw"; args: Expression[] }
  | { kind: "executeText"; text: Expression }
  | { kind: "executeProcedure"; name: ObjectName; args: ProcedureArgument[] };

export interface Batch {
  statements: Statement[];
  /** The databases that its three-part names mention. */
  databases: string[];
}
