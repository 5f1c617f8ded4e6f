/** The keyed hash of a value: HMAC-SHA256 of its text, in hex. */
import { createHmac, createSecretKey, type KeyObject } from "node:crypto";
import type { ColumnType } from "../column-types.js";
import { FabdestError } from "../errors.js";
import { readSecret, type SecretSetting } from "../manifest/fields.js";

export const HASH_TYPE: ColumnType = { name: "varchar", length: 64 };
const MIN_KEY_LENGTH = 16;
const BLANK = 32;

export const isHash = (text: string): boolean => /^[\da-f]{64}$/.test(text);

export class Hasher {
  private readonly key: KeyObject;

  constructor(key: string) {
    if (key.length < MIN_KEY_LENGTH) {
      const problem = `The hash key has under ${MIN_KEY_LENGTH} characters, so it could be guessed.`;
      throw new FabdestError("SETTINGS_INVALID", problem, "Give a long random one, or let the stack make it.");
    }
    this.key = createSecretKey(key, "utf8");
  }

  /** Blanks at the end do not count, as in SQL. A blank text is no one's value, and stays empty. */
  of(value: string | Uint8Array): string {
    const bytes = typeof value === "string" ? Buffer.from(value) : value;
    let end = bytes.length;
    while (end > 0 && bytes[end - 1] === BLANK) end--;
    return end === 0 ? "" : createHmac("sha256", this.key).update(bytes.subarray(0, end)).digest("hex");
  }

  /** Tells one key from another, and gives neither away. */
  get fingerprint(): string {
    return this.of("\0fingerprint").slice(0, 16);
  }
}

export function hasherOf({ hashKey }: { hashKey?: SecretSetting | undefined }, env: NodeJS.ProcessEnv): Hasher {
  if (hashKey !== undefined) return new Hasher(readSecret(hashKey, env));
  throw new FabdestError("OUTPUTS_INVALID", "The outputs hold no hash key.", "Run `pulumi up`, and export them again.");
}
