/** Runs a batch: its variables, its control flow and the batches that it executes in turn. */
import { setTimeout as sleep } from "node:timers/promises";
import { shown } from "../access/masks.js";
import { refreshView, runAccessStatement } from "../access/statement.js";
import { SqlError, type SqlOutput, type SqlParameter, type SqlValue } from "../contract.js";
import { notEmulated, unsupported } from "../errors.js";
import type { Condition, Expression, ProcedureArgument, Statement } from "../parse/ast.js";
import { parseBatch, parseDeclarations } from "../parse/batch.js";
import { objectNameOf, splitName } from "../parse/cursor.js";
import type { Session } from "../session.js";
import { convert } from "../translate/convert.js";
import { translateCondition, translateExpression } from "../translate/expression.js";
import { productVersion } from "../translate/metadata-functions.js";
import { type Environment, Scope, Translation } from "../translate/scope.js";
import { constantOf, derived, type Value } from "../translate/value.js";
import { bit, int, isText, resolveType, sized, type Type } from "../types.js";
import { rename } from "./alter.js";
import { type Context, readRows } from "./context.js";
import { changesSchema, runTableStatement, type TableStatement } from "./statement.js";

type Jump = Extract<Statement, { kind: "jump" }>["to"] | undefined;

const deepestCall = 32;
const longText: Type = { name: "nvarchar", length: "max" };

export class Interpreter {
  private readonly variables = new Map<string, { type: Type; value: SqlValue }>();
  private readonly environment: Environment;

  constructor(
    private readonly session: Session,
    private readonly outputs: SqlOutput[],
    private readonly depth = 0,
  ) {
    const { database, temporary, tenant } = session;
    this.environment = {
      database,
      caller: tenant.caller(session.principalId),
      temporary,
      findDatabase: (name) => (name === database.name ? database : tenant.findDatabase(database.workspaceId, name)),
      variable: (name) => this.variable(name),
    };
  }

  async run(text: string): Promise<void> {
    const { statements, databases } = parseBatch(text);
    for (const name of new Set([
      this.session.database.name,
      ...databases,
      ...this.session.catalog.databasesBehind(this.session.database, text),
    ])) {
      const database = this.environment.findDatabase(name);
      if (database && database.kind !== "warehouse") await this.session.tenant.refreshEndpoint(database);
    }
    await this.runAll(statements);
  }

  /** Runs text in a scope of its own, as EXEC and sp_executesql do. */
  async runNested(text: string, parameters: SqlParameter[]): Promise<void> {
    if (this.depth >= deepestCall) throw new SqlError(217, `Maximum nesting level exceeded (limit ${deepestCall}).`);
    const { session } = this;
    const inner = new Interpreter(session, this.outputs, this.depth + 1);
    for (const { name, type, value } of parameters) inner.declare(`@${name}`, type, value);
    const { transactionCount, noCount } = session;
    const earlierTables = session.temporaryTableIds();
    try {
      await inner.run(text);
    } catch (error) {
      this.outputs.push(...(await session.rollback()));
      throw error;
    } finally {
      session.noCount = noCount;
      const created = session.temporaryTableIds().filter((id) => !earlierTables.includes(id));
      if (created.length > 0)
        await session.inTransaction(true, (transaction) => transaction.dropWhere(({ id }) => created.includes(id)));
    }
    if (session.transactionCount === transactionCount) return;
    throw new SqlError(
      266,
      `Transaction count after EXECUTE indicates a mismatching number of BEGIN and COMMIT statements. Previous count = ${transactionCount}, current count = ${session.transactionCount}.`,
    );
  }

  private declare(name: string, type: Type, value: SqlValue): void {
    this.variables.set(name.toLowerCase(), { type, value });
  }

  private variable(name: string): Value {
    const key = name.toLowerCase();
    if (key === "@@trancount") return constantOf(this.session.transactionCount, int);
    if (key === "@@rowcount") return constantOf(this.session.rowCount, int);
    if (key === "@@version")
      return constantOf(
        `Microsoft Azure SQL Data Warehouse ${productVersion} (local emulator)`,
        sized("nvarchar", 300),
      );
    const variable = this.variables.get(key);
    if (!variable) throw new SqlError(137, `Must declare the scalar variable "${name}".`, 15);
    return { ...constantOf(variable.value, variable.type), nullable: true };
  }

  private withContext<T>(locksSchema: boolean, work: (context: Context) => Promise<T>): Promise<T> {
    const { tenant, principalId } = this.session;
    return this.session.inTransaction(locksSchema, (transaction) =>
      work({ transaction, translation: new Translation(this.environment, transaction.catalog), tenant, principalId }),
    );
  }

  private compute(translate: (scope: Scope) => Value): Promise<SqlValue> {
    return this.withContext(false, async (context) => {
      const value = translate(new Scope(context.translation));
      if (value.constant !== undefined) return value.constant;
      const rows = await readRows(context, { sql: `SELECT ${value.sql}`, columns: [{ ...value, name: "" }] });
      return rows[0]?.[0] ?? null;
    });
  }

  /** Text is cut to fit a variable without an error. */
  private evaluate(expression: Expression, type: Type): Promise<SqlValue> {
    return this.compute((scope) =>
      convert(shown(translateExpression(expression, scope)), type, { explicit: isText(type) }),
    );
  }

  private async holds(condition: Condition): Promise<boolean> {
    return (await this.compute((scope) => derived(translateCondition(condition, scope), bit))) === true;
  }

  private async runAll(statements: Statement[]): Promise<Jump> {
    for (const statement of statements) {
      const jump = await this.runOne(statement);
      if (jump) return jump;
    }
    return undefined;
  }

  private async runOne(statement: Statement): Promise<Jump> {
    if (this.session.closed) throw new SqlError(6005, "SHUTDOWN is in progress.", 14);
    switch (statement.kind) {
      case "block":
        return this.runAll(statement.statements);
      case "jump":
        return statement.to;
      case "if": {
        const branch = (await this.holds(statement.condition)) ? statement.consequent : statement.alternative;
        this.session.rowCount = 0;
        return branch && this.runOne(branch);
      }
      case "while":
        while (await this.holds(statement.condition)) {
          const jump = await this.runOne(statement.body);
          if (jump === "BREAK") break;
          if (jump === "RETURN") return jump;
        }
        return undefined;
      case "try":
        return this.runAll(statement.body).catch((error) => this.handle(error, statement.handler));
      default:
        await this.runSimple(statement);
        return undefined;
    }
  }

  private async handle(error: unknown, handler: Statement[]): Promise<Jump> {
    if (!(error instanceof SqlError)) throw error;
    this.outputs.push(...(await this.session.rollback()));
    const outer = this.environment.caught;
    this.environment.caught = error;
    try {
      return await this.runAll(handler);
    } finally {
      this.environment.caught = outer;
    }
  }

  private async runSimple(
    statement: Exclude<Statement, { kind: "block" | "jump" | "if" | "while" | "try" }>,
  ): Promise<void> {
    switch (statement.kind) {
      case "declare":
        for (const { name, type, value } of statement.variables) {
          this.declare(name, resolveType(type, 1), null);
          if (value) await this.assign(name, value);
        }
        return;
      case "assign":
        return this.assign(statement.name, statement.value);
      case "setOption":
        this.session.noCount = statement.noCount ?? this.session.noCount;
        return this.done();
      case "transaction":
        await this.takeTime();
        await this.changeTransaction(statement.change);
        return this.done();
      case "access":
        await this.withContext(true, async (context) => runAccessStatement(statement.statement, context));
        return this.done();
      case "throw":
        throw await this.thrown(statement.args);
      case "executeText":
        return this.runNested(String((await this.evaluate(statement.text, longText)) ?? ""), []);
      case "executeProcedure":
        return this.executeProcedure(statement.name.name, statement.args);
      default:
        await this.takeTime();
        return this.runOnTables(statement);
    }
  }

  private async takeTime(): Promise<void> {
    const { statementMs } = this.session.tenant.settings();
    if (statementMs > 0) await sleep(statementMs);
  }

  private done(rowCount?: number): void {
    this.session.rowCount = rowCount ?? 0;
    this.outputs.push(rowCount === undefined || this.session.noCount ? { kind: "done" } : { kind: "done", rowCount });
  }

  private async assign(name: string, expression: Expression): Promise<void> {
    const { type } = this.variable(name);
    this.declare(name, type, await this.evaluate(expression, type));
    this.session.rowCount = 1;
  }

  private async runOnTables(statement: TableStatement): Promise<void> {
    const { names, reading } = splitAssignments(statement);
    const { rowCount, result } = await this.withContext(changesSchema(statement), (context) =>
      runTableStatement(reading, context),
    );
    if (result && names.length === 0) {
      this.session.rowCount = result.rows.length;
      this.outputs.push({ kind: "rows", ...result });
      return;
    }
    const lastRow = result?.rows.at(-1);
    for (const [index, name] of names.entries()) {
      const type = result?.columns[index]?.type;
      if (lastRow && type) await this.assign(name, { kind: "literal", value: lastRow[index] ?? null, type });
    }
    this.done(rowCount);
  }

  private async changeTransaction(change: "begin" | "commit" | "rollback"): Promise<void> {
    const { session } = this;
    if (change === "begin") {
      if (session.transactionCount > 0) throw unsupported("A nested transaction");
      session.begin();
    } else if (session.transactionCount === 0) {
      const message = `The ${change.toUpperCase()} TRANSACTION request has no corresponding BEGIN TRANSACTION.`;
      throw new SqlError(change === "commit" ? 3902 : 3903, message);
    } else await session[change]();
    this.outputs.push({ kind: "transaction", change });
  }

  private async thrown([numberArg, messageArg]: Expression[]): Promise<SqlError> {
    if (!numberArg || !messageArg) {
      return (
        this.environment.caught ??
        new SqlError(10704, "To rethrow an error, a THROW statement must be used inside a CATCH block.", 15)
      );
    }
    const number = Number(await this.evaluate(numberArg, int));
    if (number < 50000)
      return new SqlError(35100, `Error number ${number} in the THROW statement is outside the valid range.`);
    return new SqlError(number, String(await this.evaluate(messageArg, sized("nvarchar", 2048))));
  }

  private async executeProcedure(procedure: string, args: ProcedureArgument[]): Promise<void> {
    const argument = (position: number, name: string): Expression | undefined =>
      (args.find((arg) => arg.name?.toLowerCase() === name.toLowerCase()) ?? args.filter((arg) => !arg.name)[position])
        ?.value;
    const text = async (position: number, name: string): Promise<string> =>
      String((await this.evaluate(argument(position, name) ?? { kind: "null" }, longText)) ?? "");
    if (procedure === "sp_rename") {
      const [oldName, newName, type] = [
        await text(0, "@objname"),
        await text(1, "@newname"),
        await text(2, "@objtype"),
      ];
      await this.withContext(true, async (context) =>
        rename(oldName, newName, type.toUpperCase() || "OBJECT", context),
      );
      return this.done();
    }
    if (procedure === "sp_refreshview") {
      const name = objectNameOf(splitName(await text(0, "@viewname")));
      await this.withContext(true, async (context) => refreshView(name, context));
      return this.done();
    }
    if (procedure !== "sp_executesql")
      throw new SqlError(2812, notEmulated(`The stored procedure '${procedure}'`).message);
    const parameters: SqlParameter[] = [];
    for (const [index, declaration] of parseDeclarations(await text(1, "@params")).entries()) {
      const given = argument(index + 2, declaration.name);
      if (!given)
        throw new SqlError(
          8178,
          `The parameterized query expects the parameter '${declaration.name}', which was not supplied.`,
        );
      const type = resolveType(declaration.type, 1);
      parameters.push({ name: declaration.name.slice(1), type, value: await this.evaluate(given, type) });
    }
    return this.runNested(await text(0, "@stmt"), parameters);
  }
}

/** Turns `SELECT @a = x, @b = y` into the variables' names and a plain SELECT. */
function splitAssignments(statement: TableStatement): { names: string[]; reading: TableStatement } {
  const body = statement.kind === "select" ? statement.query.body : undefined;
  if (statement.kind !== "select" || body?.kind !== "select") return { names: [], reading: statement };
  const names = body.items.flatMap((item) => (item.kind === "value" && item.variable ? [item.variable] : []));
  if (names.length < body.items.length) return { names: [], reading: statement };
  const items = body.items.map((item) => ({ ...item, variable: undefined }));
  return { names, reading: { ...statement, query: { ...statement.query, body: { ...body, items } } } };
}
