import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { useLocal } from "../support/local.js";

const local = useLocal();

/** A small file that unpacks to one record of 1 GB, eight times the heap that the command is given. */
const endless = (start, filler) => {
  const block = gzipSync(Buffer.alloc(2 ** 24, filler));
  return Buffer.concat([gzipSync(start), ...Array(64).fill(block)]);
};
const wide = (count) => `id,${Array.from({ length: count }, (_, index) => `c${index}`)}\n1${",x".repeat(count)}\n`;
const deep = `{"id":1,"type":"track","userId":"u","event":"e","a":${"[".repeat(1e6)}${"]".repeat(1e6)}}\n`;
const commands = {
  sync: ["--table", "limits", "--key", "id", "--mode", "upsert"],
  mirror: ["--table", "limits", "--key", "id"],
  load: [],
};

it.each([
  ["sync", "line.csv.gz", () => endless("id,v\n1,", "x"), /line 2: .* over 32,000,000 bytes/],
  ["mirror", "quote.csv.gz", () => endless('id,v\n1,"', "x\n"), /line 2: .* over 32,000,000 bytes/],
  ["sync", "line.jsonl.gz", () => endless('{"id":1,"v":"', "x"), /line 1: .* over 32,000,000 bytes/],
  ["load", "line.json.gz", () => endless('[{"type":"', "x"), /line 1: .* over 32,000,000 bytes/],
  ["sync", "value.csv", () => `id,v\n1,${"x".repeat(16_000_001)}\n`, /line 2, column "v".* 16000000/],
  ["sync", "deep.jsonl", () => deep, /line 1.* 500 levels/],
  ["load", "deep.jsonl", () => deep, /line 1.* 500 levels/],
  ["sync", "wide.csv", () => wide(100_000), /1,?024/],
  ["mirror", "wide.csv", () => wide(100_000), /1,?024/],
])("%s refuses %s within a heap of 128 MB", async (command, name, content, message) => {
  const env = { NODE_OPTIONS: "--max-old-space-size=128" };
  const { status, stderr } = await local.fabdest([command, local.file(name, content()), ...commands[command]], { env });
  expect(stderr).toMatch(message);
  expect(status).toBe(1);
});
