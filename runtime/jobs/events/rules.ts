/** What keeps personal data out of a stream's loads: its column rules, and the list of erased users. */
import { type ColumnType, TEXT } from "../../../core/column-types.js";
import type { Message } from "../../../core/events/message.js";
import { KEY } from "../../../core/events/paths.js";
import { hasHashes, Privacy } from "../../../core/events/privacy.js";
import { type PlannedColumns, plannedColumns } from "../../../core/plan/columns.js";
import type { Hasher } from "../../../core/privacy/hash.js";
import type { ErasedUsers } from "../../privacy/erased-list.js";
import type { Stream } from "./settings.js";

/** Undefined for a stream without rules. */
export function privacyOf(stream: Stream, openHasher: () => Hasher): Privacy | undefined {
  const privacy = new Privacy(stream, stream.hash.length > 0 ? openHasher() : undefined);
  return privacy.guardsValues || Object.keys(stream.rename).length > 0 ? privacy : undefined;
}

/** The tracking plan's types, by the names that the rules give. A hash is text, whatever was hashed. */
export function plannedUnder(privacy: Privacy | undefined, { plan }: Stream): PlannedColumns | undefined {
  const planned = plan && plannedColumns(plan);
  if (!planned || !privacy) return planned;
  const { rules } = privacy;
  const ruled = ([name, type]: [string, ColumnType]): [string, ColumnType] => [
    rules.newName(name),
    rules.ofColumn(name) === "hash" ? TEXT : type,
  ];
  return new Map([...planned].map(([table, columns]) => [table, new Map([...columns].map(ruled))]));
}

/** An anonymous id counts only without a user id, as someone else may sign in on that device. */
export function isErased(event: Message, erased: ErasedUsers): boolean {
  const idAt = (key: number): string | undefined =>
    event.json.isId(event.get(key)) ? String(event.json.valueAt(event.get(key))) : undefined;
  const isUser = (id: string | undefined): boolean =>
    id !== undefined && (erased.hasUser(id) || (hasHashes(event) && erased.hasHash(id)));
  const user = idAt(KEY.userId);
  if (isUser(user) || isUser(idAt(KEY.previousId))) return true;
  const anonymous = user === undefined ? idAt(KEY.anonymousId) : undefined;
  return anonymous !== undefined && erased.hasAnonymous(anonymous);
}
