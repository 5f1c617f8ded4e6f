/** Which settings hold a credential. The schema tells, so a new kind of source cannot be forgotten. */
import { z } from "zod";
import { secretField } from "./fields.js";
import { manifestSchema } from "./index.js";

interface SecretProperty {
  key: string;
  /** The `kind` of the source that has it. The same key may be no secret in another. */
  kind: unknown;
}

/** A refinement makes a copy of the field, which shares its choices. */
function isSecretField(field: unknown): boolean {
  return field instanceof z.ZodUnion && field.options === secretField.options;
}

function findSecretProperties(): SecretProperty[] {
  const found: SecretProperty[] = [];
  // The conversion is used only as a walk over every part of the schema.
  z.toJSONSchema(manifestSchema, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema }) {
      if (!(zodSchema instanceof z.ZodObject)) return;
      const kind = zodSchema.shape.kind instanceof z.ZodLiteral ? zodSchema.shape.kind.value : undefined;
      for (const [key, field] of Object.entries(zodSchema.shape)) {
        if (isSecretField(field instanceof z.ZodOptional ? field.unwrap() : field)) found.push({ key, kind });
      }
    },
  });
  return found;
}

const SECRET_PROPERTIES = findSecretProperties();

/** Where the holder's kind is not known yet, the property counts as a secret if it is one in any kind. */
export function isSecretProperty(key: string, holder: { kind?: unknown }): boolean {
  return SECRET_PROPERTIES.some(
    (secret) =>
      secret.key === key &&
      (secret.kind === undefined || typeof holder.kind !== "string" || secret.kind === holder.kind),
  );
}
