/** What the product assumes of Fabric. docs/assumptions.md lists these cases by their groups. */
import { describe } from "vitest";
import { accessCases, entraCases } from "./access.js";
import { eventCases, lakehouseCases, mirroringCases, syncCases } from "./jobs.js";
import { oneLakeCases, restCases } from "./services.js";
import { ledgerCases, loadingCases, sqlCases } from "./warehouse.js";
import { useWorkspace } from "./workspace.js";

const live = useWorkspace();

describe("REST", () => restCases(live));
describe("OneLake", () => oneLakeCases(live));
describe("SQL", () => sqlCases(live));
describe("loading", () => loadingCases(live));
describe("ledger", () => ledgerCases(live));
describe("sync", () => syncCases(live));
describe("events", () => eventCases(live));
describe("lakehouse", () => lakehouseCases(live));
describe("mirroring", () => mirroringCases(live));
describe("access", () => accessCases(live));
describe("Entra", () => entraCases(live));
