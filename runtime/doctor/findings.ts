import pLimit from "p-limit";
import { type Failure, failureOf } from "../../core/errors.js";

/** The outcome of one check. `subject` is what was checked, such as `warehouse main`. */
export type Finding = { subject: string; check: string } & (
  | { status: "ok" | "skipped"; detail: string }
  | ({ status: "warning" | "failed" } & Failure)
);

/** The findings about one subject, in the order of its checks. */
export class Checks {
  readonly findings: Finding[] = [];

  constructor(private readonly subject: string) {}

  /** `work` throws what is wrong, or says what it found. Gives whether the check passed. */
  async run(check: string, work: () => Promise<string> | string): Promise<boolean> {
    try {
      this.findings.push({ subject: this.subject, check, status: "ok", detail: await work() });
      return true;
    } catch (error) {
      this.note("failed", check, error);
      return false;
    }
  }

  note(status: "warning" | "failed", check: string, error: unknown): void {
    this.findings.push({ subject: this.subject, check, status, ...failureOf(error) });
  }

  skip(check: string, detail: string): void {
    this.findings.push({ subject: this.subject, check, status: "skipped", detail });
  }
}

/** Few enough that forty jobs do not use up the connections of the database that they read. */
const SUBJECTS_AT_ONCE = 4;

/** Checks each entry of a part of the manifest, as the subject `noun name`. */
export async function checkEach<T>(
  noun: string,
  entries: Record<string, T>,
  check: (checks: Checks, entry: [string, T]) => Promise<void>,
): Promise<Finding[]> {
  const findings = await pLimit(SUBJECTS_AT_ONCE).map(Object.entries(entries), async (entry) => {
    const checks = new Checks(`${noun} ${entry[0]}`);
    await check(checks, entry);
    return checks.findings;
  });
  return findings.flat();
}
