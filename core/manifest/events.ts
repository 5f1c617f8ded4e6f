/** An event stream: the apps that send events, and how their events become tables. The defaults are RudderStack's. */
import { z } from "zod";
import { eventRuleProblem } from "../events/column-rules.js";
import { schemaName } from "../events/names.js";
import { scheduleField, secretField } from "./fields.js";
import { kafkaQueueSchema } from "./kafka.js";
import { planSchema } from "./plan.js";
import { columnRulesShape } from "./privacy.js";

const sourceSchema = z.strictObject({
  /** What the app's SDK is given. Keep RudderStack's, and only the SDK's URL has to change. */
  writeKey: secretField,
  /** Fills `context_source_id`. Default: the source's name. */
  id: z.string().min(1).optional(),
  /** Fills `context_source_type`, such as `Javascript`, `iOS` or `Node`. Default `HTTP`. */
  type: z.string().min(1).default("HTTP"),
  /** Requests of a disabled source are answered with 404. Default true. */
  enabled: z.boolean().default(true),
  /** Lets it send `extract` events, which replace stored records. Not for a key that an app carries. Default false. */
  extract: z.boolean().default(false),
  /** A browser's events from crawlers are loaded, get `context_is_bot`, or are filtered. Default `keep`. */
  bots: z.enum(["keep", "flag", "drop"]).default("keep"),
});

const consentSchema = z
  .strictObject({
    /** Applies to events whose `context.consentManagement.provider` is this, in any case, and to those that name none. */
    provider: z.enum(["oneTrust", "ketch", "iubenda", "custom"]),
    /** The consent ids that this destination needs. */
    ids: z.array(z.string()).overwrite((ids) => ids.filter((id) => id !== "")),
    /**
     * `and` filters an event that denies any of the ids, `or` one that denies all. Only for `custom`, where the
     * default is `and`; the other providers send their strategy with each event.
     */
    strategy: z.enum(["and", "or"]).optional(),
    /** The names of the sources to which this applies. Default: all. */
    sources: z.array(z.string()).optional(),
  })
  .refine(({ provider, strategy }) => provider === "custom" || strategy === undefined, {
    path: ["strategy"],
    message: "Only the custom provider takes a strategy; the others send theirs with each event",
  });
export type ConsentRule = z.output<typeof consentSchema>;

const RESERVED_SCHEMAS = ["fabdest", "sys", "information_schema", "queryinsights", "stringempty"];

export const eventStreamSchema = z
  .strictObject({
    /** A key of the manifest's `warehouses`. Needed only where there are several. */
    warehouse: z.string().optional(),
    /** The SQL schema. A name that is not in lower snake case is converted: `My Web App` gives `my_web_app`. */
    namespace: z
      .string()
      .min(1)
      .overwrite(schemaName)
      .refine((name) => !RESERVED_SCHEMAS.includes(name), "This cannot name a schema of events; choose another"),
    /** The apps that send events, by name. */
    sources: z.record(z.string(), sourceSchema),
    /** Fills `context_destination_id`. Default: the stream's name. */
    destinationId: z.string().min(1).optional(),
    /** `append` leaves out a `messageId` that the table received in the last 7 days, `merge` any that it has. Default `append`. */
    mode: z.enum(["append", "merge"]).default("append"),
    /** Leaves out the `users` table. Default true. */
    skipUsersTable: z.boolean().default(true),
    /** Leaves out the `tracks` table. Default false. */
    skipTracksTable: z.boolean().default(false),
    /** With false, the Parquet files stay in the staging lakehouse under `Files/fabdest/kept`. Default true. */
    deleteStagedFiles: z.boolean().default(true),
    /** Values to keep whole as JSON text, such as `track.properties.cart` or `identify.traits.prefs`. Default none. */
    jsonPaths: z.array(z.string().min(1)).default([]),
    ...columnRulesShape,
    /** Cuts each value that is an IP address to its network: /24, or /48 for version 6. Default false. */
    maskIp: z.boolean().default(false),
    /** The consent that events need to be loaded. Default none. */
    consent: z.array(consentSchema).default([]),
    /** The events that its apps should send, with their properties' types. Default none. */
    plan: planSchema.optional(),
    /** When waiting events are loaded. Default every 180 minutes. */
    schedule: scheduleField.prefault({}),
    /** With this many event tables, events of new names are rejected, for a later replay. Default 1000. */
    maxTables: z.int().min(1).max(10_000).default(1000),
    /** With this many columns in a table, values of new keys go to `rudder_discards`. Default and most 1000. */
    maxColumns: z.int().min(50).max(1000).default(1000),
    /** Deletes events, discards and rejected events that were received longer ago than this. Default: none is deleted. */
    retentionDays: z.int().min(1).max(36_500).optional(),
    /** With this much waiting on disk, the collector answers 429. Default 10240. */
    spoolMegabytes: z.number().positive().default(10_240),
    /** Queues requests in a Kafka topic, in place of the disk spool, so that several machines can share the work. */
    kafka: kafkaQueueSchema.optional(),
  })
  .superRefine(({ sources, consent, kafka, ...rules }, context) => {
    const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
    const ruleProblem = eventRuleProblem(rules);
    if (ruleProblem) refuse([], ruleProblem);
    const keys = new Set<string>();
    for (const [name, { writeKey }] of Object.entries(sources)) {
      if (keys.has(JSON.stringify(writeKey))) refuse(["sources", name, "writeKey"], "Another source has this key");
      keys.add(JSON.stringify(writeKey));
    }
    if (kafka?.source !== undefined && !Object.hasOwn(sources, kafka.source)) {
      refuse(["kafka", "source"], `There is no source named ${kafka.source}`);
    }
    for (const [index, rule] of consent.entries()) {
      const unknown = rule.sources?.find((name) => !Object.hasOwn(sources, name));
      if (unknown !== undefined) refuse(["consent", index, "sources"], `There is no source named ${unknown}`);
    }
  });
export type EventStreamSettings = z.output<typeof eventStreamSchema>;
export type EventStreamInput = z.input<typeof eventStreamSchema>;
