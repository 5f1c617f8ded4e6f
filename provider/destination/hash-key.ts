/** Keeps a Destination's hash key from changing by accident. With another one, no hash equals those that are stored. */
import * as pulumi from "@pulumi/pulumi";
import { hasCode } from "../../core/errors.js";
import type { SecretSetting } from "../../core/manifest/fields.js";
import { Hasher } from "../../core/privacy/hash.js";
import { type RecordPlace, readJobChanges } from "../../fabric/deployment/job-changes.js";
import { type InputProblem, tell } from "../engine/definition.js";
import type { Deployer } from "../engine/deployer.js";
import { holdsUnknown } from "../engine/inputs.js";

/** Its entry among the changes of a deployment's jobs. */
export const HASH_KEY = "hashKey";

export interface KeyUse {
  deployment: string;
  fingerprint: string;
  allowNewHashKey?: boolean | undefined;
}

/** A key in a variable of the runtime cannot be seen from here, so its name stands for it. */
export function fingerprintOf(key: pulumi.Output<SecretSetting>): pulumi.Output<string> {
  return pulumi.secret(
    key.apply((known) => (typeof known === "string" ? new Hasher(known).fingerprint : `env ${known.env}`)),
  );
}

/** The state is gone after a destroy, but the hashed tables may not be. */
async function recordedFingerprints(
  { fabric }: Deployer,
  deployment: string,
  places: RecordPlace[],
): Promise<string[]> {
  const read = (place: RecordPlace): ReturnType<typeof readJobChanges> =>
    readJobChanges(fabric, place, deployment).catch((error: unknown) => {
      if (hasCode(error, "NOT_FOUND", "CAPACITY_PAUSED")) return [];
      throw error;
    });
  const changes = await Promise.all(places.filter((place) => !holdsUnknown(place)).map(read));
  return changes.flat().flatMap(({ fingerprint }) => fingerprint || []);
}

/** `newPlaces` are those where the Destination has not hashed before, as far as its state knows. */
export async function reviewHashKey(
  news: KeyUse,
  olds: KeyUse | undefined,
  newPlaces: RecordPlace[],
  deployer: Deployer,
): Promise<InputProblem[]> {
  if (holdsUnknown(news.fingerprint)) return [];
  const earlier = [
    ...(olds ? [olds.fingerprint] : []),
    ...(await recordedFingerprints(deployer, news.deployment, newPlaces)),
  ];
  if (earlier.every((fingerprint) => fingerprint === news.fingerprint)) return [];
  const consequence = "New hashes will not equal the stored ones, and the list of erased users cannot be read with it.";
  if (!news.allowNewHashKey) {
    const remedy = "Give the earlier key, which earlier outputs hold, or set allowNewHashKey.";
    return [{ property: HASH_KEY, reason: `It is not the key that was deployed before. ${consequence} ${remedy}` }];
  }
  tell(`warning: The hash key changes. ${consequence} Load each hashed table again.`);
  return [];
}
