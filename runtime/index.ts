export { type ErrorCode, FabdestError } from "../core/errors.js";
export type { Log } from "../core/log.js";
export type { Manifest, ManifestInput } from "../core/manifest/index.js";
export type { MirrorInput } from "../core/manifest/mirror.js";
export { type ConnectOptions, connect, type Runtime } from "./connect.js";
export { doctor, type Finding } from "./doctor/doctor.js";
export { type EraseOptions, erase, liftErasure, type Receipt } from "./erase.js";
export {
  type DiscardCount,
  listDiscards,
  type Restored,
  type RestoreOptions,
  restoreDiscards,
} from "./jobs/events/discards.js";
export * from "./jobs/events/index.js";
export { type Expired, expireEvents } from "./jobs/events/retention.js";
export { connectLandingZone, type LandingZoneAccess } from "./jobs/mirror/bare-url.js";
export type { Change, ChangeFeed, FeedOptions } from "./jobs/mirror/changes.js";
export { type MirrorOptions, type MirrorTarget, mirror, mirrorChanges } from "./jobs/mirror/index.js";
export {
  type CaptureOptions,
  type CaptureResult,
  dropPostgresSlot,
  mirrorPostgres,
} from "./jobs/mirror/postgres/index.js";
export type { MirrorResult } from "./jobs/mirror/run.js";
export { type MirroredDatabaseStatus, type MirroredTableStatus, mirrorStatus } from "./jobs/mirror/status.js";
export { type Difference, type VerifyOptions, type VerifyResult, verify } from "./jobs/mirror/verify/index.js";
export type { SyncCounts } from "./jobs/sync/modes.js";
export { declaredSync, type SyncOptions, type SyncRequest, type SyncResult, sync, syncJob } from "./jobs/sync/sync.js";
export { type ListedWorkspace, list } from "./list.js";
export { type QueryRow, type QueryTarget, query } from "./query.js";
export { type Service, type ServiceOptions, startService } from "./service/index.js";
export { type JobOutcome, type OnceOptions, runOnce } from "./service/once.js";
export type { ServiceState } from "./service/state.js";
export { type Status, status } from "./status.js";
