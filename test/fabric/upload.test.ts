import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { useLocal } from "../support/local.js";

const local = useLocal();

test.each([{ kind: "status", status: 503 }, { kind: "drop" }, { kind: "loseReply" }])(
  "a file of several blocks arrives whole when each meets $kind",
  async (effect) => {
    const files = await local.runtime.fabric.oneLake(local.runtime.manifest.warehouses.local.staging);
    const pieces = Array.from({ length: 100 }, () => randomBytes(100_000));
    await local.control.clearRequests();
    for (const match of ["^PATCH .*position=0", "^PATCH .*position=[1-9]"]) {
      await local.control.inject({ service: "onelake", match, effect });
    }
    expect(await files.upload(`Files/${effect.kind}`, pieces)).toBe(10_000_000);
    expect((await local.control.requests()).filter(({ fault }) => fault)).toHaveLength(2);
    expect((await files.read(`Files/${effect.kind}`)).content.equals(Buffer.concat(pieces))).toBe(true);
  },
);
