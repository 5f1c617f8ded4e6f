/** Invented readings of devices: ids, instants, floats, flags and free text, about 330 bytes a row as CSV. */
import { Dice } from "./events/dice.js";
import { PLAIN_WORDS, type Values } from "./make-rows.js";

export const READING_TYPES: Record<string, string> = {
  id: "bigint",
  device: "uniqueidentifier",
  taken_at: "datetime2(6)",
  received_at: "datetime2(6)",
  latitude: "float",
  longitude: "float",
  level: "float",
  price: "decimal(38,18)",
  sequence: "int",
  is_valid: "bit",
  url: "varchar(max)",
  remark: "varchar(max)",
};

export function* makeReadings(count: number): Generator<Values> {
  const dice = new Dice("readings");
  const hex = (): string => (dice.next32() >>> 0).toString(16).padStart(8, "0");
  const instant = (): string => new Date(1.7e12 + dice.next32() * 8).toISOString();
  const words = (length: number): string => Array.from({ length }, () => dice.pick(PLAIN_WORDS)).join(" ");
  for (let index = 0; index < count; index++) {
    yield [
      `1740${String(index * 4099).padStart(15, "0")}`,
      `${hex()}${hex()}${hex()}${hex()}`.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
      instant(),
      instant().replace("T", " ").replace("Z", "123+02:00"),
      (dice.int(-90e6, 90e6) / 1e6).toFixed(6),
      (dice.int(-180e6, 180e6) / 1e6).toFixed(6),
      String(dice.next32() / 2 ** 32 / 3),
      (dice.int(0, 1e7) / 100).toFixed(2),
      String(dice.int(0, 1e6)),
      dice.pick(["true", "true", "false"]),
      `https://example.test/devices/${hex()}?page=${dice.int(1, 99)}`,
      dice.maybe(0.6, `${words(dice.int(1, 12))}, "${words(1)}" ${words(dice.int(1, 12))}`) ?? null,
    ];
  }
}
