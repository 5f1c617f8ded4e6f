import { beforeAll, expect, test } from "vitest";
import { useLocal } from "../support/local.js";

const local = useLocal();
beforeAll(() => local.execute("CREATE TABLE t ([delete] int); INSERT INTO t VALUES (1)"));

test.each([
  "SELECT 1; COMMIT; DELETE FROM t",
  "select 1 commit delete t",
  "SELECT 1COMMIT DELETE t",
  "SELECT 1e5COMMIT",
  "SELECT 1 ROLLBACK TRUNCATE TABLE t",
  "SELECT 1; EXEC('COMMIT; DELETE t')",
  "WITH x AS (SELECT 1 AS n) DELETE FROM t",
  "SELECT * INTO u FROM t",
  "SELECT 1 /* /* */ ' */ COMMIT DROP TABLE t --'",
  "SELECT 1 AS [a]]'] COMMIT DELETE t --'",
  "SELECT 1 --\rCOMMIT DELETE t",
  "DELETE FROM t",
])("%j is refused before it is sent", async (sql) => {
  await local.control.clearRequests();
  await expect(local.query(sql)).rejects.toMatchObject({ code: "SETTINGS_INVALID" });
  expect(await local.control.requests()).toEqual([]);
});

test.each([
  "SELECT [delete] AS n FROM t -- DROP",
  "/* COMMIT /* ; */ DELETE */ SELECT \"delete\" AS n FROM t WHERE N'it''s; DELETE' <> '';",
  ";WITH updated_2 AS (SELECT 1 AS n, 1.5e3 AS x, .5 AS y, 0xAB AS z) SELECT n FROM updated_2",
])("%j only reads", async (sql) => {
  expect(await local.query(sql)).toEqual([{ n: 1 }]);
});
