/** A new local Fabric in another process, for one measurement. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { localManifest } from "../cli/local-manifest.js";
import { type Emulator, findEmulator } from "../emulator/index.js";
import { connect, type ManifestInput, type QueryRow, query } from "../runtime/index.js";
import { measure, type Usage } from "./measure.js";

export const FABDEST = [process.execPath, join(import.meta.dirname, "../dist/cli/main.js")];

export type Database = "warehouse" | "lakehouse" | "mirror";

export interface Requests {
  statements: number;
  oneLakeRequests: number;
}

export class LocalFabric {
  constructor(
    readonly scratch: string,
    readonly emulator: Emulator,
  ) {}

  /** Writes the stack's outputs, with these parts of the manifest replaced, and gives their path. */
  outputs(overrides: Partial<ManifestInput> = {}): string {
    const path = join(this.scratch, "outputs.json");
    writeFileSync(path, JSON.stringify({ ...localManifest(this.emulator.info), ...overrides }));
    return path;
  }

  fabdest(args: string[], overrides?: Partial<ManifestInput>, onLogLine?: (line: string) => void): Promise<Usage> {
    const target = ["--outputs", this.outputs(overrides), "--state-dir", join(this.scratch, "state")];
    return measure([...FABDEST, ...args, ...target], onLogLine);
  }

  /** Since the last call. */
  async requests(): Promise<Requests> {
    const requests = await this.emulator.control.requests();
    await this.emulator.control.clearRequests();
    return {
      statements: requests.filter(({ service, text }) => service === "sql" && !text.startsWith("LOGIN ")).length,
      oneLakeRequests: requests.filter(({ service }) => service === "onelake").length,
    };
  }

  async tablesIn(schema: string, on: Database = "warehouse"): Promise<string[]> {
    const sql = `SELECT TABLE_NAME AS name FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = '${schema}'`;
    return (await this.query(sql, on)).map(({ name }) => name as string);
  }

  /** Adds up the rows of those tables that exist. */
  async countRows(schema: string, tables: string[], on: Database = "warehouse"): Promise<number> {
    await this.emulator.control.applyMirroring();
    const present = (await this.tablesIn(schema, on)).filter((name) => tables.includes(name));
    const counts = present.map((name) => `SELECT COUNT_BIG(*) AS n FROM [${schema}].[${name}]`);
    return (await this.query(counts.join(" UNION ALL "), on)).reduce((sum, { n }) => sum + Number(n), 0);
  }

  private query(sql: string, on: Database): Promise<QueryRow[]> {
    const runtime = connect(localManifest(this.emulator.info), { stateDir: this.scratch });
    return query(runtime, sql, { on }).finally(() => runtime.close());
  }
}

/** `apart` keeps it off the runtime's disk and behind it for the processor, as the real one is on other machines. */
export async function withFabric<T>(work: (fabric: LocalFabric) => Promise<T>, { apart = false } = {}): Promise<T> {
  const scratch = mkdtempSync(join(tmpdir(), "fabdest-bench-"));
  const dir = mkdtempSync(join(apart ? "/dev/shm" : scratch, "fabdest-fabric-"));
  const [program = "", ...args] = [...(apart ? ["nice", "-n", "19"] : []), ...FABDEST, "emulator", "--local", dir];
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "close");
  try {
    await Promise.race([once(child.stdout, "data"), ended]);
    const emulator = await findEmulator({ dir });
    if (!emulator) throw new Error("The emulator did not start.");
    return await work(new LocalFabric(scratch, emulator)).finally(() => emulator.close());
  } finally {
    child.kill("SIGKILL");
    await ended;
    for (const folder of [dir, scratch]) rmSync(folder, { recursive: true, force: true });
  }
}
