/** A first plan, which every event of a sample keeps to. */
import { displayCount } from "../display.js";
import { FabdestError } from "../errors.js";
import type { Message } from "../events/message.js";
import { KEY } from "../events/paths.js";
import type { Plan, PlanInput } from "../manifest/plan.js";
import { forEachProperty, isSection } from "./check.js";
import { parentsOf, plannedColumns } from "./columns.js";
import { PROPERTY_TYPES, propertyType } from "./types.js";

/** Of events and properties together. A table has room for 1,000 columns, and a stream for 1,000 tables. */
const MAX_NAMES = 100_000;
/** An object that is nested deeper is planned whole. */
const MAX_DEPTH = 8;

interface Seen {
  events: number;
  /** `types` are those that take every value so far. `lastEvent` keeps a repeated key from counting twice. */
  properties: Map<string, { types: string[]; events: number; lastEvent: number }>;
}

type Properties = NonNullable<Plan["identify"]>;

function propertiesOf({ events, properties }: Seen): Properties {
  const parents = new Set([...properties.keys()].flatMap(parentsOf));
  const outermost = [...properties].filter(([name]) => !parentsOf(name).some((parent) => properties.has(parent)));
  return Object.fromEntries(
    outermost.map(([name, { types, events: count }]) => {
      // It was an object in some events, and a value in others.
      const type = parents.has(name) ? "any" : (types[0] ?? "any");
      return [name, { type, required: count === events }];
    }),
  );
}

export class PlanDraft {
  private readonly tracks = new Map<string, Seen>();
  private readonly others = new Map<string, Seen>();
  private names = 0;

  add(event: Message): void {
    const { json } = event;
    const type = json.isObject(event.token) ? event.type : "merge";
    if (!isSection(type)) return;
    const token = event.get(KEY.event);
    const [all, name] =
      type === "track" ? [this.tracks, json.isBlank(token) ? "" : json.textAt(token)] : [this.others, type];
    if (name === "__proto__") return;
    const seen = all.get(name) ?? this.counted<Seen>({ events: 0, properties: new Map() });
    all.set(name, seen);
    seen.events++;
    forEachProperty(event, type, (property, value) => {
      if (json.isObject(value) && parentsOf(property).length < MAX_DEPTH) return true;
      if (property === "" || property === "__proto__") return false;
      const known =
        seen.properties.get(property) ?? this.counted({ types: [...PROPERTY_TYPES.keys()], events: 0, lastEvent: 0 });
      seen.properties.set(property, known);
      known.types = known.types.filter((each) => propertyType(each).takes(json, value));
      if (known.lastEvent !== seen.events) known.events++;
      known.lastEvent = seen.events;
      return false;
    });
  }

  /** A property that every event of its name had is required. */
  get plan(): PlanInput {
    const draft = (all: Map<string, Seen>): Record<string, Properties> =>
      Object.fromEntries(
        [...all].sort(([a], [b]) => a.localeCompare(b)).map(([name, seen]) => [name, propertiesOf(seen)]),
      );
    const plan = { events: draft(this.tracks), ...draft(this.others) } as Plan;
    // Keys that share a column, such as orderId and order_id, can have different values only as text.
    for (let hasConflict = true; hasConflict; ) {
      hasConflict = false;
      plannedColumns(plan, ({ properties }) => {
        for (const property of properties) property.type = "any";
        hasConflict ||= properties.length > 0;
      });
    }
    return plan;
  }

  private counted<T>(made: T): T {
    if (++this.names <= MAX_NAMES) return made;
    const problem = `The sample has more than ${displayCount(MAX_NAMES)} names of events and properties.`;
    throw new FabdestError("LIMIT_EXCEEDED", problem, "Take a smaller sample, without events whose keys are ids.");
  }
}
