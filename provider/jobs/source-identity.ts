/** Tells a change of which rows a source gives from a change of how it is reached or read. */
import { withoutSecrets } from "../../core/errors.js";
import { isSecretProperty } from "../../core/manifest/secrets.js";
import { fileFormatSchema } from "../../core/manifest/sources.js";
import { changedKeys, type Properties } from "../engine/inputs.js";

/** Any other property counts, so that a new one is announced until it is listed here. */
const TUNING = [
  ...[
    "pageSize",
    "timeoutSeconds",
    "settleSeconds",
    "lookbackSeconds",
    "onExpiredToken",
    "caCertificate",
    "tls",
    "sasl",
  ],
  ...Object.keys(fileFormatSchema.shape).filter((key) => key !== "sheet"),
];

function identityOf(source: Properties = {}): Properties {
  const entries = Object.entries(source).flatMap(([key, value]) => {
    // A URL is a secret for its password, but the rest of it names the database.
    if (key === "url") return [[key, withoutSecrets(JSON.stringify(value))]];
    if (key === "store") return Object.entries(identityOf(value as Properties));
    return TUNING.includes(key) || isSecretProperty(key, source) ? [] : [[key, value]];
  });
  return Object.fromEntries(entries);
}

/** Only the properties are named: their values may be secrets, and the diff shows those that are not. */
export function changedInSource(olds: Properties, news: Properties): string[] {
  const [before, after] = [identityOf(olds.source as Properties), identityOf(news.source as Properties)];
  return changedKeys(Object.keys({ ...before, ...after }), before, after);
}
