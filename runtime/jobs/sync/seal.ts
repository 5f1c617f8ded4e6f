/** Encrypts a cursor whose column is under a rule, as it must be read back. The same text always seals alike. */
import { createCipheriv, createDecipheriv } from "node:crypto";
import type { Hasher } from "../../../core/privacy/hash.js";

const CIPHER = "aes-256-gcm";
const [IV_BYTES, TAG_BYTES] = [12, 16];

const derived = (hasher: Hasher, purpose: string): Buffer => Buffer.from(hasher.of(`\0${purpose}`), "hex");

export function seal(hasher: Hasher, text: string): string {
  const iv = derived(hasher, `seal iv ${text}.`).subarray(0, IV_BYTES);
  const cipher = createCipheriv(CIPHER, derived(hasher, "seal key"), iv);
  const body = Buffer.concat([cipher.update(text), cipher.final()]);
  return Buffer.concat([iv, cipher.getAuthTag(), body]).toString("base64");
}

/** Undefined for what another key sealed. */
export function unseal(hasher: Hasher, sealed: string): string | undefined {
  const bytes = Buffer.from(sealed, "base64");
  try {
    const decipher = createDecipheriv(CIPHER, derived(hasher, "seal key"), bytes.subarray(0, IV_BYTES));
    decipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
