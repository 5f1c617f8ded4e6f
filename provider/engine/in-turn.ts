import pLimit from "p-limit";

/** For work that reads a state and writes it back, as a rebuild does a table's rules, while resources run side by side. */
export const inTurn = pLimit(1);
