import { execFileSync } from "node:child_process";

/** The options that start a process without root's rights. Empty where the tests have none. */
export function unprivilegedUser() {
  if (process.getuid() !== 0) return {};
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" })));
  return { uid, gid };
}
