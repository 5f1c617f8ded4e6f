/** The settings that keep personal data out of Fabric. Streams, syncs and mirrors have the same ones. */
import { z } from "zod";
import { checkName } from "../names.js";
import { byColumn, checkedBy } from "./fields.js";

const names = z.array(z.string().min(1)).default([]);

export const columnRulesShape = {
  /** Columns to leave out, by name or by a pattern in which `*` is any text, such as `*email*`. */
  omit: names,
  /** Columns that hold a keyed hash in place of each value, likewise. A value has the same hash in every job. */
  hash: names,
  /** New names by the source's name, such as `{ "E-Mail": "email" }` or `{ "context_traits_*": "trait_*" }`. */
  rename: byColumn(
    z.string(),
    checkedBy((name) => checkName("column", name)),
  ).default({}),
};
export type ColumnRuleSettings = z.output<z.ZodObject<typeof columnRulesShape>>;

export const rowRulesShape = {
  ...columnRulesShape,
  /** The table's column that holds a user's id. `fabdest erase` removes that user's rows, and they stay out. */
  userColumn: z.string().min(1).optional(),
};
export type RowRuleSettings = z.output<z.ZodObject<typeof rowRulesShape>>;
