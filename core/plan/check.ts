/** Holds each event against a tracking plan, before it is made into rows. */
import { excerpt } from "../errors.js";
import type { EventJson } from "../events/json.js";
import { type EventType, type Message, Rejection } from "../events/message.js";
import { KEY } from "../events/paths.js";
import type { Plan, PlannedProperties } from "../manifest/plan.js";
import { OTHER_SECTIONS, parentsOf, SECTIONS, type Section } from "./columns.js";
import { type PropertyType, propertyType } from "./types.js";
import type { Violation } from "./violations.js";

/** By token: the values that the plan leaves out, and the objects that it keeps whole. */
export type Treatments = ReadonlyMap<number, "omit" | "whole">;

interface PlannedKeys {
  types: Map<string, PropertyType & { name: string }>;
  /** The objects that hold planned keys. */
  parents: Set<string>;
  required: string[];
}

function shapeOf(properties: PlannedProperties): PlannedKeys {
  const entries = Object.entries(properties);
  return {
    types: new Map(entries.map(([property, { type }]) => [property, { ...propertyType(type), name: type }])),
    parents: new Set(entries.flatMap(([property]) => parentsOf(property))),
    required: entries.flatMap(([property, { required }]) => (required ? [property] : [])),
  };
}

/** Visits the values that would make columns. `visit` gives whether to look inside an object. */
export function forEachProperty(
  event: Message,
  section: Section,
  visit: (property: string, token: number) => boolean,
): void {
  const { json } = event;
  const walk = (object: number, prefix: string): void => {
    for (const member of json.isObject(object) ? json.inside(object) : []) {
      const property = prefix + json.nameAt(member);
      if (!isEmpty(json, member) && visit(property, member)) walk(member, `${property}.`);
    }
  };
  for (const [part, ...keys] of SECTIONS[section].parts) walk(json.follow(event.get(KEY[part]), keys), "");
}

function isEmpty(json: EventJson, token: number): boolean {
  return json.isBlank(token) || (json.isObject(token) && json.inside(token).every((member) => isEmpty(json, member)));
}

export const isSection = (type: EventType | Rejection): type is Section => Object.hasOwn(SECTIONS, type as string);

export class PlanCheck {
  private readonly tracks: Map<string, PlannedKeys>;
  private readonly others = new Map<Section, PlannedKeys>();

  constructor(
    private readonly plan: Plan,
    private readonly onViolation: (violation: Violation) => void,
  ) {
    this.tracks = new Map(Object.entries(plan.events).map(([name, properties]) => [name, shapeOf(properties)]));
    for (const section of OTHER_SECTIONS) {
      const properties = plan[section];
      if (properties) this.others.set(section, shapeOf(properties));
    }
  }

  /** `name` is a track's. No message quotes a value, which may be under a column rule. */
  check(event: Message, type: EventType, name: string): Treatments | "filtered" | Rejection | undefined {
    if (!isSection(type)) return undefined;
    const shape = type === "track" ? this.tracks.get(name) : this.others.get(type);
    if (shape) return this.checkProperties(event, type, type === "track" ? name : type, shape);
    if (type !== "track") return undefined;
    const { unplannedEvents } = this.plan;
    this.onViolation({ event: name, property: "", fault: "unplanned event", isAllowed: unplannedEvents === "allow" });
    if (unplannedEvents === "reject") return new Rejection(`The plan has no event ${excerpt(name)}.`);
    return unplannedEvents === "omit" ? "filtered" : undefined;
  }

  private checkProperties(event: Message, section: Section, label: string, shape: PlannedKeys): Treatments | Rejection {
    const { json } = event;
    const { unplannedProperties, invalidEvents } = this.plan;
    const treatments = new Map<number, "omit" | "whole">();
    const seen = new Set<string>();
    let rejection: Rejection | undefined;
    const violate = (property: string, fault: Violation["fault"], why: string): void => {
      const handling = fault === "unplanned property" ? unplannedProperties : invalidEvents;
      if (!seen.has(property)) this.onViolation({ event: label, property, fault, isAllowed: handling === "allow" });
      if (handling === "reject") rejection ??= new Rejection(`The property ${excerpt(property)} ${why}.`);
    };
    forEachProperty(event, section, (property, token) => {
      const type = shape.types.get(property);
      if (!type && json.isObject(token) && shape.parents.has(property)) return true;
      if (!type) {
        violate(property, "unplanned property", "is not in the plan");
        if (unplannedProperties === "omit") treatments.set(token, "omit");
      } else {
        if (!type.takes(json, token)) violate(property, "wrong type", `is not of the planned type, ${type.name}`);
        if (json.isObject(token)) treatments.set(token, "whole");
      }
      seen.add(property);
      return false;
    });
    for (const property of shape.required) if (!seen.has(property)) violate(property, "missing", "is required");
    return rejection ?? treatments;
  }
}
