/** A stack's state and manifest, with `{{name}}` for each value that belongs to one tenant, machine or day. */
import { Hasher } from "../../core/privacy/hash.js";
import { pulumiProject } from "../support/pulumi.js";

const GUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;
/** Pulumi's own notes, which name this machine's paths. */
const NOTES = ["sourcePosition", "stackTrace", "created", "modified"];

function* texts(value: unknown, path: string): Generator<[path: string, text: string]> {
  if (typeof value === "string") yield [path, value];
  else if (value && typeof value === "object") {
    for (const [key, child] of Object.entries(value)) yield* texts(child, `${path}.${key}`);
  }
}

/** Under names that stay the same from one deployment to the next. */
function localValues(
  resources,
  { identity: { clientSecret, issuedAt, expiresAt }, endpoints, hashKey },
): Map<string, unknown> {
  const { fingerprint } = new Hasher(hashKey);
  const values = new Map<string, unknown>(
    Object.entries({ ...endpoints, clientSecret, issuedAt, expiresAt, hashKey, fingerprint }),
  );
  for (const { urn, type, id, outputs } of resources) {
    const name = `${type.replace(/.*:/, "")} ${urn.replace(/.*::/, "")}`;
    for (const [path, text] of texts({ id, ...outputs }, name)) {
      for (const [index, guid] of (text.match(GUID) ?? []).entries()) values.set(`${path} ${index}`, guid);
    }
  }
  return values;
}

/** Deploys a program to the local Fabric with the release at hand. */
export async function deploy(local, program: string) {
  const project = pulumiProject(local, { name: "sample" }).write(program);
  const manifest = (await project.up()).outputs.destination;
  const exported = JSON.parse(project.cli(["stack", "export", "--show-secrets"]));
  // The stack's own outputs are the manifest, which is a sample by itself.
  const resources = exported.deployment.resources.map((each) =>
    each.type === "pulumi:pulumi:Stack" ? { ...each, outputs: undefined } : each,
  );
  const values = [...localValues(resources, manifest)];
  const blank = (key: string, value: unknown): unknown => {
    if (NOTES.includes(key)) return undefined;
    if (key === "sqlPort") return "{{sqlPort}}";
    if (typeof value !== "string") return value;
    return values.reduce(
      (text, [name, own]) => (typeof own === "string" ? text.replaceAll(own, `{{${name}}}`) : text),
      value,
    );
  };
  const own = new Map(values);
  const fill = (_: string, value: unknown): unknown => {
    if (value === "{{sqlPort}}") return own.get("sqlPort");
    return typeof value === "string" ? value.replace(/\{\{(.*?)\}\}/g, (_, name) => String(own.get(name))) : value;
  };
  return {
    project,
    samples: { manifest: JSON.stringify(manifest, blank, 2), resources: JSON.stringify(resources, blank, 2) },
    /** A sample as it would be had it been deployed here. */
    fit: (sample: string) => JSON.parse(sample, fill),
    replaceResources(replacement: unknown): void {
      const state = { ...exported, deployment: { ...exported.deployment, resources: replacement } };
      project.cli(["stack", "import"], JSON.stringify(state));
    },
  };
}
