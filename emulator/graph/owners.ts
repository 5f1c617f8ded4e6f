/** Who owns an application or a service principal, which decides what Application.ReadWrite.OwnedBy may change. */
import { z } from "zod";
import { parse, Refusal } from "../http/refusal.js";
import type { Answer, Call } from "../http/router.js";
import type { DirectoryObject } from "../tenant/state.js";
import { byId, type Tenant } from "../tenant/tenant.js";
import { found, list } from "./odata.js";

const OWNERS = "owners@odata.bind";
const bindingSchema = z.looseObject({
  [OWNERS]: z.array(z.url().regex(/\/v1\.0\/directoryObjects\/[^/]+$/)).default([]),
});

/** Splits a create's body. A POST makes its caller an owner; an upsert is not documented to, so here it does not. */
export function ownersIn(tenant: Tenant, call: Call, form: "post" | "upsert"): { ownerIds: string[]; body: unknown } {
  const { [OWNERS]: links, ...body } = parse(bindingSchema, call.body);
  const known = [tenant.state.user, ...tenant.visible(tenant.state.servicePrincipals)];
  const named = links.map((link) => link.replace(/.*\//, "")).map((id) => found(byId(known, id), id).id);
  return { ownerIds: [...new Set(form === "post" ? [call.caller.id, ...named] : named)], body };
}

export function requireOwner<T extends DirectoryObject>(tenant: Tenant, { caller }: Call, object: T): T {
  if (tenant.settings.applicationPermission === "All" || object.ownerIds?.includes(caller.id)) return object;
  throw new Refusal(403, "Authorization_RequestDenied", "Insufficient privileges to complete the operation.");
}

export function listOwners(tenant: Tenant, call: Call, { ownerIds = [] }: DirectoryObject): Answer {
  return list(
    tenant,
    call,
    ownerIds.map((id) => ({ id })),
    [],
  );
}
