import { errors, type JWTPayload, jwtVerify, SignJWT } from "jose";
import type { Tenant } from "./tenant.js";

/** What a token can be for. `appId` is the resource's own application, by which delegated permissions name it. */
export const RESOURCES = {
  fabric: {
    audience: "https://api.fabric.microsoft.com",
    appId: "00000009-0000-0000-c000-000000000000",
    permissionId: "d2bc95fc-440e-4b0e-bafd-97182de7aef5",
  },
  sql: { audience: "https://database.windows.net", appId: "022907d3-0f1b-48f7-badc-1ba6abab6d66" },
  management: { audience: "https://management.azure.com", appId: "797f4846-ba00-4fd7-ba43-dac1f8f63013" },
  onelake: {
    audience: "https://storage.azure.com",
    appId: "e406a681-f3d4-42a8-90b6-c2b029497af1",
    permissionId: "03e0da56-190b-40ad-a80c-ea378c433f7f",
  },
  graph: {
    audience: "https://graph.microsoft.com",
    appId: "00000003-0000-0000-c000-000000000000",
    permissionId: "e1fe6dd8-ba31-4d61-89e7-88639da4683d",
  },
} as const;

export interface Caller {
  id: string;
  type: "User" | "ServicePrincipal";
}

export type TokenProblem = "expired" | "audience" | "invalid";

export function signToken(tenant: Tenant, claims: JWTPayload, lifetimeSeconds: number): Promise<string> {
  const now = tenant.now() / 1000;
  return new SignJWT({
    ...claims,
    tid: tenant.state.tenantId,
    iat: Math.floor(now),
    exp: Math.ceil(now + lifetimeSeconds),
  })
    .setProtectedHeader({ alg: "HS256", typ: "JWT" })
    .sign(Buffer.from(tenant.state.signingKey));
}

export async function verifyToken(tenant: Tenant, token: string, audience: string): Promise<JWTPayload | TokenProblem> {
  try {
    const options = { audience, currentDate: new Date(tenant.now()) };
    return (await jwtVerify(token, Buffer.from(tenant.state.signingKey), options)).payload;
  } catch (error) {
    if (error instanceof errors.JWTExpired) return "expired";
    return error instanceof errors.JWTClaimValidationFailed && error.claim === "aud" ? "audience" : "invalid";
  }
}

/** Who holds this access token, or what is wrong with it. */
export async function identify(
  tenant: Tenant,
  token: string,
  resource: keyof typeof RESOURCES,
): Promise<Caller | TokenProblem> {
  const claims = await verifyToken(tenant, token, RESOURCES[resource].audience);
  if (typeof claims === "string") return claims;
  return { id: String(claims.oid), type: claims.idtyp === "user" ? "User" : "ServicePrincipal" };
}
