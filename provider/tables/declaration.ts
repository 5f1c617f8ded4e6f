/** A warehouse table as a program declares it. */
import { z } from "zod";
import { type ColumnType, MAX_COLUMNS, parseColumnType } from "../../core/column-types.js";
import { checkedBy, columnTypeField } from "../../core/manifest/fields.js";
import { checkName, DEFAULT_SCHEMA } from "../../core/names.js";
import { adoptField, dataOptions } from "../engine/definition.js";
import { warehouseReference } from "./connection.js";

export const columnName = checkedBy((name) => checkName("column", name));
export const schemaName = checkedBy((name) => checkName("schema", name));
export const tableName = checkedBy((name) => checkName("table", name));

export const columnSchema = z.strictObject({
  name: columnName,
  /** A type that Fabric stores, such as `bigint`, `decimal(18,2)`, `datetime2(6)` or `varchar(100)`. */
  type: columnTypeField,
  /** Default true, but false in the primary key. */
  nullable: z.boolean().optional(),
});

export const evolutionFields = {
  /** The table's earlier name, in the same schema. It is renamed with its rows. */
  renamedFrom: tableName.optional(),
  /** Earlier column names by the new name, such as `{ email: "mail" }`. They are renamed with their values. */
  renamedColumns: z.record(columnName, columnName).default({}),
  /** Columns that have left `columns` and are to be dropped with their values. */
  dropColumns: z.array(columnName).default([]),
  /** Columns that have left `columns` and are to stay in the table. */
  keepColumns: z.array(columnName).default([]),
  /**
   * Allow a change that needs a copy of the table: a narrower or different type, NOT NULL, or other clustering. It is
   * still refused if any value would change. The copy keeps the masks and rights, but not the history. Default false.
   */
  allowRebuild: z.boolean().default(false),
  /** One to four columns by which Fabric orders the stored rows. Default: as it is, which for a new table is none. */
  clusterBy: z.array(columnName).max(4).optional(),
  /** Allow another name or place to make a new, empty table. Default false: such a change is refused. */
  allowReplace: dataOptions.allowReplace,
};

const fields = z.strictObject({
  warehouse: warehouseReference,
  /** Created if it is missing. Default `dbo`. */
  schema: schemaName.default(DEFAULT_SCHEMA),
  name: tableName,
  /** The table may have more, such as those that the runtime adds. They are left alone. */
  columns: z.array(columnSchema).min(1).max(MAX_COLUMNS),
  /** NOT ENFORCED, as are all keys in Fabric. Default none. */
  primaryKey: z.array(columnName).default([]),
  /** Each is a list of columns. Default none. */
  uniqueKeys: z.array(z.array(columnName).min(1)).default([]),
  ...evolutionFields,
  /** Manage the table of this name if it exists already. Default false: that is refused. */
  adopt: adoptField,
  deleteOnDestroy: dataOptions.deleteOnDestroy,
});
export type TableDeclaration = z.output<typeof fields>;

export function isUnbounded(type: ColumnType): boolean {
  return "length" in type && type.length === "max";
}

function typeOrUndefined(text: string): ColumnType | undefined {
  return columnTypeField.safeParse(text).success ? parseColumnType(text) : undefined;
}

export const tableSchema = fields.superRefine((table, context) => {
  const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  const { columns, primaryKey, uniqueKeys, clusterBy = [] } = table;
  const folded = columns.map(({ name }) => name.toLowerCase());
  for (const [index, { name, nullable }] of columns.entries()) {
    if (folded.indexOf(name.toLowerCase()) < index) refuse(["columns", index, "name"], "Another column has this name");
    if (nullable && primaryKey.includes(name)) refuse(["columns", index, "nullable"], "A primary key cannot hold NULL");
  }
  const checkList = (path: PropertyKey[], names: string[], unfit: (type: ColumnType) => boolean, use: string): void => {
    for (const [index, name] of names.entries()) {
      const column = columns.find((each) => each.name === name);
      const type = column && typeOrUndefined(column.type);
      if (!column) refuse(path, `${name} is not among the columns`);
      if (names.indexOf(name) < index) refuse(path, `${name} is listed twice`);
      if (type && unfit(type)) refuse(path, `${name} is ${column.type}, which Fabric cannot ${use}`);
    }
  };
  const inKey = "use in a key; give it a length";
  checkList(["primaryKey"], primaryKey, isUnbounded, inKey);
  for (const [index, key] of uniqueKeys.entries()) checkList(["uniqueKeys", index], key, isUnbounded, inKey);
  const cannotCluster = (type: ColumnType): boolean =>
    isUnbounded(type) || ["bit", "varbinary", "uniqueidentifier"].includes(type.name);
  checkList(["clusterBy"], clusterBy, cannotCluster, "cluster by");
  checkList(["renamedColumns"], Object.keys(table.renamedColumns), () => false, "rename");
  for (const name of table.dropColumns.filter((each) => folded.includes(each.toLowerCase()))) {
    refuse(["dropColumns"], `${name} is also among the columns`);
  }
});
