import { SqlError } from "../contract.js";
import type { AccessStatement, ObjectName } from "../parse/ast.js";
import { type Context, requirePermission } from "../run/context.js";
import { bodyOf } from "../translate/modules.js";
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

/** These work on a read-only endpoint too, where a service principal is reported to make no role and no policy. */
export function runAccessStatement(statement: AccessStatement, context: Context): void {
  const { database, caller } = context.translation.environment;
  requirePermission(context, { database }, "CONTROL", database.name);
  if (database.kind !== "warehouse" && !caller.isPerson && ["createRole", "createPolicy"].includes(statement.kind)) {
    throw new SqlError(15247, "User does not have permission to perform this action.");
  }
  RUNNERS[statement.kind](statement as never, context);
}

/** sp_refreshview: the view takes the columns that its query has now. */
export function refreshView(name: ObjectName, context: Context): void {
  const { catalog, environment } = context.translation;
  const view = catalog.object(environment.database, name.schema ?? "dbo", name.name);
  if (view?.kind !== "view")
    throw new SqlError(15165, `Could not find object '${name.written}' or you do not have permission.`);
  const { definition } = view;
  runAccessStatement(
    { kind: "defineModule", type: "view", mode: "ALTER", name, definition, module: bodyOf(view) },
    context,
  );
}
