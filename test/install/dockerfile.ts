/** Carries out a Dockerfile without an engine: each stage is a folder that stands for the image's root. */
import { cpSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { basename, delimiter, join, posix, relative } from "node:path";
import { unprivilegedUser } from "../support/user.js";
import { run, userEnv } from "./checkout.js";

/** Where the base image has these, a stage has its own. */
const IMAGE_PATH = /(?<=\s)\/(?:app|data|usr\/local\/bin)\b/g;

const linesOf = (path) =>
  readFileSync(path, "utf8")
    .replaceAll("\\\n", "")
    .split("\n")
    .filter((line) => line.trim() && !line.startsWith("#"));

/** Reads a .dockerignore that leaves out everything but what it lists. */
function contextFilter(context) {
  const [first, ...kept] = linesOf(join(context, ".dockerignore"));
  if (first !== "*") throw new Error(".dockerignore must start with *");
  return (path) => path === context || kept.includes(`!${relative(context, path).split("/")[0]}`);
}

/** Runs programs as a user who has no rights but to `folder`, and an empty home in it. */
export async function unprivilegedRunner(folder) {
  const user = unprivilegedUser();
  const home = join(folder, "home");
  // This Node may be in a home that the user cannot enter.
  cpSync(process.execPath, join(home, "bin/node"));
  const base = {
    HOME: home,
    PATH: [join(home, "bin"), userEnv.PATH].join(delimiter),
    npm_config_cache: join(home, ".npm"),
    npm_config_userconfig: join(home, ".npmrc"),
    npm_config_registry: (await run(folder, "npm", ["config", "get", "registry"])).trim(),
  };
  return {
    user,
    env: base,
    run: (cwd, command, args, env = {}) => run(cwd, command, args, { ...base, ...env }, user),
    takeOver: (path) => user.uid && run(folder, "chown", ["-R", `${user.uid}:${user.gid}`, path]),
  };
}

export async function buildInFolders(context, folder, runner) {
  await runner.takeOver(folder);
  const stages = new Map();
  let stage = null;
  const inStage = (path, { root, workdir } = stage) => join(root, posix.resolve(workdir, path));
  const steps = {
    FROM(text) {
      const name = text.split(" AS ")[1] ?? "image";
      stage = { root: join(folder, name), workdir: "/", env: {} };
      stages.set(name, stage);
      mkdirSync(inStage("/usr/local/bin"), { recursive: true });
    },
    WORKDIR(path) {
      stage.workdir = path;
      mkdirSync(inStage("."), { recursive: true });
    },
    COPY(text) {
      const [, from, paths] = /^(?:--from=(\S+) )?(.*)/.exec(text);
      const sources = paths.split(" ");
      const target = inStage(sources.pop());
      for (const name of sources) {
        const source = from ? inStage(name, stages.get(from)) : join(context, name);
        const options = { recursive: true, verbatimSymlinks: true, ...(!from && { filter: contextFilter(context) }) };
        cpSync(source, statSync(source).isFile() ? join(target, basename(name)) : target, options);
      }
    },
    async RUN(command) {
      await runner.takeOver(stage.root);
      // Only root may give a folder away.
      const script = `chown() { :; }; ${command.replace(IMAGE_PATH, (path) => inStage(path))}`;
      return runner.run(inStage("."), "sh", ["-c", script], stage.env);
    },
    ENV: (pairs) => Object.assign(stage.env, Object.fromEntries(pairs.split(" ").map((pair) => pair.split("=")))),
    HEALTHCHECK: (text) => Object.assign(stage, { healthCheck: JSON.parse(text.split("CMD")[1]) }),
    ENTRYPOINT: (json) => Object.assign(stage, { entrypoint: JSON.parse(json) }),
    CMD: (json) => Object.assign(stage, { command: JSON.parse(json) }),
    USER: (user) => Object.assign(stage, { user }),
    VOLUME: (volume) => Object.assign(stage, { volume }),
    EXPOSE: (port) => Object.assign(stage, { port }),
  };
  for (const line of linesOf(join(context, "Dockerfile"))) {
    const [, instruction, text] = /^(\S+) (.*)/.exec(line);
    await steps[instruction](text);
  }
  return stage;
}
