// What a reviewer reads. Each test carries on from the one before.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { useTenant } from "./support.js";

const { local } = useTenant();

const program = (change = "") => `
const columns = Object.fromEntries(Array.from({ length: 60 }, (_, index) => ["c" + index, "int"]));
const mirror = (index) => ["m" + index, { table: "t" + index, key: ["c0"], columns: { ...columns },
  source: { kind: "odp", url: "https://sap.invalid/S" + index, user: "ODP", password: "canary-password" },
  schedule: { everyMinutes: 60 }, tableOptions: index < 9 ? {} : false }];
const args = {
  workspace: { name: "Previews" },
  events: { web: { namespace: "web", sources: { site: { writeKey: "canary-key" } },
    consent: [{ provider: "oneTrust", ids: ["C0002"] }] } },
  syncs: { people: { table: "people", key: ["c0"], mode: "upsert", omit: ["ssn"], columns: { ...columns },
    source: { kind: "postgres", url: "postgres://crm:canary-password@crm.invalid/crm", query: "SELECT 1" },
    schedule: { everyMinutes: 30 } } },
  mirrors: Object.fromEntries(Array.from({ length: 40 }, (_, index) => mirror(index))),
};
${change};
export const destination = new fabric.Destination("acme", args).manifest;`;

const linesOf = (log) => log.trim().split("\n").length;

describe.skipIf(!pulumiCli)("the preview of a stack with 40 mirrors", () => {
  let project;

  test("estimates the cost of its schedules", async () => {
    project = pulumiProject(local).write(program());
    expect((await project.up()).log).toMatch(
      /\n *Estimated cost: the schedules send SQL 48 times a day, .* 4% to 18% /,
    );
    expect(project.state()).not.toContain("canary");
  });

  test("shows one changed schedule as that mirror, in under 40 lines", async () => {
    const { log, changes } = await project
      .write(program("args.mirrors.m7.schedule.everyMinutes = 15"))
      .preview({ diff: true });
    expect(changes.update).toBe(1);
    expect(log).toMatch(/fabric:Mirror::acme-m7.*everyMinutes: 60 => 15/s);
    expect(log).not.toContain("warning");
    expect(linesOf(log)).toBeLessThan(40);
  });

  test("shows a column amid 60 in under 40 lines too", async () => {
    const change = "args.syncs.people.columns = { c0: 'int', added: 'date', ...columns }";
    const { log } = await project.write(program(change)).preview({ diff: true });
    expect(log).toContain("ALTER TABLE [dbo].[people] ADD [added] date NULL;");
    expect(linesOf(log)).toBeLessThan(40);
  });

  test("says in words what deletes, reloads or exposes, also in the summary for a pull request", async () => {
    project.env.FABDEST_SUMMARY = join(project.dir, "summary.txt");
    const { log } = await project
      .write(
        program(`
          Object.assign(args.syncs.people, { mode: "mirror", deleteGuard: { maxPercent: 90 }, omit: [] });
          args.syncs.people.source.url = "postgres://crm:canary-other@other.invalid/crm";
          args.syncs.people.schedule.everyMinutes = 5;
          args.events.web.consent = [];
          delete args.mirrors.m3.columns.c5;
          args.mirrors.m3.columns.five = "int"`),
      )
      .preview();
    for (const text of [log, readFileSync(project.env.FABDEST_SUMMARY, "utf8")]) {
      expect(text).toContain("syncs.people starts to delete every row that its source lacks");
      expect(text).toContain("syncs.people has a looser delete guard: one run may delete 90% of the rows, up from 50%");
      expect(text).toContain("syncs.people reads another source into the same table: its url changed");
      expect(text).toContain("syncs.people no longer omits or hashes ssn");
      expect(text).toContain("events.web starts to load events of people who denied consent");
      expect(text).toContain("mirrors.m3 renames the column c5 to five");
      expect(text).toMatch(
        /warning: Estimated cost: .* 288 times a day, .* 22% to 108% .* Run syncs.people less often/,
      );
      expect(text).not.toContain("canary");
    }
  });
});
