/** Pieces that the settings of several jobs share. */
import { Cron } from "croner";
import { z } from "zod";
import { parseColumnType } from "../column-types.js";
import { FabdestError } from "../errors.js";
import { parseTableName } from "../names.js";

/** A string that `parse` accepts. Its error becomes the message. */
export function checkedBy(parse: (text: string) => unknown): z.ZodString {
  return z.string().superRefine((text, context) => {
    try {
      parse(text);
    } catch (error) {
      if (!(error instanceof FabdestError)) throw error;
      context.addIssue({ code: "custom", message: error.message });
    }
  });
}

export const columnTypeField = checkedBy(parseColumnType);
export const tableNameField = checkedBy(parseTableName);

/** Settings by a column's name. Zod would drop the one for `__proto__` without a word. */
export function byColumn<Value extends z.ZodType>(
  name: z.ZodString,
  value: Value,
): z.ZodType<Record<string, z.output<Value>>, Record<string, z.input<Value>>> {
  return z.preprocess(
    (given: Record<string, z.input<Value>>, context) => {
      if (Object.hasOwn(given ?? {}, "__proto__"))
        context.addIssue("A column named __proto__ cannot have this setting");
      return given;
    },
    z.record(name, value),
  );
}

/** A value, best given as a Pulumi secret, or the name of an environment variable of the runtime. */
export const secretField = z.union([z.string().min(1), z.strictObject({ env: z.string().min(1) })]);
export type SecretSetting = z.output<typeof secretField>;

export function readSecret(secret: SecretSetting, env: Record<string, string | undefined>): string {
  if (typeof secret === "string") return secret;
  const value = env[secret.env];
  if (value) return value;
  const problem = `The environment variable ${secret.env} is not set.`;
  throw new FabdestError("SETTINGS_INVALID", problem, "Set it where the runtime runs.");
}

const timeOfDay = z.string().regex(/^([01]\d|2[0-3]):[0-5]\d$/, "Write a UTC time as HH:MM, such as 02:30");

export const DEFAULT_EVERY_MINUTES = 180;

const cronField = z.string().refine((text) => {
  try {
    return text.trim().split(/\s+/).length === 5 && new Cron(text).nextRun() !== null;
  } catch {
    return false;
  }
}, "Write minute, hour, day, month and weekday for a time that will come, such as 30 6 * * MON-FRI");

const timeZoneField = z.string().refine((timeZone) => {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}, "Write a time zone's IANA name, such as Europe/Berlin");

export const scheduleField = z
  .strictObject({
    /** Minutes between runs. Default 180. */
    everyMinutes: z.int().min(1).optional(),
    /** UTC `HH:MM`. Runs start at this time plus or minus whole multiples of `everyMinutes`. */
    startAt: timeOfDay.optional(),
    /** In place of those two: five fields, such as `30 6 * * MON-FRI`. */
    cron: cronField.optional(),
    /** Of `cron`, such as `Europe/Berlin`. Default UTC. */
    timeZone: timeZoneField.optional(),
    /** UTC. No run starts strictly between these minutes; `from` after `to` spans midnight. */
    exclude: z.strictObject({ from: timeOfDay, to: timeOfDay }).optional(),
  })
  .refine(({ cron, everyMinutes, startAt }) => cron === undefined || (everyMinutes ?? startAt) === undefined, {
    path: ["cron"],
    message: "Give either cron, or everyMinutes and startAt",
  })
  .refine(({ cron, timeZone }) => timeZone === undefined || cron !== undefined, {
    path: ["timeZone"],
    message: "Only a cron has a time zone; startAt and exclude are UTC",
  })
  .overwrite((schedule) =>
    schedule.cron === undefined
      ? { ...schedule, everyMinutes: schedule.everyMinutes ?? DEFAULT_EVERY_MINUTES }
      : schedule,
  );
export type Schedule = z.output<typeof scheduleField>;

/** Parses settings, and names every property that is wrong. */
export function parseSettings<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: string,
): z.output<Schema> {
  // Settings are read once, so compiling a parser for them would cost more than it saves.
  const result = schema.safeParse(value, { jitless: true });
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || what}: ${message}`);
  throw new FabdestError("SETTINGS_INVALID", `${problems.join("; ").replace(/\.?$/, ".")}`, `Correct ${what}.`);
}
