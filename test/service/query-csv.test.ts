import Papa from "papaparse";
import { expect, test } from "vitest";
import { useLocal } from "../support/local.js";

const local = useLocal();
const csvOf = async (sql) => (await local.fabdest(["query", "--csv", sql])).stdout;

test("query --csv keeps numbers, NULL and empty text apart, and has a header without rows", async () => {
  const columns = "CAST(-1.50 AS decimal(9,2)) AS a, CAST(NULL AS int) AS b, '' AS c, N'é,\"x\"' AS d";
  expect(await csvOf(`SELECT ${columns}`)).toBe('a,b,c,d\n-1.50,,"","é,""x"""\n');
  expect(await csvOf(`SELECT ${columns} WHERE 1 = 0`)).toBe("a,b,c,d\n");
});

test("no text in it, nor a column's name, can run as a formula", async () => {
  const texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "=1\n=2"];
  const csv = await csvOf(`SELECT ${texts.map((text, at) => `N'${text}' AS [=c${at}]`).join(", ")}`);
  const [header, row] = Papa.parse(csv, { delimiter: ",", newline: "\n" }).data;
  expect(header).toEqual(texts.map((_, at) => `'=c${at}`));
  expect(row).toEqual(texts.map((text) => `'${text}`));
});
