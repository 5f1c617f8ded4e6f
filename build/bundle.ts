/**
 * Bundles the `fabdest` command, the runtime and its threads, which share dist/bundle. Finding and reading the client
 * libraries' files would otherwise be half of what a small run costs. The rest of dist stays as tsc writes it.
 */
import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { build, type Metafile, type OutputFile, type Plugin, transform } from "esbuild";
import writeFileAtomic from "write-file-atomic";

export const ENTRY_POINTS = ["cli/main.ts", "runtime/index.ts", "runtime/service/threads/entry.ts"];

/** What every job loads, with what these import. Any other library is loaded from node_modules. */
const BUNDLED =
  /^(@azure\/[^/]+|commander|croner|hyparquet(-writer)?|isbot|lossless-json|p-limit|p-retry|tarn|tedious|zod)(\/|$)/;

/** Imports that are never used: we hand the driver its token and send it no dates, and our messages are in English. */
const UNUSED = [
  { importer: /node_modules.tedious./, path: "@azure/identity", standIn: "" },
  { importer: /node_modules.tedious./, path: "@js-joda/core", standIn: "exports.LocalDate = { ofYearDay() {} };" },
  { importer: /node_modules.zod./, path: "../locales/index.js", standIn: "" },
];

const chooseModules: Plugin = {
  name: "choose-modules",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^.]|\/(emulator|locales)\/index\.js$/ }, ({ path, importer, kind }) => {
      const unused = UNUSED.find((each) => each.path === path && each.importer.test(importer));
      if (unused) return { path, namespace: "unused", pluginData: unused.standIn };
      // The library is a copy of Node's own module.
      if (path === "readable-stream") return { path: "node:stream", external: true };
      // The emulator is not bundled. Every output is one folder below dist, wherever its source was.
      if (path.endsWith("/emulator/index.js")) return { path: "../emulator/index.js", external: true };
      const isLibrary = BUNDLED.test(path) || /node_modules.(?!.*\.ts$)/.test(importer);
      return isLibrary || kind === "entry-point" ? undefined : { path, external: true };
    });
    bundler.onLoad({ filter: /./, namespace: "unused" }, ({ pluginData }) => ({ contents: pluginData }));
    // Each of these code pages stays a file of its own, which is read when text in it arrives.
    bundler.onLoad({ filter: /iconv-lite.encodings.tables./ }, ({ path }) => ({
      contents: readFileSync(path),
      loader: "copy",
    }));
  },
};

/** What nearly every job loads, with what that imports. */
const COMMON_FOLDERS = [
  "core",
  "core/batch",
  "core/values",
  "core/mapping",
  "core/manifest",
  "fabric/warehouse",
  "runtime/io",
];

/**
 * The bundler makes a chunk for each set of importers, and Node's work for a hundred small ones is a twentieth of a
 * small run. So each of our modules that is loaded on demand imports all the common ones, which then share a chunk.
 */
function shareCommonModules(root: string): Plugin {
  const imports = COMMON_FOLDERS.flatMap((folder) =>
    readdirSync(join(root, folder))
      .filter((name) => name.endsWith(".ts"))
      .map((name) => `import "./${folder}/${name}";`),
  );
  return {
    name: "share-common-modules",
    setup(bundler) {
      bundler.onResolve({ filter: /^\./ }, ({ path, importer, resolveDir, kind }) =>
        kind === "dynamic-import" && !importer.includes("node_modules")
          ? { path: relative(root, join(resolveDir, path)).replaceAll(sep, "/"), namespace: "on-demand" }
          : undefined,
      );
      bundler.onLoad({ filter: /./, namespace: "on-demand" }, ({ path }) => ({
        contents: [...imports, `export * from "./${path}";`].join("\n"),
        resolveDir: root,
      }));
    },
  };
}

function notices(root: string, { inputs }: Metafile): string {
  const folders = Object.keys(inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const entries = [...new Set(folders)].sort().map((folder) => {
    const read = (name: string): string => readFileSync(join(root, folder, name), "utf8");
    const { name, version, license } = JSON.parse(read("package.json")) as Record<string, string>;
    const texts = readdirSync(join(root, folder)).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map(read)].join("\n\n");
  });
  return ["The files in this folder include these packages.", ...entries].join(`\n\n${"-".repeat(80)}\n\n`);
}

/**
 * Bundling makes a `var` of each top-level `const`, which V8 must then load and check at each use: a tenth of the time
 * of a loop over bytes. Ours are known by their capitals, under the comment that names their source.
 */
function withConstants(code: string): string {
  const restored = (part: string): string =>
    /^\/\/ (core|fabric|runtime)\//.test(part) ? part.replace(/^var (?=\[?[A-Z][A-Z\d_]+(, | =))/gm, "const ") : part;
  return code
    .split(/^(?=\/\/ \S+\.\w+$)/m)
    .map(restored)
    .join("");
}

/** Only the libraries that are CommonJS need it. */
function withRequire(code: string): string {
  const line =
    'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);\n';
  return /typeof require\b|\brequire\(/.test(code) ? code.replace(/^(?:#!.*\n)?/, (start) => start + line) : code;
}

const BARE_IMPORT = /^import "\.[^"]*?([^"/]+)";\n/gm;
const NAMED_IMPORT = /^(?:import .*|\}) from "\.[^"]*?([^"/]+)";$/gm;

/** Each chunk also imports all that its imports do, and Node resolves every such line anew. `chunks` are by name. */
function withoutImpliedImports(code: string, chunks: Map<string, string>): string {
  const namedIn = (text = ""): string[] => Array.from(text.matchAll(NAMED_IMPORT), ([, name]) => name as string);
  const implied = new Set(namedIn(code));
  for (const name of implied) for (const each of namedIn(chunks.get(name))) implied.add(each);
  return code.replace(BARE_IMPORT, (line, name: string) => (implied.has(name) ? "" : line));
}

/** Our own names stay, for stack traces. A chunk that is nearly all library loads sooner with short ones. */
async function finished(
  { path, text }: OutputFile,
  chunks: Map<string, string>,
  isLibrary: boolean,
): Promise<{ path: string; text: string }> {
  if (!path.endsWith(".js")) return { path, text };
  const { code } = await transform(withRequire(withoutImpliedImports(withConstants(text), chunks)), {
    ...(isLibrary && { format: "esm", minifyIdentifiers: true }),
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    target: "node20",
  });
  return { path, text: code };
}

/** Of an output's bytes: the share that is not from a library. */
function ownShare({ outputs }: Metafile, path: string): number {
  const { inputs = {}, bytes = 1 } = outputs[path.replaceAll(sep, "/")] ?? {};
  const own = Object.entries(inputs).filter(([input]) => !input.includes("node_modules/"));
  return own.reduce((sum, [, { bytesInOutput }]) => sum + bytesInOutput, 0) / bytes;
}

/** A command that is running keeps working: names follow content, nothing is removed, and the entries come last. */
export async function bundleCommand(root: string): Promise<void> {
  const shared = join(root, "dist/bundle");
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: ENTRY_POINTS.map((path) => `./${path}`),
    outdir: "dist",
    chunkNames: "bundle/[name]-[hash]",
    assetNames: "bundle/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    // In the code, one accented name would have V8 keep and scan a whole file as UTF-16.
    legalComments: "external",
    // Azure's pipeline asks whether each body is a form. None is, and the question loads all of Node's own fetch.
    define: { FormData: "undefined" },
    plugins: [chooseModules, shareCommonModules(root)],
    metafile: true,
    write: false,
  });
  const chunks = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  const files = await Promise.all(
    outputFiles.map((file) => finished(file, chunks, ownShare(metafile, relative(root, file.path)) < 0.02)),
  );
  const isEntry = ({ path }: { path: string }): number => Number(dirname(path) !== shared);
  const licences = { path: join(shared, "THIRD-PARTY-NOTICES.txt"), text: notices(root, metafile) };
  for (const { path, text } of [licences, ...files].sort((a, b) => isEntry(a) - isEntry(b))) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileAtomic.sync(path, text, { fsync: false, mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
}

if (process.argv[1] === import.meta.filename) {
  const root = join(import.meta.dirname, "..");
  for (const folder of ["dist/cli", "dist/bundle"]) rmSync(join(root, folder), { recursive: true, force: true });
  await bundleCommand(root);
}
