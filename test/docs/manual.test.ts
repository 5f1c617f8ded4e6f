import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it } from "vitest";
import { fabdest, root, useLocal } from "../support/local.js";
import { pages } from "./pages.js";

const local = useLocal();
const run = (file, args, cwd) =>
  promisify(execFile)(file, args, { cwd, env: { ...process.env, FABDEST_PORT: "0", FABDEST_STATUS_PORT: "0" } });

/** A user's project, with the package installed and a stack's outputs exported. */
function project(name) {
  const folder = join(local.scratch, name.replaceAll("/", "-"));
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  symlinkSync(root, join(folder, "node_modules/fabric-destination"));
  writeFileSync(join(folder, "package.json"), '{"type":"module"}');
  writeFileSync(join(folder, "outputs.json"), JSON.stringify({ destination: local.manifest }));
  return folder;
}

const commandsOf = ({ blocks }) =>
  blocks
    .filter(({ language }) => language === "sh")
    .flatMap(({ code }) => code.replaceAll("\\\n", "").split("\n"))
    .map((line) => line.trim().replace(/^npx /, ""));

/** The others need a tenant, or a program that is not ours. */
const runsHere = (line) => /^(fabdest|printf|echo|set) /.test(line) && !/https:|--stack/.test(line);

/** Servers go on in the background once they are up, and must end well when they are stopped. */
const SHELL = `set -e
servers=()
trap 'kill "\${servers[@]}" 2>/dev/null || true' EXIT
fabdest() {
  local command=("${process.execPath}" "${root}/dist/cli/main.js" "$@")
  case "$*" in
    *--once*) "\${command[@]}" ;;
    emulator*|run*)
      "\${command[@]}" >"$1.log" 2>&1 &
      servers+=($!)
      until grep -qs -e ready -e http:// "$1.log"; do kill -0 $!; sleep 0.1; done ;;
    *) "\${command[@]}" ;;
  esac
}`;
const STOP = 'for server in "$' + '{servers[@]}"; do kill $server; wait $server; done; servers=()';

describe("commands", () => {
  const runnable = pages.filter((page) => commandsOf(page).some(runsHere));
  it.each(runnable)("of $path run as written, and print what it shows", async (page) => {
    const script = [SHELL, ...commandsOf(page).filter(runsHere), STOP, "echo finished"].join("\n");
    const { stdout, stderr } = await run("bash", ["-c", script], project(page.path));
    expect(stdout).toMatch(/finished\n$/);
    const shown = page.blocks.filter(
      ({ language }, at) => language === "text" && commandsOf({ blocks: page.blocks.slice(at - 1, at) }).some(runsHere),
    );
    for (const { code } of shown) expect(stdout + stderr).toContain(code);
  });

  it("that need a tenant use options that exist", async () => {
    const lines = pages.flatMap(commandsOf).filter((line) => line.startsWith("fabdest ") && !runsHere(line));
    expect(lines.length).toBeGreaterThan(0);
    for (const line of lines) {
      const { stdout } = await fabdest([line.split(" ")[1], "--help"]);
      for (const [flag] of line.matchAll(/--[a-z-]+/g)) expect(stdout).toContain(`${flag} `);
    }
  });
});

describe("programs", () => {
  const inDestination = (settings) => `import { Destination } from "fabric-destination";
    new Destination("docs", { workspace: { name: "Docs" }, ${settings} });`;
  const FRAMES = [
    [/^import /, (code) => code],
    [/^(events|syncs|mirrors|masks):/, inDestination],
    [/^consent:/, (code) => inDestination(`events: { web: { namespace: "web", sources: {}, ${code} } }`)],
    [/"postgres"/, (code) => inDestination(`syncs: { one: { table: "t", key: ["id"], mode: "upsert", ${code} } }`)],
    [/^source:/, (code) => inDestination(`mirrors: { one: { table: "t", key: ["id"], ${code} } }`)],
    [/^table:/, (code) => inDestination(`mirrors: { one: { key: ["id"], ${code} } }`)],
    [/EventHubsQueue/, (code) => `import { EventHubsQueue, RuntimeHost } from "fabric-destination/azure";\n${code}`],
  ];
  /** What the examples leave to the reader. */
  const GIVEN = `
    declare const outputs: unknown, location: string, image: string;
    declare const config: { requireSecret(key: string): string };
    declare const fabric: import("fabric-destination").Destination;
    declare function readLog(after?: number): AsyncIterable<{ row: { sku: string }; offset: number }>;`;
  const programs = pages.flatMap(({ blocks }) => blocks.filter(({ language }) => /^[jt]s$/.test(language)));

  it("type-check against the entry points", async () => {
    const folder = project("types");
    symlinkSync(join(root, "node_modules/@rudderstack"), join(folder, "node_modules/@rudderstack"));
    for (const [index, { code }] of programs.entries()) {
      const [, frame] = FRAMES.find(([start]) => start.test(code));
      // As in JavaScript, where an example keeps a source in a variable.
      writeFileSync(join(folder, `example-${index}.ts`), frame(code).replace(/(const source = .*);/, "$1 as const;"));
    }
    writeFileSync(join(folder, "given.d.ts"), GIVEN);
    const compilerOptions = { rootDir: "/", declaration: false, typeRoots: [join(root, "node_modules/@types")] };
    const config = { extends: join(root, "examples/tsconfig.json"), compilerOptions, include: ["*.ts"] };
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
    const checked = await run(process.execPath, [join(root, "node_modules/typescript/bin/tsc")], folder).catch(
      (e) => e,
    );
    expect(checked.stdout).toBe("");
  });

  describe("that are whole", () => {
    let folder;
    beforeAll(() => {
      folder = project("programs");
    });
    const printed = async (mark) => {
      writeFileSync(join(folder, "program.js"), programs.find(({ code }) => code.includes(mark)).code);
      return (await run(process.execPath, ["program.js"], folder)).stdout;
    };

    it("start an emulator", async () => expect(await printed("startEmulator")).toContain("local_warehouse"));

    it("sync rows", async () => {
      await printed("await sync(");
      expect(await local.query("SELECT id, score FROM ml.churn")).toEqual([{ id: "9007199254740993", score: 0.97 }]);
    });
  });

  it("include the quickstart as it is", () => {
    const { blocks } = pages.find(({ path }) => path === "README.md");
    expect(blocks.map(({ code }) => code)).toContain(readFileSync(join(root, "examples/quickstart/index.js"), "utf8"));
  });
});

it("links lead to files and headings that exist", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const isBroken = (from, link) => {
    const [file, anchor] = link.split("#");
    const path = file ? join(dirname(from), file) : from;
    const headings = pages.find((page) => page.path === path)?.text.matchAll(/^#+ (.*)/gm) ?? [];
    return anchor ? ![...headings].some(([, heading]) => anchorOf(heading) === anchor) : !existsSync(join(root, path));
  };
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https:)([^)\s]+)\)/g)].flatMap(([, link]) =>
      isBroken(path, link) ? `${path}: ${link}` : [],
    ),
  );
  expect(broken).toEqual([]);
});
