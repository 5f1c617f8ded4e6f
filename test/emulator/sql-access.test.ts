import { beforeEach, describe, expect, test } from "vitest";
import { type Client, lakehouse, useEngine, warehouse } from "./sql-harness.js";

const { connect, engine } = useEngine();
let admin: Client;
let analyst: Client;
let viewer: Client;

beforeEach(async () => {
  await engine().dropDatabase(warehouse.id);
  [admin, analyst, viewer] = [await connect(), await connect(undefined, "analyst"), await connect(undefined, "viewer")];
  await admin.run("CREATE SCHEMA crm");
  await admin.run(`
    CREATE TABLE crm.people (id int, email varchar(50) MASKED WITH (FUNCTION = 'email()') NULL, phone varchar(20), born date);
    INSERT INTO crm.people VALUES (1, 'ada@example.com', '555-0101', '1815-12-10'), (2, NULL, '55', NULL);
    CREATE ROLE r; ALTER ROLE r ADD MEMBER analyst; ALTER ROLE r ADD MEMBER viewer`);
});

describe("rights", () => {
  test("a shared item gives nothing until a grant, and a denial wins but for a column's grant", async () => {
    expect(await analyst.error("SELECT id FROM crm.people")).toBe(229);
    await admin.run("GRANT SELECT ON SCHEMA::crm TO r; DENY SELECT ON OBJECT::crm.people (phone) TO r");
    for (const reader of [analyst, viewer]) {
      expect(await reader.value("SELECT MAX(id) FROM crm.people")).toBe(2);
      expect(await reader.error("SELECT * FROM crm.people")).toBe(230);
      expect(await reader.error("SELECT id FROM crm.people WHERE phone = '55'")).toBe(230);
    }
    await admin.run("DENY SELECT ON crm.people TO r; GRANT SELECT ON crm.people (id) TO r");
    expect(await analyst.value("SELECT MAX(id) FROM crm.people")).toBe(2);
    expect(await analyst.error("SELECT born FROM crm.people")).toBe(230);
    await admin.run("DENY SELECT ON SCHEMA::crm TO r");
    expect(await viewer.error("SELECT id FROM crm.people")).toBe(229);
    expect(await analyst.rows("SELECT * FROM sys.database_permissions")).toEqual([]);
  });

  test("revoking a column excepts it from its table's right, until that is given again", async () => {
    await admin.run("GRANT SELECT ON crm.people TO r; REVOKE SELECT ON crm.people (phone) FROM r");
    expect(await analyst.error("SELECT phone FROM crm.people")).toBe(230);
    expect(await admin.value("SELECT state_desc FROM sys.database_permissions WHERE minor_id > 0")).toBe("REVOKE");
    await admin.run("GRANT SELECT ON crm.people TO r");
    expect(await analyst.error("SELECT phone FROM crm.people")).toBeUndefined();
  });

  test("a view reads its tables whatever the rights on them, under their masks, and keeps its grants when altered", async () => {
    await admin.run("CREATE VIEW v AS SELECT id, email FROM crm.people WHERE id = 1");
    await admin.run("DENY SELECT ON SCHEMA::crm TO r; GRANT SELECT ON v TO r");
    await admin.run(
      "CREATE OR ALTER VIEW v AS WITH p AS (SELECT * FROM crm.people) SELECT email, id FROM p WHERE id = 1",
    );
    expect(await analyst.rows("SELECT * FROM v")).toEqual([["aXXX@XXXX.com", 1]]);
    expect(await admin.rows("SELECT * FROM v")).toEqual([["ada@example.com", 1]]);
    await admin.run("EXEC sp_rename 'crm.people.email', 'mail', 'COLUMN'");
    expect(await admin.error("SELECT * FROM v")).toBe(4413);
    await admin.run("DROP VIEW v; EXEC('CREATE VIEW v AS SELECT 1 AS a')");
    expect(await analyst.error("SELECT * FROM v")).toBe(229);
  });

  test("a service principal grants to roles, but cannot make a user", async () => {
    const service = await connect(undefined, "service");
    await service.run("CREATE ROLE other; GRANT SELECT TO other; ALTER ROLE other ADD MEMBER analyst");
    expect(await service.error("ALTER ROLE other ADD MEMBER [ann@example.com]")).toBe(33134);
    expect(await viewer.error("GRANT UNMASK TO r")).toBe(229);
    expect(await (await connect(lakehouse, "service")).error("CREATE ROLE other")).toBe(15247);
  });
});

describe("masks", () => {
  test("hide values and what is computed from them, but not from WHERE", async () => {
    await admin.run(`ALTER TABLE crm.people ALTER COLUMN phone ADD MASKED WITH (FUNCTION = 'partial(1,"--",2)');
      ALTER TABLE crm.people ALTER COLUMN born ADD MASKED WITH (FUNCTION = 'default()')`);
    expect(
      await viewer.rows("SELECT email, phone, born, UPPER(email), LEN(email) FROM crm.people ORDER BY id"),
    ).toEqual([
      ["aXXX@XXXX.com", "5--01", -25567, "XXXX", 0],
      [null, "--", null, null, null],
    ]);
    expect(await viewer.value("SELECT id FROM crm.people WHERE email LIKE 'ada@%'")).toBe(1);
    for (const query of [
      "SELECT MAX(email) FROM crm.people",
      "SELECT email FROM crm.people GROUP BY email",
      "SELECT (SELECT email FROM crm.people WHERE id = 1)",
      "SELECT email FROM crm.people UNION SELECT 'x'",
      "DECLARE @e varchar(50) = (SELECT MAX(email) FROM crm.people); SELECT @e",
      "SELECT email INTO #copy FROM crm.people; SELECT * FROM #copy",
    ]) {
      expect(String(await viewer.rows(query)), query).not.toMatch(/ada/);
    }
    expect(await admin.value("SELECT masking_function FROM sys.masked_columns WHERE name = 'phone'")).toBe(
      'partial(1, "--", 2)',
    );
    await admin.run("GRANT UNMASK ON crm.people (email) TO r");
    expect(await viewer.rows("SELECT email, phone FROM crm.people WHERE id = 1")).toEqual([
      ["ada@example.com", "5--01"],
    ]);
  });

  test("are dropped by an ALTER COLUMN that does not restate them", async () => {
    await admin.run("ALTER TABLE crm.people ALTER COLUMN email varchar(60) MASKED WITH (FUNCTION = 'email()') NULL");
    expect(await viewer.value("SELECT email FROM crm.people WHERE id = 1")).toBe("aXXX@XXXX.com");
    await admin.run("ALTER TABLE crm.people ALTER COLUMN email varchar(70) NULL");
    expect(await viewer.value("SELECT email FROM crm.people WHERE id = 1")).toBe("ada@example.com");
  });
});

test("a row filter binds an administrator's SELECT, DELETE and MERGE, and holds on to its table", async () => {
  await admin.run(`CREATE FUNCTION crm.f(@id int) RETURNS TABLE WITH SCHEMABINDING AS
    RETURN SELECT 1 AS ok WHERE @id = 1 OR USER_NAME() = 'viewer'`);
  await admin.run("CREATE SECURITY POLICY crm.p ADD FILTER PREDICATE crm.f(id) ON crm.people WITH (STATE = ON)");
  expect(await admin.count("DELETE FROM crm.people WHERE id = 2")).toBe(0);
  await admin.run(
    "MERGE crm.people AS t USING (SELECT 2 AS id) AS s ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);",
  );
  expect(await viewer.rows("SELECT id FROM crm.people ORDER BY id")).toEqual([[1], [2], [2]]);
  expect(await admin.value("SELECT predicate_definition FROM sys.security_predicates")).toBe("([crm].[f]([id]))");
  expect(await admin.error("DROP TABLE crm.people")).toBe(3729);
  expect(await admin.error("EXEC sp_rename 'crm.people', 'other'")).toBe(15336);
  await admin.run("ALTER SECURITY POLICY crm.p WITH (STATE = OFF)");
  expect(await admin.value("SELECT COUNT(*) FROM crm.people")).toBe(3);
});

test.each([
  ["CREATE USER ann FROM EXTERNAL PROVIDER", 22424],
  ["CREATE ROLE r", 15023],
  ["DROP ROLE r", 15144],
  ["ALTER ROLE r ADD MEMBER r", 15413],
  ["ALTER ROLE r ADD MEMBER dbo", 15405],
  ["ALTER ROLE r ADD MEMBER nobody", 33130],
  ["GRANT SELECT ON crm.missing TO r", 15151],
  ["GRANT SELECT TO r WITH GRANT OPTION; REVOKE SELECT FROM r", 4611],
  ["SELECT 1; CREATE VIEW v AS SELECT 1 AS a", 111],
  ["CREATE VIEW v AS SELECT id FROM crm.people ORDER BY id", 1033],
  ["CREATE VIEW v AS SELECT 1", 4511],
  ["CREATE VIEW v AS SELECT id, id FROM crm.people", 4506],
  ["CREATE TABLE #t (a int); EXEC('CREATE VIEW v AS SELECT a FROM #t')", 4508],
  ["GRANT SELECT ON other.crm.people TO r", 166],
  ["GRANT SELECT (id) TO r", 156],
  ["CREATE VIEW crm.people AS SELECT 1 AS a", 2714],
  ["CREATE TABLE t (a int NULL MASKED WITH (FUNCTION = 'default()'))", 102],
  ["ALTER TABLE crm.people ALTER COLUMN born ADD MASKED WITH (FUNCTION = 'datetime(\"Y\")')", 16002],
  ["ALTER TABLE crm.people ALTER COLUMN id ADD MASKED WITH (FUNCTION = 'email()')", 16003],
  ["ALTER TABLE crm.people ALTER COLUMN id DROP MASKED", 16007],
  ["EXECUTE AS USER = 'analyst'", 15868],
])("%s gives %i", async (statement, number) => {
  expect(await admin.error(statement)).toBe(number);
});

test("a view has at most 1,024 columns", async () => {
  const columns = Array.from({ length: 1025 }, (_, index) => `1 AS c${index}`);
  expect(await admin.error(`CREATE VIEW v AS SELECT ${columns}`)).toBe(4505);
});
