import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Slabs } from "../../fabric/slabs.js";
import { useLocal } from "../support/local.js";

const local = useLocal();

test.each([{ kind: "status", status: 503 }, { kind: "drop" }, { kind: "loseReply" }])(
  "a file of several blocks arrives whole when two meet $kind",
  async (effect) => {
    const files = await local.runtime.fabric.oneLake(local.runtime.manifest.warehouses.local.staging);
    const pieces = Array.from({ length: 270 }, () => randomBytes(100_000));
    await local.control.clearRequests();
    for (const match of ["^PATCH .*position=0", "^PATCH .*position=[1-9]"]) {
      await local.control.inject({ service: "onelake", match, effect });
    }
    expect(await files.upload(`Files/${effect.kind}`, pieces)).toBe(27_000_000);
    expect((await local.control.requests()).filter(({ fault }) => fault)).toHaveLength(2);
    expect((await files.read(`Files/${effect.kind}`)).content.equals(Buffer.concat(pieces))).toBe(true);
  },
);

test("uploads that follow or overlap each other keep their own bytes", async () => {
  const files = await local.runtime.fabric.oneLake(local.runtime.manifest.warehouses.local.staging);
  const contents = [9e6, 10, 300_000, 9e6, 0].map((bytes) => randomBytes(bytes));
  const upload = (at) =>
    files.upload(`Files/own-${at}`, [contents[at].subarray(0, 8.5e6), contents[at].subarray(8.5e6)]);
  await upload(0);
  await upload(1);
  await Promise.all([2, 3, 4].map(upload));
  for (const [at, content] of contents.entries()) {
    expect((await files.read(`Files/own-${at}`)).content.equals(content)).toBe(true);
  }
});

test("slabs give back what they were given, wherever it is cut, each time that they are filled", () => {
  const source = randomBytes(700_000);
  const part = fc
    .tuple(fc.nat(1000), fc.oneof(fc.constantFrom(0, 1, 16_384, 65_536, 262_144), fc.nat(600_000)))
    .map(([start, bytes]) => source.subarray(start, start + bytes));
  const filling = fc.array(fc.array(part, { maxLength: 3 }), { maxLength: 5 });
  const same = (a, b) => Buffer.concat(a).equals(Buffer.concat(b));
  fc.assert(
    fc.property(fc.array(filling, { maxLength: 3 }), (fillings) => {
      const slabs = new Slabs();
      for (const pages of fillings) {
        const kept = pages.map((parts) => slabs.keep(parts));
        expect(kept.map((pieces, at) => same(pieces, pages[at]))).not.toContain(false);
        expect(same(slabs.piecesFrom(), pages.flat())).toBe(true);
        slabs.empty();
      }
    }),
  );
});
