import { describe, expect, it, onTestFinished } from "vitest";
import { connect } from "../../runtime/index.js";
import { fabdest, jsonLines, useLocal } from "../support/local.js";
import { deployExample, pulumiCli } from "../support/pulumi.js";
import { startSap } from "./mock-sap.js";

describe.skipIf(!pulumiCli)("the SAP example", () => {
  const local = useLocal();

  it("goes from `pulumi up` through ODP's load and deltas, and Table CDC's files in a lakehouse", async () => {
    const sap = await startSap();
    onTestFinished(sap.close);
    const config = { sapUrl: sap.url, sapUser: sap.user, sapPassword: { value: sap.password, secret: true } };
    const deployed = await deployExample(local, "sap", config);
    const outputs = local.file("outputs.json", JSON.stringify(deployed));
    const runtime = connect(deployed, { stateDir: local.scratch });
    onTestFinished(runtime.close);
    const inbox = await runtime.fabric.oneLake(runtime.manifest.lakehouses.inbox.item);
    const header = "MATNR,ERSDA,BRGEW,TS_OPERATION\n";
    await inbox.upload("Files/MARA/MARA_1.csv", [Buffer.from(`${header}0042,20240301,1.500,\n0043,00000000,2.000,\n`)]);
    await inbox.upload("Files/MARA/MARA_2.csv", [Buffer.from(`${header}0042,20240301,1.250-,U\n0043,,,D\n`)]);
    const run = async (...args) => {
      const { status, stdout, stderr } = await fabdest([...args, "--outputs", outputs], { cwd: local.scratch });
      expect(status, stderr).toBe(0);
      return stdout;
    };
    const orders = async () => {
      await local.control.applyMirroring();
      const sql = "SELECT VBELN, NETWR FROM sap.SalesOrders ORDER BY VBELN";
      return jsonLines(await run("query", sql, "--on", "mirror", "--json")).map((row) => `${row.VBELN}=${row.NETWR}`);
    };

    for (const VBELN of ["01", "02"]) sap.put({ VBELN, NETWR: "1.00" });
    await run("mirror", "--name", "orders", "--wait");
    expect(await orders()).toEqual(["01=1.00", "02=1.00"]);

    sap.put({ VBELN: "01", NETWR: "2.50" });
    sap.put({ VBELN: "03", NETWR: "3.00" });
    await run("mirror", "--name", "orders");
    expect(await orders()).toEqual(["01=2.50", "02=1.00", "03=3.00"]);

    sap.remove("02");
    await run("run", "--once");
    expect(await orders()).toEqual(["01=2.50", "03=3.00"]);

    await run("mirror", "--name", "materials", "--wait");
    expect(jsonLines(await run("query", "SELECT * FROM sap.Materials", "--on", "mirror", "--json"))).toEqual([
      { MATNR: "0042", ERSDA: "2024-03-01", BRGEW: "-1.250" },
    ]);
  });
});
