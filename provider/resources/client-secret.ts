import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import * as api from "../../fabric/control/applications.js";
import { throughLag } from "../../fabric/control/lag.js";
import type { JsonApi } from "../../fabric/json-api.js";
import { type Definition, idField, type ResourceIdentity } from "../engine/definition.js";
import { digest } from "../engine/digest.js";
import { type ArgsOf, FabricResource } from "../engine/resource.js";

export const rotationFields = {
  /** How long each secret is valid: 1 to 730 days. An update in the last third of that time rotates it. Default 180. */
  lifetimeDays: z.int().min(1).max(730).default(180),
  /** Any text, such as a date. Changing it rotates the secret now. */
  rotation: z.string().optional(),
};

const schema = z.strictObject({
  /** The application's client id, which is an `Application`'s `id`. */
  clientId: idField,
  /** Tells it from the application's other secrets in the portal. Default `runtime`. */
  name: z.string().min(1).max(60).default("runtime"),
  ...rotationFields,
});
type Inputs = z.output<typeof schema>;
export type ClientSecretArgs = ArgsOf<typeof schema>;

interface Outputs {
  value: string;
  keyId: string;
  issuedAt: string;
  expiresAt: string;
  /** Starts the name of every secret of this resource. */
  label: string;
}

const DAY_MS = 24 * 3600_000;

function isDue({ issuedAt, expiresAt }: Outputs): boolean {
  return Date.parse(expiresAt) - Date.now() < (Date.parse(expiresAt) - Date.parse(issuedAt)) / 3;
}

function labelled(application: api.ApplicationInfo, label: string): api.Password[] {
  return application.passwordCredentials.filter(({ displayName }) => displayName?.startsWith(label));
}

/**
 * Adds a secret and removes all earlier ones but the one in use. That is `current` or, for a new resource, the newest
 * that was made under another Pulumi name. One made under this name is from a lost reply, or is being revoked.
 */
function issue(graph: JsonApi, inputs: Inputs & ResourceIdentity, current?: Outputs): Promise<Outputs> {
  const label = current?.label ?? `${inputs.name} pulumi:${digest(inputs.owner)}:`;
  const displayName = label + digest(inputs.declaredAs);
  return throughLag(graph, async () => {
    const application = await api.requireApplication(graph, inputs.clientId);
    const earlier = labelled(application, label).sort((a, b) => b.endDateTime.localeCompare(a.endDateTime));
    const previousKeyId = current?.keyId ?? earlier.find((password) => password.displayName !== displayName)?.keyId;
    for (const { keyId } of earlier) {
      if (keyId !== previousKeyId) await api.removePassword(graph, application.id, keyId);
    }
    const issuedAt = new Date().toISOString();
    const endDateTime = new Date(Date.parse(issuedAt) + inputs.lifetimeDays * DAY_MS).toISOString();
    const made = await api.addPassword(graph, application.id, { displayName, endDateTime });
    const expiresAt = new Date(made.endDateTime).toISOString();
    return { value: made.secretText, keyId: made.keyId, issuedAt, expiresAt, label };
  });
}

export const clientSecret: Definition<Inputs, Outputs> = {
  type: "ClientSecret",
  schema,
  outputs: ["value", "keyId", "issuedAt", "expiresAt"],
  secretOutputs: ["value"],
  identity: ({ clientId, name }) => [clientId, name],
  lags: true,
  fixed: ["clientId", "name"],
  isDue,

  async create(inputs, { fabric }) {
    return { id: `${inputs.clientId}/${inputs.name}`, ...(await issue(fabric.graph, inputs)) };
  },

  async read({ clientId, keyId }, { fabric }) {
    const application = await api.getApplication(fabric.graph, clientId);
    return application?.passwordCredentials.some((password) => password.keyId === keyId) ? {} : undefined;
  },

  async update(stored, inputs, { fabric }) {
    const asked = inputs.rotation !== stored.rotation || inputs.lifetimeDays !== stored.lifetimeDays;
    if (asked || isDue(stored)) return issue(fabric.graph, inputs, stored);
    const { value, keyId, issuedAt, expiresAt, label } = stored;
    return { value, keyId, issuedAt, expiresAt, label };
  },

  async delete({ clientId, label, keyId }, { fabric: { graph } }) {
    const application = await api.getApplication(graph, clientId);
    if (!application) return;
    for (const each of new Set([keyId, ...labelled(application, label).map((password) => password.keyId)])) {
      await api.removePassword(graph, application.id, each);
    }
  },
};

/** A client secret that rotates without downtime: the one before it stays valid until the next rotation. */
export class ClientSecret extends FabricResource {
  /** A Pulumi secret. */
  declare readonly value: pulumi.Output<string>;
  declare readonly keyId: pulumi.Output<string>;
  declare readonly issuedAt: pulumi.Output<string>;
  declare readonly expiresAt: pulumi.Output<string>;

  constructor(name: string, args: ClientSecretArgs, options?: pulumi.CustomResourceOptions) {
    super(clientSecret, name, args, options);
  }
}
