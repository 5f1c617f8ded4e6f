/** Plants values in every job, and looks for them in all that Fabric, the runtime and its logs hold. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { cellsOf } from "../../core/batch/cells.js";
import { readParquet } from "../../runtime/formats/parquet/read.js";
import { openEventStream, query, startCollector } from "../../runtime/index.js";
import { fabdest, useLocal } from "../support/local.js";
import { deployExample, pulumiCli } from "../support/pulumi.js";

const filesBelow = (folder) =>
  (existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [])
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

/** Parquet is compressed, so its bytes would hide a value. */
async function textOf(path) {
  const bytes = readFileSync(path);
  if (bytes.toString("latin1", 0, 4) !== "PAR1" || path.includes("checkpoint")) return bytes.toString();
  const read = async (target, position) => bytes.copy(target, 0, position);
  const texts = [bytes.toString()];
  for await (const { vectors } of (await readParquet({ size: bytes.length, read }, path)).batches)
    texts.push(...vectors.flatMap((vector) => [...cellsOf(vector)]));
  return texts.join("\n");
}

describe.skipIf(!pulumiCli)("examples/privacy", () => {
  const local = useLocal();

  it("lets no value under a rule in, and leaves nothing of an erased user", { timeout: 600_000 }, async () => {
    const { destination } = await deployExample(local, "privacy", { writeKey: { value: "key", secret: true } });
    // Kept files are one more place for a value to stay.
    const manifest = {
      ...destination,
      events: { web: { ...destination.events.web, deleteStagedFiles: false, skipUsersTable: false } },
    };
    const runtime = local.connect(manifest);
    const env = {
      FABDEST_OUTPUTS: JSON.stringify(manifest),
      FABDEST_STATE_DIR: runtime.stateDir,
      FABDEST_LOG: "debug",
    };
    const printed = [];
    async function run(...args) {
      const { status, stdout, stderr } = await fabdest(args, { env });
      printed.push(stdout, stderr);
      return { status, stdout, stderr };
    }
    async function places(pattern) {
      const found = [];
      for (const on of ["warehouse", "mirror"]) {
        const tables = await query(
          runtime,
          "SELECT TABLE_SCHEMA AS s, TABLE_NAME AS t FROM INFORMATION_SCHEMA.TABLES",
          { on },
        );
        for (const { s, t } of tables)
          if (pattern.test(JSON.stringify(await query(runtime, `SELECT * FROM [${s}].[${t}]`, { on }))))
            found.push(`${s}.${t}`);
      }
      for (const path of [...filesBelow(join(local.dir, "onelake")), ...filesBelow(runtime.stateDir)])
        if (pattern.test(await textOf(path))) found.push(path);
      if (pattern.test(printed.join("\n"))) found.push("the log");
      if ((await local.control.requests()).some(({ text }) => pattern.test(text))) found.push("a request's text");
      return found;
    }

    const secrets = (name) => ({ email: `ruled-${name}@example.test`, birthday: `ruled-birthday-${name}` });
    const eventsOf = (name, round) => {
      const [userId, anonymousId, context] = [
        `${name}-id`,
        `${name}-phone`,
        { ip: "203.0.113.77", traits: secrets(name) },
      ];
      const properties = { ...secrets(name), note: `${name}-note`, friends: [secrets(name)], total: 5 };
      return [
        { type: "identify", userId, anonymousId, traits: { ...secrets(name), note: `${name}-note` } },
        { type: "track", event: "Paid", anonymousId, properties },
        { type: "track", event: "Paid", userId, properties: { ...properties, total: `${name}-misfit` } },
        { type: "track", event: "Unplanned", userId, properties },
      ].map((event, index) => ({ ...event, context, messageId: `m${name.length}-${round}-${index}` }));
    };
    const names = ["erased", "bob"];
    const row = (name) => `${name}-id,${secrets(name).email},${secrets(name).birthday},${name}-note`;
    async function runEveryJob(round) {
      const events = names.flatMap((name) => eventsOf(name, round));
      const customers = ["id,email,birthday,note", ...names.map(row)];
      const orders = [
        "number,customer,email,birthday,note",
        ...names.map((name) => `${round}${name.length},${row(name)}`),
      ];
      const runs = [
        await run("load", local.file("events.jsonl", events.map((event) => JSON.stringify(event)).join("\n"))),
        await run("sync", local.file("customers.csv", customers.join("\n")), "--name", "customers"),
        await run("mirror", local.file(`orders-${round}.csv`, orders.join("\n")), "--name", "orders", "--wait"),
      ];
      // The load has rejected events.
      expect(runs.slice(1)).toMatchObject([{ status: 0 }, { status: 0 }]);
    }

    await runEveryJob(1);
    expect(await places(/ruled-|203\.0\.113\.77/)).toEqual([]);
    const joined = "SELECT DISTINCT c.id FROM crm.customers c JOIN web.identifies i ON i.email = c.email ORDER BY 1";
    expect(await query(runtime, joined)).toEqual([{ id: "bob-id" }, { id: "erased-id" }]);
    const tables = [
      "web.paid",
      "web.users",
      "web.rudder_discards",
      "web.fabdest_rejected",
      "crm.customers",
      "erp.orders",
    ];
    expect(await places(/erased-/)).toEqual(expect.arrayContaining([...tables, expect.stringContaining("kept")]));

    const stream = openEventStream(runtime);
    const collector = await startCollector([stream], { port: 0 });
    const body = JSON.stringify({ batch: names.flatMap((name) => eventsOf(name, 2)) });
    const headers = { authorization: `Basic ${btoa("key:")}` };
    expect((await fetch(`${collector.url}/v1/batch`, { method: "POST", headers, body })).status).toBe(200);
    await collector.close();
    await stream.close();

    const receipt = await run("erase", "--from", local.file("ids.txt", "\ufefferased-id\r\n\r\n"));
    expect(receipt).toMatchObject({ status: 0, stdout: expect.stringMatching(/Erased 1 user.*erp\.orders.*30 days/s) });
    expect(await places(/erased-|ruled-/)).toEqual([]);

    await runEveryJob(3);
    await run("rejected", "--replay");
    expect(await places(/erased-|ruled-/)).toEqual([]);
    expect(await places(/bob-/)).toEqual(expect.arrayContaining(tables));

    expect((await run("erase", "erased-id", "--lift")).stdout).toBe("Let in again: 1 user.\n");
    await runEveryJob(4);
    expect(await places(/erased-/)).toEqual(expect.arrayContaining(tables));
  });
});
