import { type ErrorCode, FabdestError, messageOf } from "../core/errors.js";
import { ApiError, codeForStatus } from "./failures.js";
import { retryAfterMs } from "./retry.js";

interface EntraRefusal {
  code: ErrorCode;
  problem: string;
  remedy: string;
  /** Entra also says this of a correct application or secret that is only minutes old. */
  whileNew?: true;
}

const REFUSALS: Record<string, EntraRefusal> = {
  90002: { code: "TENANT_UNKNOWN", problem: "Entra knows no such tenant", remedy: "Check the tenant id." },
  700016: {
    code: "CLIENT_UNKNOWN",
    problem: "The tenant has no application with this client id",
    remedy: "Check the client id, which is not the object id, and that the tenant id is the application's own.",
    whileNew: true,
  },
  7000229: {
    code: "CLIENT_UNKNOWN",
    problem: "The application has no service principal in this tenant",
    remedy: "Create one; `pulumi up` does that for a Destination.",
    whileNew: true,
  },
  7000215: {
    code: "SECRET_WRONG",
    problem: "Entra refused the client secret",
    remedy: "Use the secret's value, not its id. If it was rotated, export the stack's outputs again.",
    whileNew: true,
  },
  7000222: {
    code: "SECRET_EXPIRED",
    problem: "The client secret has expired",
    remedy: "Rotate it with `pulumi up`, and export the stack's outputs again.",
  },
  70021: {
    code: "SIGN_IN_FAILED",
    problem: "No federated credential of the application matches the token",
    remedy: "Check the credential's issuer and subject.",
    whileNew: true,
  },
  65001: {
    code: "SIGN_IN_FAILED",
    problem: "The application has no consent for one of the services that this command uses",
    remedy:
      "Give it the delegated permission: Item.Read.All of the Power BI Service for Fabric's API, or user_impersonation for Azure Storage or SQL.",
  },
  7000218: {
    code: "SIGN_IN_FAILED",
    problem: "The application does not allow sign-in by device code",
    remedy: "Turn on its public client flows.",
  },
};

export function entraIsBusy(status: number, retryAfter: unknown): FabdestError {
  const details = { transient: true, retryAfterMs: retryAfterMs(retryAfter) };
  return new ApiError(codeForStatus(status, ""), "Signing in", status, "", "", details);
}

/** Turns what Entra or its library said into a code and a remedy. */
export function signInError(cause: unknown, identityIsNew: boolean): FabdestError {
  if (cause instanceof FabdestError) return cause;
  const text = messageOf(cause);
  const number = /AADSTS(\d+)/.exec(text)?.[1];
  const refusal = REFUSALS[number ?? ""];
  if (refusal) {
    const transient = identityIsNew && refusal.whileNew === true;
    return new FabdestError(refusal.code, `${refusal.problem} (AADSTS${number}).`, refusal.remedy, { transient });
  }
  const transient =
    /network|endpoints_resolution|temporarily_unavailable|server_error|throttl|timeout|aborted|\b(429|50\d)\b/i.test(
      text,
    );
  const problem = `Signing in failed: ${text.split("\n")[0]?.replace(/\.?$/, ".")}`;
  return new FabdestError("SIGN_IN_FAILED", problem, "Check the identity's settings with `fabdest doctor`.", {
    transient,
  });
}
