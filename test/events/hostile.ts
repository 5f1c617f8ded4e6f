/** Seeded events that drift, as apps' do over time, and events that are made to hurt. */
import { Dice } from "../../bench/events/dice.js";
import { raw } from "./support.js";

const KEYS = [
  ...["total", "order_id", "orderId", "id", "seen", "flag", "items", "zip_code", "zipCode", "size", "user_id"],
  ...["timestamp", "uuid_ts", "event_text", "prénom", "姓名", "", "%", "__proto__", "a.b", "x]'--", "Order"],
];
const NAMES = ["Paid", "paid", "Cart Viewed", "Users", "購入完了", "x]'--", "", "Rudder Discards", "Step 1", "Step 2"];
const SCALARS = [
  ...[0, -7, 20, 19.99, 1e-7, 1234567.5, true, false, null, "", " ", "n/a", "A-1002", "19.99", "20", "007", "true"],
  ...["2026-02-14", "2026-02-14T09:30:15.123456+01:00", "2026-02-14T09:30:15.123456789Z", "2026-02-30", "4410-11-07"],
  ...['é"\\\n\u0000😀', "a\ud800", "'; DROP TABLE tracks --"],
  ...["20.0", "1e3", "1e20", "1E400", "-0", "9007199254740993", "25000000000000000001", "12345678901234567.89"].map(
    raw,
  ),
];

const NUMBERS = [
  ...[1, 2, 30, 400, -5, 19.99, 0.1 + 0.2, 1e-30, "12", "19.90", "n/a"],
  ...["1e20", "9007199254740993", "25000000000000000001", "12345678901234567.89"].map(raw),
];

/** Few of them meet in one column, so that each way of widening comes up. */
const amounts = (dice: Dice) => ({ [`amount${dice.int(1, 25)}`]: dice.pick(NUMBERS) });

function value(dice: Dice, depth: number) {
  if (depth < 3 && dice.chance(0.1)) return fields(dice, depth + 1);
  if (depth < 3 && dice.chance(0.1)) return Array.from({ length: dice.int(0, 3) }, () => value(dice, depth + 1));
  return dice.pick(SCALARS);
}

function fields(dice: Dice, depth = 0) {
  return Object.fromEntries(Array.from({ length: dice.int(0, 5) }, () => [dice.pick(KEYS), value(dice, depth)]));
}

/** Each has its own `messageId`. Some can make no rows. */
export function driftingEvents(seed: string, count: number) {
  const dice = new Dice(seed);
  const time = () => new Date(Date.UTC(2026, 0, 1) + dice.int(0, 5000) * 60_000).toISOString();
  return Array.from({ length: count }, (_, index) => {
    const type = dice.pick([
      "track",
      "track",
      "track",
      "Track",
      "identify",
      "identify",
      "page",
      "screen",
      "group",
      "alias",
      "oops",
    ]);
    const entries = Object.entries({
      type,
      messageId: `${seed}-${index}`,
      event: dice.pick(NAMES),
      name: dice.maybe(0.5, dice.pick(SCALARS)),
      userId: dice.maybe(0.8, index < count / 4 ? dice.int(1, 9) : dice.pick(["ada", "ada ", "Ada", 3, "3", 1.5])),
      anonymousId: dice.maybe(0.9, dice.token("a")),
      groupId: dice.pick(SCALARS),
      receivedAt: time(),
      timestamp: dice.maybe(0.5, dice.chance(0.9) ? time() : dice.pick(SCALARS)),
      originalTimestamp: dice.maybe(0.5, time()),
      sentAt: dice.maybe(0.5, time()),
      integrations: dice.maybe(0.1, dice.pick([null, [], { All: true }, "x"])),
      context: dice.chance(0.98)
        ? { ip: dice.maybe(0.3, "203.0.113.9"), app: fields(dice, 2), ...amounts(dice) }
        : "text",
      properties: dice.chance(0.95) ? { ...fields(dice), ...amounts(dice) } : value(dice, 1),
      traits: dice.maybe(0.5, fields(dice)),
    });
    const start = dice.chance(0.2) ? dice.int(0, entries.length) : 0;
    return Object.fromEntries([...entries.slice(start), ...entries.slice(0, start)]);
  });
}

const keys = (count: number, name: (index: number) => string, member: unknown = 1) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [name(index), member]));
const nested = (levels: number, key: string, inner: unknown) =>
  Array.from({ length: levels }).reduce((object) => ({ [key]: object }), inner);
const spellings = (index: number) => `a${index.toString(2).replaceAll("0", "-").replaceAll("1", "+")}`;

/** Each gives the fields that make an event of under 4,000 KiB costly. */
const ATTACKS: ((dice: Dice) => object)[] = [
  (dice) => ({ properties: { ["a".repeat(1e6)]: keys(dice.int(1000, 8000), (n) => `k${n}`) } }),
  (dice) => ({
    context: nested(
      60,
      "-".repeat(20_000),
      keys(dice.int(100, 1000), (n) => `k${n}`),
    ),
  }),
  (dice) => ({ context: { a: raw(`[${Array(dice.int(700_000, 810_000)).fill("1e20")}]`) } }),
  (dice) => ({ type: "nope", a: raw(`[${Array(dice.int(700_000, 810_000)).fill("1e20")}]`) }),
  (dice) => ({ properties: { a: raw(`[${Array(dice.int(200_000, 400_000)).fill("{}")}]`) } }),
  (dice) => ({ channel: "sources", properties: keys(dice.int(100_000, 200_000), (n) => `k${n}`) }),
  (dice) => ({ properties: keys(dice.int(100_000, 200_000), (n) => `k${n}`, {}) }),
  (dice) => ({ messageId: dice.token("x".repeat(7900)), properties: keys(dice.int(5000, 15_000), spellings, "v") }),
  (dice) => ({
    messageId: dice.token("x".repeat(7900)),
    properties: Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [spellings(n), n])),
  }),
  (dice) => ({ event: dice.token("Long Name ").repeat(100_000) }),
  (dice) => ({ properties: { long: raw("9".repeat(dice.int(1e5, 1e6))), small: raw(`0.${"0".repeat(1e5)}1`) } }),
  (dice) => ({ properties: nested(dice.int(70, 490), "d", { text: '\u0001"\ud800'.repeat(100_000) }) }),
  (dice) => ({ timestamp: `2026-01-01T00:00:00.${"1".repeat(dice.int(1e5, 1e6))}Z`, sentAt: " ".repeat(1e6) }),
];

export function hostileEvents(seed: string) {
  const dice = new Dice(seed);
  return ATTACKS.map((attack, index) => ({
    type: "track",
    event: "Paid",
    messageId: `${seed}-hostile-${index}`,
    userId: "u",
    ...attack(dice),
  }));
}
