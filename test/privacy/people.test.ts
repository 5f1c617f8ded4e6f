import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { ColumnRules } from "../../core/privacy/column-rules.js";
import { Hasher, isHash } from "../../core/privacy/hash.js";
import { findPeople } from "../../core/privacy/people.js";

const hasher = new Hasher("a key that is long enough");
const device = (user, other) => ({ kind: "device", user, other });
const alias = (user, other) => ({ kind: "alias", user, other });
const plain = (ids) => ids.filter((id) => !isHash(id)).sort();
const found = (users, links) => {
  const { userIds, anonymousIds } = findPeople(users, links, hasher);
  return { users: plain(userIds), anonymous: plain(anonymousIds) };
};

describe("a user's ids", () => {
  it.each([
    ["their own device", [device("ann", "phone")], ["ann"], ["phone"]],
    ["no device that is shared", [device("ann", "pc"), device("bob", "pc")], ["ann"], []],
    [
      "a chain of aliases",
      [alias("ann", "a1"), alias("a1", "a0"), device("a0", "old")],
      ["a0", "a1", "ann"],
      ["a0", "a1", "old"],
    ],
    [
      "a device that only their aliases share",
      [alias("ann", "a1"), device("a1", "pc"), device("ann", "pc")],
      ["a1", "ann"],
      ["a1", "pc"],
    ],
    ["nothing behind a shared alias", [alias("ann", "x"), alias("bob", "x"), device("x", "pc")], ["ann"], []],
    ["no alias that is another's device", [alias("ann", "pc"), device("bob", "pc")], ["ann"], []],
    ["no later id", [alias("bob", "ann"), device("bob", "pc")], ["ann"], []],
    ["a circle once", [alias("ann", "a1"), alias("a1", "ann")], ["a1", "ann"], ["a1"]],
  ])("take in %s", (_, links, users, anonymous) => expect(found(["ann"], links)).toEqual({ users, anonymous }));

  const id = fc.constantFrom("a", "b", "c", "d", "e", "f");
  const links = fc.array(fc.record({ kind: fc.constantFrom("alias", "device"), user: id, other: id }), {
    maxLength: 8,
  });

  it("never include one that someone else has used", () =>
    fc.assert(
      fc.property(links, (all) => {
        const { users, anonymous } = found(["a"], all);
        for (const { user, other } of all) if (anonymous.includes(other)) expect(users).toContain(user);
      }),
    ));

  it("are the same where some rows hold their hashes", () =>
    fc.assert(
      fc.property(links, (all) => {
        const hashed = all.map(({ kind, user, other }) => ({ kind, user: hasher.of(user), other: hasher.of(other) }));
        expect(found(["a"], [...all, ...hashed])).toEqual(found(["a"], all));
        const listed = (some) => findPeople(["a"], some, hasher).entries[hasher.of("a")];
        expect(listed(hashed).anonymous).toEqual(expect.arrayContaining(listed(all).anonymous));
      }),
    ));
});

describe("column rules", () => {
  const rules = new ColumnRules({
    omit: ["*_ip", "Birth Date"],
    hash: ["*email*", "phone", "home_ip"],
    rename: { "context_traits_*": "trait_*", Tel: "phone" },
  });

  it.each([
    ["context_ip", "omit", "context_ip"],
    ["Home IP", "omit", "Home IP"],
    ["zip", "keep", "zip"],
    ["birth_date", "omit", "birth_date"],
    ["context_traits_EMail", "hash", "trait_EMail"],
    ["tel", "hash", "phone"],
  ])("make of %s: %s as %s", (column, action, name) => expect(rules.ruleFor(column)).toEqual({ action, name }));

  it("know what a source calls a column, and which rules it leaves unused", () => {
    expect(["trait_plan", "phone", "id"].map((name) => rules.sourceName(name))).toEqual([
      "context_traits_plan",
      "Tel",
      "id",
    ]);
    expect(rules.unused(["home_ip", "Tel", "email"])).toEqual(["Birth Date", "context_traits_*"]);
  });
});

it("a hash is HMAC-SHA256, whatever blanks pad the value", () => {
  // Test case 1 of RFC 4231.
  const known = "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7";
  expect(["Hi There", "Hi There  "].map((text) => new Hasher("\x0b".repeat(20)).of(text))).toEqual([known, known]);
});
