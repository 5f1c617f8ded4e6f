import { expect, test } from "vitest";
import { proveConditions } from "../../fabric/onelake-conditions.js";
import { useLocal } from "../support/local.js";
import { lakehouseFiles, range, refusal, tableOn } from "../sync/support.js";

const local = useLocal();
const ignore = (name, match) =>
  local.control.inject({ service: "onelake", match, times: 99, effect: { kind: "ignoreHeader", name } });

test("a sound OneLake passes, also when the replies to renames are lost, and keeps no file", async () => {
  const files = await lakehouseFiles(local);
  await proveConditions(files, "Files/probe");
  for (const match of ["FROM .*second", "FROM .*third", "FROM .*fourth"]) {
    await local.control.inject({ service: "onelake", match, effect: { kind: "loseReply" } });
  }
  await proveConditions(files, "Files/probe");
  expect(await files.list("Files")).toEqual([]);
});

test.each([
  ["if-match", "^PUT", "replaced a file that had changed"],
  ["if-match", "^DELETE", "deleted a file that had changed"],
  ["if-none-match", "^PUT", "replaced a file that exists"],
  ["x-ms-range", "^GET", "answered 200"],
])("one that ignores %s in %s fails", async (header, match, words) => {
  const files = await lakehouseFiles(local);
  await ignore(header, match);
  await expect(proveConditions(files, "Files/probe")).rejects.toMatchObject(refusal("REQUEST_FAILED", words));
  expect(await files.list("Files")).toEqual([]);
});

test("a sync changes nothing where ranges are ignored", async () => {
  const target = tableOn(local, "lakehouse");
  await target.sync("add", range(1, 3));
  await ignore("x-ms-range", "^GET");
  await expect(target.sync("mirror", range(2, 3))).rejects.toMatchObject(refusal("REQUEST_FAILED", "x-ms-range"));
  expect(await target.count()).toBe(3);
});
