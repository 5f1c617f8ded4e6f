/** Stable codes: alerts and scripts may match on them. docs/troubleshooting.md lists each one. */
export type ErrorCode =
  // What the user declared or passed in.
  | "SETTINGS_INVALID"
  | "OUTPUTS_INVALID"
  | "OUTPUTS_OUTDATED"
  | "SOURCE_UNREADABLE"
  | "SOURCE_CHANGED"
  | "VALUE_INVALID"
  | "LIMIT_EXCEEDED"
  | "CHANGE_REFUSED"
  | "MASS_DELETE_REFUSED"
  | "SAP_LOGIN_FAILED"
  | "DELTA_TOKEN_EXPIRED"
  | "SOURCE_NOT_READY"
  | "SLOT_UNUSABLE"
  | "WAL_RETAINED"
  // Signing in.
  | "TENANT_UNKNOWN"
  | "CLIENT_UNKNOWN"
  | "SECRET_WRONG"
  | "SECRET_EXPIRED"
  | "SECRET_EXPIRING"
  | "SIGN_IN_FAILED"
  | "TOKEN_EXPIRED"
  // What Fabric answered.
  | "TENANT_SETTING_OFF"
  | "ROLE_MISSING"
  | "CAPACITY_PAUSED"
  | "CAPACITY_MISSING"
  | "REGION_MISMATCH"
  | "MIRRORING_NOT_RUNNING"
  | "THROTTLED"
  | "NOT_FOUND"
  | "UNREACHABLE"
  | "REQUEST_FAILED"
  | "SQL_LOGIN_FAILED"
  | "ENDPOINT_READ_ONLY"
  | "WRITE_CONFLICT"
  | "ROW_FILTER"
  | "COPY_SOURCE_UNREADABLE"
  | "SQL_FAILED"
  // Delivery.
  | "ROW_COUNT_MISMATCH"
  | "QUEUE_FULL"
  | "QUEUE_UNAVAILABLE"
  | "EVENTS_STRANDED"
  | "VALUES_DISCARDED"
  | "EVENTS_REJECTED"
  | "PLAN_VIOLATED"
  | "REQUESTS_REFUSED"
  | "MESSAGES_LOST"
  | "WRITER_FENCED"
  | "MIRROR_NOT_APPLIED"
  | "TABLES_FAILED"
  | "STATE_UNREADABLE"
  // The process itself.
  | "PORT_UNAVAILABLE"
  | "SCRATCH_UNAVAILABLE"
  | "JOB_CRASHED"
  | "RUN_HANGS"
  | "UNEXPECTED";

export interface ErrorDetails {
  cause?: unknown;
  /** The same call may succeed if it is repeated. */
  transient?: boolean;
  retryAfterMs?: number;
}

/** A password may hold any character, so it runs to the last `@`. Joining a path leaves one slash of the two. */
const URL_PASSWORD = /(:\/\/?[^\s:/]*:)\S+@/g;
const NAMED_SECRET =
  /(?<![a-z])((?:ssl)?password|pwd|sig|secret|accountkey|sharedaccesskey|x-amz-signature|x-amz-security-token)=(?:'[^']*'|\{[^}]*\}|[^\s&;]+)/gi;

/** Hides the secrets of URLs and connection strings, which users also give where a path or a name belongs. */
export function withoutSecrets(text: string): string {
  return text.replace(URL_PASSWORD, "$1***@").replace(NAMED_SECRET, "$1=***");
}

/** A failure that a user can act on. Its message is the problem followed by the remedy. */
export class FabdestError extends Error {
  override readonly name: string = "FabdestError";
  readonly transient: boolean;
  readonly retryAfterMs: number | undefined;
  readonly problem: string;
  readonly remedy: string;

  constructor(
    readonly code: ErrorCode,
    problem: string,
    remedy: string,
    details: ErrorDetails = {},
  ) {
    const [shownProblem, shownRemedy] = [withoutSecrets(problem), withoutSecrets(remedy)];
    super(`${shownProblem} ${shownRemedy}`, details.cause === undefined ? {} : { cause: details.cause });
    this.problem = shownProblem;
    this.remedy = shownRemedy;
    this.transient = details.transient ?? false;
    this.retryAfterMs = details.retryAfterMs;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is FabdestError {
  return error instanceof FabdestError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return withoutSecrets(error instanceof Error ? error.message : String(error));
}

/** A failure as it is logged, stored and shown. It leaves the cause behind, which may hold a request or a secret. */
export interface Failure {
  code: ErrorCode;
  problem: string;
  remedy: string;
}

export function failureOf(error: unknown): Failure {
  if (error instanceof FabdestError) return { code: error.code, problem: error.problem, remedy: error.remedy };
  const remedy = "Run it again with FABDEST_LOG=debug, and report the stack trace if the cause is not plain.";
  return { code: "UNEXPECTED", problem: messageOf(error).replace(/\.?$/, "."), remedy };
}

/** Another program's words as they appear in a message: on one line, with nothing that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, " ");
}

/** A user's text as it appears in a message: quoted, escaped and short. */
export function excerpt(text: string): string {
  // Before it is cut, as the start of a password no longer looks like one.
  const shown = withoutSecrets(text.slice(0, 2000));
  return JSON.stringify(shown.length > 60 ? `${shown.slice(0, 60)}…` : shown);
}
