/** The rows that events would make in empty tables, without Fabric. */

import { randomUUID } from "node:crypto";
import { type ColumnType, TEXT } from "../../../core/column-types.js";
import { firstType } from "../../../core/events/column.js";
import { ABSENT } from "../../../core/events/json.js";
import { Rejection } from "../../../core/events/message.js";
import { DISCARDS_TABLE } from "../../../core/events/names.js";
import type { Privacy } from "../../../core/events/privacy.js";
import type { Row } from "../../../core/events/row.js";
import { Transform } from "../../../core/events/transform.js";
import { Instant, kindOf, type Value } from "../../../core/events/values.js";
import { type EventStreamInput, eventStreamSchema } from "../../../core/manifest/events.js";
import { parseSettings } from "../../../core/manifest/fields.js";
import { type PlanInput, planSchema } from "../../../core/manifest/plan.js";
import { PlanDraft } from "../../../core/plan/draft.js";
import type { Violation } from "../../../core/plan/violations.js";
import { Hasher, hasherOf } from "../../../core/privacy/hash.js";
import { formatInstant } from "../../../core/values/calendar.js";
import type { Access } from "../../io/origin.js";
import { Snapshot } from "../../io/snapshot.js";
import { type FileOptions, fileRecords, filesAt, streamForFile } from "./file.js";
import { EventReader, type EventUser } from "./input.js";
import { plannedUnder, privacyOf } from "./rules.js";
import type { Stream } from "./settings.js";

export interface PreviewRow {
  line: number;
  table: string;
  /** Instants are ISO 8601 in UTC, and a number that a double would alter is a string. */
  row: Record<string, string | number | boolean>;
  /** For each column: `string`, `int`, `float`, `decimal`, `boolean` or `datetime`. */
  types: Record<string, string>;
}

/** `file` is there where the paths name several. */
export type Previewed = { file?: string } & (
  | PreviewRow
  | { line: number; error: string }
  | { line: number; filtered: true }
  | { line: number; violation: Violation }
);

export interface PreviewOptions extends FileOptions, Access {
  /** A manifest's `events`. Default: one stream with the default settings. */
  streams?: Record<string, EventStreamInput> | undefined;
  /** In place of the stream's own tracking plan. */
  plan?: PlanInput | undefined;
}

/** As in RudderStack, a user's row is shown without these, which it takes from `identifies` on loading. */
const GAINED_BY_USERS = ["anonymous_id", "channel"];

type PreviewColumn = [name: string, value: Value | undefined, isStandard?: boolean];

function previewRow(
  line: number,
  table: string,
  columns: PreviewColumn[],
  planned?: Map<string, ColumnType>,
): PreviewRow {
  const made: PreviewRow = { line, table, row: {}, types: {} };
  for (const [name, value, isStandard = false] of columns) {
    if (value === undefined) continue;
    const type = (!isStandard && planned?.get(name)) || firstType(name, isStandard, value);
    made.types[name] = kindOf(type);
    if (type !== TEXT && value instanceof Instant) made.row[name] = formatInstant(value.micros);
    else made.row[name] = type === TEXT || typeof value === "object" ? String(value) : value;
  }
  return made;
}

function previewRows(line: number, table: string, row: Row, planned?: Map<string, ColumnType>): PreviewRow[] {
  const columns = row.fields
    .slice(0, row.count)
    .map(
      ({ name }, index): PreviewColumn => [
        name,
        row.tokens[index] === ABSENT ? undefined : row.valueAt(index),
        index < row.standardCount,
      ],
    )
    .filter(([name]) => table !== "users" || !GAINED_BY_USERS.includes(name));
  const discards = row.discards.map(({ column, value, reason }) => {
    const where = { table_name: table, row_id: String(row.valueAt(0)), column_name: column };
    return previewRow(
      line,
      DISCARDS_TABLE,
      Object.entries({ ...where, column_value: value, reason, received_at: row.receivedAt }),
    );
  });
  return [previewRow(line, table, columns, planned), ...discards];
}

function streamOf(options: PreviewOptions): Stream {
  const given = Object.entries(options.streams ?? { events: { namespace: "events", sources: {} } });
  const streams = given.map(([name, each]) => [name, parseSettings(eventStreamSchema, each, `the stream ${name}`)]);
  const stream = streamForFile(Object.fromEntries(streams), options);
  return options.plan === undefined ? stream : { ...stream, plan: parseSettings(planSchema, options.plan, "the plan") };
}

/** Yields after each few events, with their file where the paths name several. */
async function* readEvents(
  paths: string | string[],
  stream: Stream,
  options: PreviewOptions,
  use: EventUser,
  privacy?: Privacy,
): AsyncGenerator<{ file?: string }> {
  const files = await filesAt(paths, options.store, options);
  const reader = new EventReader(use, privacy);
  for (const location of files) {
    const snapshot = await Snapshot.open(location, options);
    try {
      for await (const records of fileRecords(snapshot.readLast(options), stream, options)) {
        for (const record of records) reader.read(record);
        yield files.length > 1 ? { file: snapshot.label } : {};
      }
    } finally {
      await snapshot.close();
    }
  }
}

/** Each event stands alone: a value that would conflict with an earlier one's type is shown all the same. */
export async function* previewEvents(
  paths: string | string[],
  options: PreviewOptions = {},
): AsyncGenerator<Previewed> {
  const stream = streamOf(options);
  const { context } = options;
  // Without a destination, any key shows what hashes look like.
  const privacy = privacyOf(stream, () =>
    context ? hasherOf(context.manifest, process.env) : new Hasher(randomUUID()),
  );
  const planned = plannedUnder(privacy, stream);
  let line = 0;
  let rows: PreviewRow[] = [];
  const made: Previewed[] = [];
  const transform = new Transform(
    stream,
    (table, _, row) => {
      const added = previewRows(line, table, row, planned?.get(table));
      // An event's own table is filled before `tracks`, but reads better after it.
      rows = table === "tracks" ? [...added, ...rows] : [...rows, ...added];
    },
    (violation) => made.push({ line, violation }),
    privacy,
  );
  const use: EventUser = (event, place) => {
    [line, rows] = [place.record.line ?? 0, []];
    const outcome = transform.apply(event, place);
    if (outcome instanceof Rejection) made.push({ line, error: outcome.reason });
    else if (outcome === "filtered") made.push({ line, filtered: true });
    else made.push(...rows);
  };
  for await (const where of readEvents(paths, stream, options, use, privacy)) {
    for (const each of made.splice(0)) yield { ...where, ...each };
  }
}

/** A first tracking plan, which every event of these files keeps to. */
export async function draftPlan(paths: string | string[], options: PreviewOptions = {}): Promise<PlanInput> {
  const draft = new PlanDraft();
  const use: EventUser = (event) => void (event instanceof Rejection || draft.add(event));
  for await (const _ of readEvents(paths, streamOf(options), options, use));
  return draft.plan;
}
