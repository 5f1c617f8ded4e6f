/** The catalog views of roles, rights, masks, definitions and row filters. */
import { permissionsOf, principalsOf } from "../access/rights.js";
import { bit, int, sized, sysname, type Type } from "../types.js";
import { type Contents, view } from "./catalog-relation.js";
import type { Relation } from "./scope.js";

const longText: Type = { name: "nvarchar", length: "max" };
const CLASSES = { DATABASE: 0, OBJECT_OR_COLUMN: 1, SCHEMA: 3 };
const PRINCIPAL_CODES = { DATABASE_ROLE: "R", SQL_USER: "S", EXTERNAL_USER: "E", EXTERNAL_GROUP: "X" };

/** A caller who may not see the rules gets no rows, and no error. */
function ifSeen<Row>({ caller, database }: Contents, rows: Row[]): Row[] {
  return caller.standingIn(database) === "control" ? rows : [];
}

export const accessViews: Record<string, (contents: Contents) => Relation> = {
  "sys.database_principals": (contents) =>
    view(contents, ifSeen(contents, principalsOf(contents.catalog, contents.database)), {
      principal_id: [int, ({ id }) => id],
      name: [sysname, ({ name }) => name],
      type: [{ name: "char", length: 1 }, ({ type }) => PRINCIPAL_CODES[type]],
      type_desc: [sysname, ({ type }) => type],
      authentication_type_desc: [sysname, ({ directoryId }) => (directoryId ? "EXTERNAL" : "NONE")],
    }),
  "sys.database_role_members": (contents) => {
    const principals = ifSeen(contents, principalsOf(contents.catalog, contents.database));
    const pairs = principals.flatMap(({ id, roleIds }) => roleIds.map((roleId) => ({ id, roleId })));
    return view(contents, pairs, {
      role_principal_id: [int, ({ roleId }) => roleId],
      member_principal_id: [int, ({ id }) => id],
    });
  },
  "sys.database_permissions": (contents) =>
    view(contents, ifSeen(contents, permissionsOf(contents.catalog, contents.database)), {
      class: [{ name: "tinyint" }, ({ scope }) => CLASSES[scope]],
      class_desc: [sysname, ({ scope }) => scope],
      major_id: [int, ({ majorId }) => majorId],
      minor_id: [int, ({ minorId }) => minorId],
      grantee_principal_id: [int, ({ granteeId }) => granteeId],
      permission_name: [sysname, ({ name }) => name],
      state_desc: [sysname, ({ state }) => state],
    }),
  "sys.masked_columns": (contents) => {
    const masked = contents.objects.flatMap(({ id, columns }) =>
      columns.filter(({ mask }) => mask).map((column) => ({ id, column })),
    );
    return view(contents, ifSeen(contents, masked), {
      object_id: [int, ({ id }) => id],
      column_id: [int, ({ column }) => column.id],
      name: [sysname, ({ column }) => column.name],
      is_masked: [bit, () => true],
      masking_function: [sized("nvarchar", 4000), ({ column }) => column.mask ?? null],
    });
  },
  "sys.sql_modules": (contents) =>
    view(
      contents,
      ifSeen(
        contents,
        contents.objects.filter((object) => "definition" in object),
      ),
      {
        object_id: [int, ({ id }) => id],
        definition: [longText, ({ definition }) => definition],
      },
    ),
  "sys.security_policies": (contents) =>
    view(contents, ifSeen(contents, contents.catalog.ofKind(contents.database, "policy")), {
      object_id: [int, ({ id }) => id],
      name: [sysname, ({ name }) => name],
      schema_id: [int, ({ schema }) => contents.catalog.schema(contents.database, schema)?.id ?? null],
      is_enabled: [bit, ({ isEnabled }) => isEnabled],
    }),
  "sys.security_predicates": (contents) =>
    view(contents, ifSeen(contents, contents.catalog.ofKind(contents.database, "policy")), {
      object_id: [int, ({ id }) => id],
      target_object_id: [int, ({ tableId }) => tableId],
      predicate_type_desc: [sysname, () => "FILTER"],
      operation_desc: [sysname, () => null],
      predicate_definition: [
        longText,
        ({ functionId, tableId, columnIds }) => {
          const [predicate, table] = [functionId, tableId].map((id) => contents.objects.find((each) => each.id === id));
          const columns = columnIds.map((id) => `[${table?.columns.find((each) => each.id === id)?.name}]`);
          return `([${predicate?.schema}].[${predicate?.name}](${columns.join(",")}))`;
        },
      ],
    }),
};
