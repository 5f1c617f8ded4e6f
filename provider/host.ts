/** What the stub in a stack's state loads inside Pulumi's provider host. */
import type { dynamic } from "@pulumi/pulumi";
import { destinationContents } from "./destination/contents.js";
import { destinationSettings } from "./destination/settings.js";
import type { Definition } from "./engine/definition.js";
import type { Properties } from "./engine/inputs.js";
import { Lifecycle } from "./engine/lifecycle.js";
import { jobDefinitions } from "./jobs/job.js";
import { application } from "./resources/application.js";
import { clientSecret } from "./resources/client-secret.js";
import { columnMask } from "./resources/column-mask.js";
import { databaseRole } from "./resources/database-role.js";
import { federatedCredential } from "./resources/federated-credential.js";
import { groupMembership } from "./resources/group-membership.js";
import { hashKey } from "./resources/hash-key.js";
import { lakehouse } from "./resources/lakehouse.js";
import { mirroredDatabase } from "./resources/mirrored-database.js";
import { mirroredTable } from "./resources/mirrored-table.js";
import { roleAssignment } from "./resources/role-assignment.js";
import { schema } from "./resources/schema.js";
import { servicePrincipal } from "./resources/service-principal.js";
import { table } from "./resources/table.js";
import { tenantSetting } from "./resources/tenant-setting.js";
import { view } from "./resources/view.js";
import { warehouse } from "./resources/warehouse.js";
import { workspace } from "./resources/workspace.js";

export { closeConnections } from "./engine/deployer.js";

const DEFINITIONS = [
  destinationSettings,
  destinationContents,
  ...Object.values(jobDefinitions),
  application,
  clientSecret,
  columnMask,
  databaseRole,
  view,
  federatedCredential,
  groupMembership,
  hashKey,
  lakehouse,
  mirroredDatabase,
  mirroredTable,
  roleAssignment,
  schema,
  servicePrincipal,
  table,
  tenantSetting,
  warehouse,
  workspace,
];

export function providerFor(type: string): dynamic.ResourceProvider {
  const definition = DEFINITIONS.find((each) => each.type === type);
  if (!definition) throw new Error(`This release of fabric-destination has no resource ${type}. Upgrade the package.`);
  return new Lifecycle(definition as unknown as Definition<Properties, object>);
}
