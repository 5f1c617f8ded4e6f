/** The local Fabric of one campaign, and the folders that its processes share. */
import { existsSync, mkdirSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { startKafka } from "../support/kafka.js";
import { startLocal } from "../support/local.js";
import { startPostgres } from "../support/postgres.js";

export type World = Awaited<ReturnType<typeof openWorld>>;

const filesIn = (folder: string): string[] =>
  (existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [])
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

export async function openWorld(dist: string) {
  const local = await startLocal();
  const { control, runtime, scratch } = local;
  const [stateDir, tmpDir] = [join(scratch, "state"), join(scratch, "tmp")];
  mkdirSync(tmpDir);
  const { lakehouses, mirroredDatabases } = runtime.manifest;
  const { workspaceId, id: mirrorId } = mirroredDatabases.local.item;
  const outputs = local.file("outputs.json", JSON.stringify(local.manifest));
  const spoolFiles = (): string[] => filesIn(join(stateDir, "spool"));
  let isPaused = false;
  const closers: (() => unknown)[] = [local.close];

  /** Starts it for the first job that asks. */
  function shared<Server extends { close(): unknown }>(start: () => Promise<Server>): () => Promise<Server> {
    let server: Server | undefined;
    return async () => {
      if (!server) {
        server = await start();
        closers.push(server.close);
      }
      return server;
    };
  }

  async function pathsBelow(item, folder: string): Promise<string[]> {
    const entries = (await (await runtime.fabric.oneLake(item)).list(folder)) ?? [];
    const paths: string[] = [];
    for (const { name, isDirectory } of entries) {
      paths.push(`${folder}/${name}`, ...(isDirectory ? await pathsBelow(item, `${folder}/${name}`) : []));
    }
    return paths;
  }

  return {
    ...local,
    main: join(dist, "cli/main.js"),
    env: { FABDEST_OUTPUTS: outputs, FABDEST_STATE_DIR: stateDir, TMPDIR: tmpDir },
    spoolFiles,
    postgres: shared(startPostgres),
    kafka: shared(startKafka),
    onClose: (close: () => unknown): void => void closers.push(close),

    async close(): Promise<void> {
      for (const close of closers.reverse()) await close();
    },

    /** The arguments that give a command these parts of the manifest. */
    outputsWith(name: string, parts: object): string[] {
      return ["--outputs", local.file(`${name}.json`, JSON.stringify({ ...local.manifest, ...parts }))];
    },

    async pause(): Promise<void> {
      isPaused = true;
      await control.setCapacityPaused(true);
    },

    /** As an operator must, it also starts the mirroring that the pause has stopped. */
    async resume(): Promise<void> {
      if (!isPaused) return;
      isPaused = false;
      await control.setCapacityPaused(false);
      const path = `/workspaces/${workspaceId}/mirroredDatabases/${mirrorId}`;
      const post = (action: string) => runtime.fabric.rest.send({ method: "POST", path: `${path}/${action}` });
      await post("startMirroring");
      while ((await post("getMirroringStatus")).body.status !== "Running");
    },

    /** The segment of a dead process is removed only when it has been quiet for some minutes. */
    ageSpool(): void {
      for (const path of spoolFiles()) utimesSync(path, 0, 0);
    },

    async leftovers(): Promise<string[]> {
      const tables = await local.query("SELECT TABLE_NAME AS [name] FROM INFORMATION_SCHEMA.TABLES");
      const landingZone = await pathsBelow(mirroredDatabases.local.item, "Files/LandingZone");
      return [
        ...tables.map(({ name }) => String(name)).filter((name) => name.startsWith("stage")),
        ...(await pathsBelow(lakehouses.local.item, "Files/fabdest/staging")),
        ...landingZone.filter((path) => path.includes("/stage_")),
        ...[tmpDir, join(stateDir, "scratch")].flatMap(filesIn),
        ...spoolFiles(),
      ];
    },
  };
}
