import type { AccessStatement } from "../parse/ast.js";
import { type Context, requirePermission } from "../run/context.js";
import { createPolicy, defineModule, dropModule, switchPolicy } from "./modules.js";
import { changeMembership, changePermission, createRole, dropRole } from "./roles.js";

const RUNNERS: {
  [Kind in AccessStatement["kind"]]: (statement: Extract<AccessStatement, { kind: Kind }>, context: Context) => void;
} = {
  defineModule,
  dropModule,
  createPolicy,
  switchPolicy,
  createRole,
  dropRole,
  membership: changeMembership,
  permission: changePermission,
};

/** These work on the endpoint of a lakehouse or a mirrored database too. */
export function runAccessStatement(statement: AccessStatement, context: Context): void {
  const { database } = context.translation.environment;
  requirePermission(context, { database }, "CONTROL", database.name);
  RUNNERS[statement.kind](statement as never, context);
}
