import { describe, expect, it } from "vitest";
import { hasherOf } from "../../core/privacy/hash.js";
import { mirror, mirrorChanges, verify } from "../../runtime/index.js";
import { eraseFromMirror } from "../../runtime/jobs/mirror/erase.js";
import { changeErasedList } from "../../runtime/privacy/erased-list.js";
import { useLocal } from "../support/local.js";
import { doomed, failure, interrupted, Killed, mirroring, ZONE } from "./support.js";

const local = useLocal();
const { send, rows, files, fileSettings } = mirroring(local);
const hash = (value) => hasherOf(local.manifest, process.env).of(value);
const refusal = async (promise) => (await failure(promise)).message;

/** Everything under the table's folder and beside its state. Short texts show in Snappy as they are. */
async function landed(table) {
  const lake = await files();
  const read = async (path) => {
    const parts = ((await lake.list(path)) ?? []).map(async ({ name, isDirectory }) =>
      isDirectory ? read(`${path}/${name}`) : (await lake.read(`${path}/${name}`))?.content.toString("latin1"),
    );
    return (await Promise.all(parts)).join();
  };
  await local.control.applyMirroring();
  return (await read(`${ZONE}/${table}`)) + (await read(`${ZONE}/_fabdest/dbo/${table}`));
}

describe("a mirror's column rules", () => {
  it("omit, hash and rename, from the command line, and keep the order of changes", async () => {
    const flags = [
      "--table",
      "ruled",
      "--key",
      "mail",
      "--rename",
      "E-Mail=mail",
      "--hash",
      "mail",
      "--omit",
      "*number",
    ];
    const run = (command, text) => local.fabdest([command, local.file("ruled.csv", text), ...flags]);
    const header = "E-Mail,phone_number,v,TS_OPERATION,TS_SEQUENCE_NUMBER\n";
    await run("mirror", `${header}canary@a,canary1,new,,2\ncanary@b,canary2,b,,3\ncanary@a,canary1,old,U,1\n`);
    expect((await run("mirror", "E-Mail,TS_OPERATION\ncanary@b,D\n")).status).toBe(0);
    expect(await rows("ruled")).toEqual([{ mail: hash("canary@a"), v: "new" }]);
    expect(await landed("ruled")).not.toContain("canary");
    expect(await run("verify", "E-Mail,phone_number,v\ncanary@a,canary1,new\n")).toMatchObject({ status: 0 });
  });

  it("hash a Debezium key, whatever its type", async () => {
    const message = (op, side) => JSON.stringify({ key: { ID: 7 }, value: { op, [side]: { ID: 7, v: op } } });
    const settings = { extension: "jsonl", key: [], hash: ["ID"], rename: { ID: "user" } };
    for (const op of "cu") await send("keyed", message(op, "after"), settings);
    expect(await rows("keyed")).toEqual([{ user: hash("7"), v: "u" }]);
  });

  it.each([
    [{ omit: ["emial"] }, /no column "emial"/],
    [{ omit: ["i*"] }, /"id" identifies rows/],
    [{ userColumn: "usr" }, /no user column "usr"/],
    [{ key: [], userColumn: "email" }, /no key, so Fabric cannot delete/],
  ])("refuse %j", async (settings, message) => {
    expect(await refusal(send("mistaken", "id,email\n1,a\n", settings))).toMatch(message);
  });

  it("are not lost by a run without them, nor given to a key that has plain values", async () => {
    await send("hashed", "id,email\n1,a\n", { hash: ["email"] });
    expect(await refusal(send("hashed", "id,email\n2,b\n"))).toMatch(/"email" of dbo.hashed holds hashes.*--hash/);
    expect(await refusal(send("hashed", "id,email\n2,b\n", { hash: ["*"] }))).toMatch(/"id".*would double its rows/);
    const rekeyed = local.connect({ hashKey: "another key of some length" });
    expect(await refusal(send("hashed", "id,email\n2,b\n", { hash: ["email"] }, {}, rekeyed))).toMatch(/another key/);
    const runtime = local.connect({ mirrors: { hashed: { table: "hashed", hash: ["email"], omit: ["phone*"] } } });
    await send("hashed", "id,email,phone\n2,b,canary\n", {}, {}, runtime);
    expect(await rows("hashed")).toEqual([
      { id: "1", email: hash("a") },
      { id: "2", email: hash("b") },
    ]);
  });

  it("of a PostgreSQL mirror bind whoever else writes one of its tables", async () => {
    const source = { kind: "postgres", url: { env: "UNUSED" }, tables: ["dbo.captured*"] };
    const runtime = local.connect({ mirrors: { shop: { source, omit: ["phone"] } } });
    await send("captured1", "id,phone\n1,canary\n", {}, {}, runtime);
    expect(await rows("captured1")).toEqual([{ id: "1" }]);
  });

  it("clear what is already stored through a repair, which shows none of it", async () => {
    const text = "id,email,phone\n1,canary@a,canary1\n";
    await send("cleared", `${text}2,canary@b,canary2\n`);
    const found = [];
    const settings = fileSettings("cleared", text, { hash: ["email"], omit: ["phone"] });
    await verify(local.runtime, settings, { repair: true, onDifference: (each) => found.push(each) });
    expect(found).toHaveLength(2);
    expect(JSON.stringify(found)).not.toContain("canary");
    expect(await rows("cleared")).toEqual([{ id: "1", email: hash("canary@a"), phone: null }]);
    expect(await send("cleared", "id,email,phone\n3,c,d\n", { hash: ["email"], omit: ["phone"] })).toMatchObject({
      upserts: 1,
    });
  });
});

describe("erasing from a mirror", () => {
  const declared = (table, more) => ({ mirrors: { [table]: { table, key: ["id"], userColumn: "user", ...more } } });
  async function erase(table, user, runtime, dryRun = false) {
    if (!dryRun)
      await changeErasedList(local.runtime, (users) =>
        Object.assign(users, { [hash(user)]: { aliases: [], anonymous: [] } }),
      );
    return eraseFromMirror(runtime, table, { ids: [user, hash(user)], dryRun, signal: undefined });
  }

  it.each([[[]], [["user"]]])("removes the rows and their files, and they stay out (hashed: %j)", async (hashed) => {
    const [table, user] = [`people${hashed.length}`, `canary-${hashed.length}`];
    const runtime = local.connect(declared(table, { hash: hashed }));
    const text = `id,user,note\n1,${user},canary-note\n2,ann,a\n3,${user},b\n4,bob,c\n`;
    const ids = async () => (await rows(table)).map(({ id }) => id).join();
    await send(table, text, {}, {}, runtime);
    expect(await landed(table)).toContain("canary");
    await local.control.clearRequests();
    expect(await erase(table, user, runtime, true)).toEqual([{ on: "mirror", table: `dbo.${table}`, rows: 2 }]);
    expect(await ids()).toBe("1,2,3,4");
    expect(await erase(table, user, runtime)).toMatchObject([{ rows: 2 }]);
    expect(JSON.stringify(await local.control.requests())).not.toContain(user);
    expect(await erase(table, user, runtime)).toMatchObject([{ rows: 0 }]);

    await send(table, text, {}, { rebuild: true }, runtime);
    expect(await verify(runtime, fileSettings(table, text), { repair: true })).toMatchObject({ missing: 0 });
    await mirrorChanges(runtime, table, [{ row: { id: "4", user, note: "canary-note" } }]);
    expect(await ids()).toBe("2");
    expect(await landed(table)).not.toContain("canary");
  });

  it("leaves nothing of a history's rows, and still knows a file that grows", async () => {
    const runtime = local.connect(declared("journal", { history: true }));
    const lines = "id,user,TS_OPERATION\n1,canary-h,I\n2,ann,I\n1,canary-h,U\n";
    const append = (text) => send("journal", text, { history: true, name: "journal.csv" }, {}, runtime);
    await append(lines);
    expect(await erase("journal", "canary-h", runtime)).toMatchObject([{ rows: 2 }]);
    await append(`${lines}1,canary-h,U\n2,bob,U\n`);
    expect((await rows("journal", "fabdest_order")).map(({ user }) => user)).toEqual(["ann", "bob"]);
    expect(await landed("journal")).not.toContain("canary");
  });

  it("covers those of a PostgreSQL mirror's tables that have the column", async () => {
    const source = { kind: "postgres", url: { env: "UNUSED" }, tables: ["dbo.shop*"] };
    await send("shop1", "id,user\n1,gone\n2,ann\n");
    await send("shop2", "id,v\n1,gone\n");
    const erased = await erase("shop", "gone", local.connect({ mirrors: { shop: { source, userColumn: "user" } } }));
    expect(Object.fromEntries(erased.map((each) => [each.table, each.rows]))).toEqual({
      "dbo.shop1": 1,
      "dbo.shop2": 0,
    });
    expect(await rows("shop1")).toEqual([{ id: "2", user: "ann" }]);
  });

  it("refuses a user column that no table of the mirror has", async () => {
    await send("typo", "id,user\n1,ann\n");
    const source = { kind: "postgres", url: { env: "UNUSED" }, tables: ["dbo.typo*"] };
    for (const settings of [{ table: "typo" }, { source }]) {
      const runtime = local.connect({ mirrors: { typo: { ...settings, userColumn: "usr" } } });
      expect(await refusal(erase("typo", "ann", runtime, true))).toMatch(/has the user column "usr"/);
    }
  });

  it("stops a run that read the list before it", async () => {
    const settings = declared("raced");
    const slow = interrupted(
      local,
      /^rename .*state\.json/,
      () => erase("raced", "late", local.connect(settings)),
      settings,
    );
    const target = fileSettings("raced", "id,user\n1,late\n2,ann\n");
    expect((await failure(mirror(slow, target))).code).toBe("WRITER_FENCED");
    expect(await mirror(local.connect(settings), target)).toMatchObject({ upserts: 1, skipped: 1 });
  });

  it("is finished by a repeat, wherever it is killed", async () => {
    const settings = declared("killed");
    for (let step = 1, wasKilled = true; wasKilled; step += 2) {
      const user = `canary-k${step}`;
      await send("killed", `id,user\n${user},${user}\nkept,ann\n`, {}, {}, local.connect(settings));
      let writes = 0;
      const victim = doomed(
        local,
        ({ method }) => !["read", "stat", "list"].includes(method) && ++writes === step,
        settings,
      );
      wasKilled = await erase("killed", user, victim).then(
        () => false,
        (error) => error instanceof Killed,
      );
      await erase("killed", user, local.connect(settings));
      expect(await rows("killed")).toEqual([{ id: "kept", user: "ann" }]);
      expect(await landed("killed")).not.toContain("canary");
    }
  });
});
