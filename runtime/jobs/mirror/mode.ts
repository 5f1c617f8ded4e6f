/**
 * What a change set does to its table.
 * - `add`: its rows follow the table's.
 * - `fill`: they are the first of a table that was emptied.
 * - `rebuild`: the table is dropped for them, as the user or the source asks.
 * - `replace`: the table is dropped for them, as it is for every full extract.
 * - `restate`: in place of a drop, a history records that the earlier rows have gone.
 */
export type Mode = "add" | "fill" | "rebuild" | "replace" | "restate";

export const drops = (mode: Mode): boolean => mode === "rebuild" || mode === "replace";
