import { z } from "zod";
import type { EmulatorControl } from "../api.js";
import type { UserSignIn } from "../entra/users.js";
import type { Replication } from "../replication.js";
import type { TdsServer } from "../tds/contract.js";
import { newCapacity, newGroup } from "../tenant/records.js";
import { byId, type Tenant } from "../tenant/tenant.js";
import type { Traffic } from "../traffic.js";

const duration = z
  .number()
  .min(0)
  .max(2 ** 31 - 1);
const count = z.int().min(0);
const name = z.string().min(1);

const settingsSchema = z
  .strictObject({
    tokenLifetimeSeconds: count.min(1),
    entraLagMs: duration,
    operationMs: duration,
    nameHoldMs: duration,
    pageSize: count.min(1),
    mirroringPollMs: duration,
    keepLastMirroredFile: z.boolean(),
    writeConflicts: z.enum(["file", "table"]),
    statementMs: duration,
    applicationPermission: z.enum(["All", "OwnedBy"]),
  })
  .partial();

const faultSchema = z
  .strictObject({
    service: z.enum(["entra", "graph", "fabric", "onelake", "sql"]),
    match: z.string().optional(),
    effect: z.discriminatedUnion("kind", [
      z.strictObject({
        kind: z.literal("status"),
        status: z.int().min(400).max(599),
        code: name.optional(),
        message: z.string().optional(),
        retryAfterSeconds: z.number().min(0).optional(),
      }),
      z.strictObject({ kind: z.literal("ignoreHeader"), name }),
      z.strictObject({ kind: z.literal("error"), number: count, message: z.string().optional() }),
      z.strictObject({ kind: z.literal("delay"), ms: duration, afterWork: z.boolean().optional() }),
      z.strictObject({ kind: z.literal(["drop", "loseReply"]) }),
    ]),
    skip: count.optional(),
    // JSON turns Infinity into null on its way from another process.
    times: z.preprocess((times) => (times === null || times === Infinity ? 2 ** 52 : times), count.min(1).optional()),
  })
  .refine(
    ({ service, effect }) => !(service === "sql" ? ["status", "ignoreHeader"] : ["error"]).includes(effect.kind),
    'The effects "status" and "ignoreHeader" are for HTTP services, and "error" is for sql',
  );

const shareSchema = z.strictObject({
  itemId: z.guid(),
  principalId: z.guid().toLowerCase(),
  permission: z.enum(["Read", "ReadData"]),
});

function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (!result.success) throw new Error(z.prettifyError(result.error));
  return result.data;
}

interface Parts {
  tenant: Tenant;
  traffic: Traffic;
  users: UserSignIn;
  replication: Replication;
  tds: TdsServer;
}

export function createControl({ tenant, traffic, users, replication, tds }: Parts): EmulatorControl {
  const { state } = tenant;
  return {
    inject: async (fault) => traffic.inject(checked(faultSchema, fault)),
    clearFaults: async () => traffic.clearFaults(),
    requests: async () => traffic.requests(),
    async clearRequests() {
      traffic.clearRequests();
      tds.resetPeak();
    },
    async configure(settings) {
      const given = Object.entries(checked(settingsSchema, settings)).filter(([, value]) => value !== undefined);
      Object.assign(state.settings, Object.fromEntries(given));
      tenant.save();
      replication.schedule();
    },
    async setCapacityPaused(paused, capacityId) {
      const capacity = tenant.capacity(capacityId ?? state.ready.capacityId);
      if (!capacity) throw new Error(`There is no capacity ${capacityId}.`);
      capacity.paused = checked(z.boolean(), paused);
      if (paused) replication.pauseCapacity(capacity);
      tenant.save();
    },
    async addCapacity(input) {
      const { displayName, region } = checked(z.strictObject({ displayName: name, region: name }), input);
      const capacity = newCapacity(displayName, region);
      state.capacities.push(capacity);
      tenant.save();
      return { id: capacity.id };
    },
    async addGroup(input) {
      const group = newGroup(checked(z.strictObject({ displayName: name }), input).displayName);
      state.groups.push(group);
      tenant.save();
      return { id: group.id };
    },
    async shareItem(input) {
      const { itemId, ...share } = checked(shareSchema, input);
      const item = byId(state.items, itemId);
      if (!item) throw new Error(`There is no item ${itemId}.`);
      item.shares = [...(item.shares ?? []).filter(({ principalId }) => principalId !== share.principalId), share];
      tenant.save();
    },
    approveDeviceCode: async (userCode) => users.approve(userCode),
    async advanceClock(seconds) {
      state.clockOffsetMs += checked(z.number().min(0).max(1e10), seconds) * 1000;
      tenant.save();
    },
    applyMirroring: () => replication.applyAll(),
    sqlSessions: async () => tds.sessions(),
  };
}
