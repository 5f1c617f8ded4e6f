/** The public face of the local Fabric. */

import type { WriteConflicts } from "./sql/contract.js";

export interface EmulatorOptions {
  /** Holds all state. A new folder gets a ready destination. */
  dir: string;
}

export interface Principal {
  clientId: string;
  clientSecret: string;
  /** The service principal's object id. */
  principalId: string;
}

/** What a client needs to reach a running emulator. Every host is `localhost`, and ports survive a restart. */
export interface EmulatorInfo {
  tenantId: string;
  endpoints: {
    /** Such as `https://localhost:40001`. */
    authority: string;
    /** Ends in `/v1`. */
    fabric: string;
    /** Ends in `/v1.0`. */
    graph: string;
    /** A bare origin. */
    oneLake: string;
    sqlPort: number;
    /** PEM. */
    caCertificate: string;
  };
  capacity: { id: string; displayName: string; region: string };
  /** May create applications and workspaces and change tenant settings. Admin of the ready workspace. */
  deployer: Principal;
  /** The destination that every new folder holds. */
  ready: {
    /** A Contributor on the workspace that has not yet called the Fabric API. */
    runtime: Principal;
    workspaceId: string;
    sqlHost: string;
    warehouse: { id: string; displayName: string };
    /** Has schemas enabled. */
    lakehouse: { id: string; displayName: string };
    /** Running, with the default schema `dbo`. */
    mirroredDatabase: { id: string; displayName: string };
  };
  /** The variables that point `pulumi up` at this emulator, also written to `DIR/env`. */
  env: Record<string, string>;
}

export type Service = "entra" | "graph" | "fabric" | "onelake" | "sql";

export type FaultEffect =
  /** HTTP only: answers with this status and does no work. */
  | { kind: "status"; status: number; code?: string; message?: string; retryAfterSeconds?: number }
  /** HTTP only: does the work as if the request lacked this header, such as `if-match`. */
  | { kind: "ignoreHeader"; name: string }
  /** SQL only: fails as a statement or login does, so an open transaction is rolled back. */
  | { kind: "error"; number: number; message?: string }
  /** Waits before the work, or with `afterWork` between the work and the reply. */
  | { kind: "delay"; ms: number; afterWork?: boolean }
  /** Closes the connection before any work. */
  | { kind: "drop" }
  /** Does the work, then closes the connection without a reply. */
  | { kind: "loseReply" };

export interface Fault {
  service: Service;
  /** A regular expression, tested on a request's `text`. Default: every request. */
  match?: string;
  effect: FaultEffect;
  /** Matching requests to let through first. Default 0. */
  skip?: number;
  /** Default 1. */
  times?: number;
}

export interface LoggedRequest {
  service: Service;
  /** `METHOD /path?query`, followed for a rename by ` FROM <source>`; or the SQL text; or `LOGIN <database>`. */
  text: string;
  /** The kind of the fault that struck it. */
  fault?: FaultEffect["kind"];
  /** HTTP only, once answered. */
  status?: number;
  /** The JSON bodies, for the `fabric` service only: the others carry secrets or data. */
  requestBody?: unknown;
  replyBody?: unknown;
}

/** Timings that tests lengthen. The defaults are as quick as the facts allow. */
export interface EmulatorSettings {
  tokenLifetimeSeconds: number;
  /** How long a new application, service principal or secret stays invisible. */
  entraLagMs: number;
  /** How long a long-running operation, an SQL endpoint's provisioning and each mirroring state take. */
  operationMs: number;
  /** How long a deleted item holds its name. */
  nameHoldMs: number;
  /** Entries per page of every list. */
  pageSize: number;
  mirroringPollMs: number;
  /** Whether the newest applied file stays in its table folder. Fabric has been seen to do both. */
  keepLastMirroredFile: boolean;
  /**
   * Which overlapping transactions conflict. `file`: those that change or delete the same row, and never inserts.
   * `table`: any two that update, delete from or merge into one table.
   */
  writeConflicts: WriteConflicts;
  /** Added to each SQL statement that reads or changes a table, or begins or ends a transaction. */
  statementMs: number;
  /** The deployer's permission in Graph, `Application.ReadWrite.*`. With `OwnedBy` it changes only what it owns. */
  applicationPermission: "All" | "OwnedBy";
}

/** What tests can do to an emulator, in this process or another. */
export interface EmulatorControl {
  inject(fault: Fault): Promise<void>;
  clearFaults(): Promise<void>;
  /** The most recent requests, oldest first. */
  requests(): Promise<LoggedRequest[]>;
  clearRequests(): Promise<void>;
  configure(settings: Partial<EmulatorSettings>): Promise<void>;
  /** Pauses or resumes a capacity; by default the ready one. */
  setCapacityPaused(paused: boolean, capacityId?: string): Promise<void>;
  addCapacity(capacity: { displayName: string; region: string }): Promise<{ id: string }>;
  addGroup(group: { displayName: string }): Promise<{ id: string }>;
  /** Shares an item as a person does in the portal, since no API can. `Read` lets them connect, and no more. */
  shareItem(share: { itemId: string; principalId: string; permission: "Read" | "ReadData" }): Promise<void>;
  /** Signs the tenant's one user in for a device code. The user is a Contributor on the ready workspace. */
  approveDeviceCode(userCode: string): Promise<void>;
  /** Moves the emulator's clock forward, which ages tokens, secrets and the 30-day API call. */
  advanceClock(seconds: number): Promise<void>;
  /** Runs one pass of the mirroring engine and waits for it. */
  applyMirroring(): Promise<void>;
  /** Open SQL sessions now, and the most there have been since `clearRequests`. */
  sqlSessions(): Promise<{ open: number; peak: number }>;
}

export interface Emulator {
  info: EmulatorInfo;
  control: EmulatorControl;
  /**
   * Stops a started emulator; only lets go of one that was found running.
   * One that `openEmulator` started first waits until everyone who found it has let go.
   */
  close(): Promise<void>;
}
