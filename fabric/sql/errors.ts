import { type ErrorCode, FabdestError } from "../../core/errors.js";
import { REMEDIES } from "../failures.js";

/** A refusal by the SQL endpoint, with Fabric's error number. */
export class SqlError extends FabdestError {
  constructor(
    readonly number: number,
    text: string,
    { code, remedy, transient }: Meaning,
  ) {
    super(code, `Fabric answered with error ${number}: ${text.replace(/\.?$/, ".")}`, remedy, { transient });
  }
}

interface Meaning {
  code: ErrorCode;
  remedy: string;
  transient: boolean;
}

export const NO_SUCH_OBJECT = 208;
export const NAME_TAKEN = 2714;

const CONFLICTS = [24556, 24706, 1205, 1222, 3960, 3961];
const PASSING = [
  24804, 6005, 4060, 10928, 10929, 40197, 40501, 40613, 24722, 24723, 24726, 24730, 24760, 24775, 24603, 24604, 24786,
];

/** The capacity errors are told by their text, as the engine's own table gives their numbers other meanings. */
function meaningOf(number: number, text: string, accessIsNew: boolean): Meaning {
  if (/capacity is currently (paused|not active)/i.test(text)) {
    return { code: "CAPACITY_PAUSED", remedy: REMEDIES.CAPACITY_PAUSED, transient: false };
  }
  if (/exceeded its limits|limit for the workspace/i.test(text)) {
    return { code: "THROTTLED", remedy: REMEDIES.THROTTLED, transient: true };
  }
  if (CONFLICTS.includes(number)) {
    return {
      code: "WRITE_CONFLICT",
      remedy: "Another writer keeps changing this table; run again later.",
      transient: false,
    };
  }
  if (PASSING.includes(number) || /system update/i.test(text)) {
    return { code: "SQL_FAILED", remedy: "Fabric expects this to pass; run again in a few minutes.", transient: true };
  }
  switch (number) {
    case 18456: {
      const remedy = "Check the host and the database name, and that this identity has a role on the workspace.";
      return { code: "SQL_LOGIN_FAILED", remedy, transient: accessIsNew || /token is expired/i.test(text) };
    }
    // COPY INTO calls a file missing or forbidden also where only a token or a new role has not taken effect yet.
    case 13807:
    case 13822:
    case 24596:
    case 13840: {
      const remedy =
        "Check that this identity may call the Fabric API, and is a Contributor on the staging lakehouse's workspace. " +
        "The warehouse's owner must also have signed in to Fabric within 30 days; for a stack, run `pulumi refresh`.";
      return { code: "COPY_SOURCE_UNREADABLE", remedy, transient: true };
    }
    case 368:
    case 24559: {
      const remedy = "Lakehouse and mirrored-database endpoints are read-only over SQL; name a warehouse.";
      return { code: "ENDPOINT_READ_ONLY", remedy, transient: false };
    }
    case 229:
    case 230:
    case 262:
      return { code: "ROLE_MISSING", remedy: REMEDIES.ROLE_MISSING, transient: false };
    default:
      return { code: "SQL_FAILED", remedy: "Check the statement and the table that it names.", transient: false };
  }
}

export function sqlError(number: number, text: string, accessIsNew: boolean): SqlError {
  return new SqlError(number, text, meaningOf(number, text, accessIsNew));
}

export function hasSqlNumber(error: unknown, ...numbers: number[]): error is SqlError {
  return error instanceof SqlError && numbers.includes(error.number);
}
