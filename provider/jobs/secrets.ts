import * as pulumi from "@pulumi/pulumi";
import { isSecretProperty } from "../../core/manifest/secrets.js";

/** Credentials are encrypted in the state even where the program gives them as plain text. */
export function withSecrets(value: unknown): unknown {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return pulumi.output(value).apply(withSecrets);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withSecrets);
  const entries = Object.entries(value).filter(([, each]) => each !== undefined);
  return Object.fromEntries(
    entries.map(([key, each]) => [key, isSecretProperty(key, value) ? pulumi.secret(each) : withSecrets(each)]),
  );
}
