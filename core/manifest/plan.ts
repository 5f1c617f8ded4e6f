/** A stream's tracking plan: the events that its apps should send, and what becomes of others. */
import { z } from "zod";
import { plannedColumns } from "../plan/columns.js";
import { columnTypeOf } from "../plan/types.js";
import { byColumn, checkedBy } from "./fields.js";

/** `string`, `integer`, `number`, `decimal(p,s)`, `boolean`, `datetime`, `array`, `object` or `any`. */
const typeField = checkedBy(columnTypeOf);

const propertySchema = z.preprocess(
  (given: string | { type: string; required?: boolean }) => (typeof given === "string" ? { type: given } : given),
  z.strictObject({ type: typeField, required: z.boolean().default(false) }),
);

/** By the key as it is sent, with dots for one that is nested: `{ "cart.total": "number" }`. */
const propertiesSchema = byColumn(z.string().min(1), propertySchema);
export type PlannedProperties = z.output<typeof propertiesSchema>;

const unplanned = z.enum(["allow", "omit", "reject"]);

const fieldsSchema = z.strictObject({
  /** The properties of each track, by its name as it is sent. */
  events: byColumn(z.string(), propertiesSchema).default({}),
  /** The traits or properties of the other types. One that is left out is not checked. */
  identify: propertiesSchema.optional(),
  group: propertiesSchema.optional(),
  page: propertiesSchema.optional(),
  screen: propertiesSchema.optional(),
  /** A track of another name is loaded, dropped for good, or kept for a replay. Default `reject`. */
  unplannedEvents: unplanned.default("reject"),
  /** Another property is loaded, or dropped for good, or has its event kept for a replay. Default `allow`. */
  unplannedProperties: unplanned.default("allow"),
  /** An event that lacks a required property, or has one of another type, is loaded or kept for a replay. Default `load`. */
  invalidEvents: z.enum(["load", "reject"]).default("load"),
});
export type Plan = z.output<typeof fieldsSchema>;

export const planSchema = fieldsSchema.superRefine(
  (plan, context) =>
    void plannedColumns(plan, ({ path, message }) => context.addIssue({ code: "custom", path, message })),
  { when: ({ issues }) => issues.length === 0 },
);
export type PlanInput = z.input<typeof planSchema>;
