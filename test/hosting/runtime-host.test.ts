import { randomUUID } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { describe, expect, test } from "vitest";
import { unpackOutputs } from "../../core/manifest/packed.js";
import { hostedManifest, secretValue } from "../../provider/azure/hosted-manifest.js";
import { EventHubsQueue, RuntimeHost } from "../../provider/azure/index.js";
import { containerOf, deploy, HOST_CLIENT_ID, KEYS, SUBSCRIPTION } from "./azure-mocks.js";

const location = "westeurope";
const item = { workspaceId: randomUUID(), id: randomUUID() };
const stream = { namespace: "web", sources: { site: { writeKey: "write-key" } } };
const sync = { table: "dbo.customers", key: ["id"], mode: "upsert" };
const manifest = {
  version: 1,
  identity: { method: "secret", tenantId: "tenant", clientId: "client", clientSecret: "first-secret" },
  warehouses: { main: { item, staging: item, sql: { host: "sql.test", database: "main" } } },
  events: { web: stream },
  syncs: { customers: sync },
};
const required = { location, manifest, image: "acme.registry.test/fabdest:1" };

function outputsOf({ url, egressIp, spool, appNames }) {
  return { url, egressIp, spool, appNames };
}
const host = (args = {}, name = "main") => deploy(() => outputsOf(new RuntimeHost(name, { ...required, ...args })));
const keptTypes = ({ resources }) => resources.flatMap(({ type, kept }) => (kept ? [type] : [])).sort();

describe("RuntimeHost", () => {
  test("runs one replica, with only the collector exposed, and only over TLS", async () => {
    const stack = await host();
    const { configuration, template, variables } = containerOf(stack, "main");
    expect(stack.outputs.url).toBe("https://main1a2b3c4d.apps.test");
    expect(configuration.ingress).toEqual({
      external: true,
      targetPort: 8080,
      transport: "http",
      allowInsecure: false,
    });
    expect(configuration.activeRevisionsMode).toBe("Single");
    expect(template.scale).toEqual({ minReplicas: 1, maxReplicas: 1 });
    expect(template.terminationGracePeriodSeconds).toBeGreaterThan(Number(variables.FABDEST_DRAIN_SECONDS));
    expect(JSON.parse(variables.FABDEST_OUTPUTS)).toEqual(manifest);
  });

  test("has no ingress without a stream", async () => {
    const stack = await host({ manifest: { ...manifest, events: {} } });
    expect(containerOf(stack, "main").configuration.ingress).toBeUndefined();
    expect(stack.outputs.url).toBeUndefined();
  });

  test("starts a new revision for a rotated secret, and none when nothing changed", async () => {
    const rotated = { ...manifest, identity: { ...manifest.identity, clientSecret: "second-secret" } };
    const [first, same, second] = [await host(), await host(), await host({ manifest: rotated })].map((stack) =>
      containerOf(stack, "main"),
    );
    expect(same).toEqual(first);
    expect(second.template).not.toEqual(first.template);
    expect(second.variables.FABDEST_OUTPUTS).toContain("second-secret");
    const [[before], [after]] = [first.configuration.secrets, second.configuration.secrets];
    expect(after.name).toBe(before.name);
    expect(after.keyVaultUrl.endsWith(`/${second.variables.FABDEST_OUTPUTS_VERSION}`)).toBe(true);
  });

  test("leaves no secret in plain state, though the manifest was not marked as one", async () => {
    const { resources } = await host();
    for (const secret of ["first-secret", "write-key", KEYS.storage, KEYS.logs]) {
      expect(JSON.stringify(resources.map(({ inputs }) => inputs))).toContain(secret);
      expect(resources.map(({ plain }) => plain).join()).not.toContain(secret);
    }
  });

  test("does not make its URL a secret because the manifest is one", async () => {
    const { outputs } = await deploy(() =>
      pulumi.isSecret(new RuntimeHost("main", { ...required, manifest: pulumi.secret(manifest) }).url),
    );
    expect(outputs).toBe(false);
  });

  test("grants the identity its vault and its registry before the app starts", async () => {
    const registryId =
      "/subscriptions/other/resourceGroups/images/providers/Microsoft.ContainerRegistry/registries/acme";
    const { one } = await host({ registryId });
    const roles = "providers/Microsoft.Authorization/roleDefinitions";
    expect(one("authorization:RoleAssignment", "main-read-secrets").inputs).toMatchObject({
      principalId: "host-principal",
      scope: `${SUBSCRIPTION}/keyvault:Vault/main1a2b3c4d`,
      roleDefinitionId: `${SUBSCRIPTION}/${roles}/4633458b-17de-408a-b874-0445c86b69e6`,
    });
    expect(one("authorization:RoleAssignment", "main-pull-images").inputs).toMatchObject({
      scope: registryId,
      roleDefinitionId: `/subscriptions/other/${roles}/7f951dda-4ed3-4680-a7ca-43fe172d538d`,
    });
    expect(one("authorization:RoleAssignment", "main-read-images").inputs).toMatchObject({
      scope: registryId,
      roleDefinitionId: `/subscriptions/other/${roles}/b93aa761-3e63-49ed-ac28-beffa264f7ac`,
    });
    const { inputs, after } = one("app:ContainerApp");
    const [identity] = inputs.identity.userAssignedIdentities;
    expect(after).toEqual(expect.arrayContaining(["main-read-secrets", "main-pull-images"]));
    expect(inputs.configuration.registries).toEqual([{ server: "acme.registry.test", identity }]);
    expect(inputs.configuration.secrets[0].identity).toBe(identity);
  });

  test("lets its identity read the storage accounts that it is given", async () => {
    const id = "/subscriptions/data/resourceGroups/sap/providers/Microsoft.Storage/storageAccounts/acme";
    const stack = await host({ storageAccounts: { acme: id } });
    expect(stack.one("authorization:RoleAssignment", "main-acme-read-blobs").inputs).toMatchObject({
      principalId: "host-principal",
      scope: id,
      roleDefinitionId: expect.stringMatching(/^\/subscriptions\/data\/.*\/2a2b9908-6ea1-4ae2-8e65-a410df84e7d1$/),
    });
    expect(stack.one("app:ContainerApp").after).toContain("main-acme-read-blobs");
    expect(containerOf(stack, "main").variables.FABDEST_STORAGE_IDENTITY).toBe(HOST_CLIENT_ID);
  });

  test("keeps the spool on destroy, and the group whose deletion would take it along", async () => {
    const stack = await host();
    const { template, volumeMounts, variables } = containerOf(stack, "main");
    expect(keptTypes(stack)).toEqual([
      "keyvault:Secret",
      "resources:ResourceGroup",
      "storage:FileShare",
      "storage:StorageAccount",
    ]);
    expect(volumeMounts).toEqual([{ volumeName: template.volumes[0].name, mountPath: variables.FABDEST_STATE_DIR }]);
    expect(keptTypes(await host({ deleteOnDestroy: true }))).toEqual(["keyvault:Secret"]);
  });

  test("mounts the spool that an earlier stack left", async () => {
    const { spool } = (await host({}, "old")).outputs;
    const { all, one } = await host({ spool });
    expect(all("storage:StorageAccount")).toEqual([]);
    expect(one("app:ManagedEnvironmentsStorage").inputs.properties.azureFile).toMatchObject({
      accountName: "old1a2b3c4d",
      shareName: "spool",
    });
  });

  test("gains a fixed egress address without a change to the environment, and so to the URL", async () => {
    const [without, fixed] = [await host(), await host({ fixedEgressIp: true })];
    expect([without.outputs.egressIp, fixed.outputs.egressIp]).toEqual([undefined, "192.0.2.7"]);
    expect(without.all("network:NatGateway")).toEqual([]);
    expect(fixed.one("network:Subnet").inputs.natGateway.id).toContain("network:NatGateway");
    expect(fixed.one("network:NatGateway").inputs.publicIpAddresses[0].id).toContain("network:PublicIPAddress");
    expect(fixed.one("app:ManagedEnvironment").inputs).toEqual(without.one("app:ManagedEnvironment").inputs);
  });

  test("uses a group, a subnet and an identity that it is given", async () => {
    const identity = { id: "identity-id", clientId: "mine", principalId: "my-principal", tenantId: "tenant" };
    const managed = { ...manifest, identity: { method: "managed" } };
    const stack = await host({ resourceGroupName: "shared", subnetId: "subnet-id", identity, manifest: managed });
    expect(stack.resources.filter(({ type }) => /^(resources|network|managedidentity):/.test(type))).toEqual([]);
    expect(stack.one("app:ManagedEnvironment").inputs).toMatchObject({
      resourceGroupName: "shared",
      vnetConfiguration: { infrastructureSubnetId: "subnet-id" },
    });
    const { variables } = containerOf(stack, "main");
    expect(JSON.parse(variables.FABDEST_OUTPUTS).identity).toEqual({ method: "managed", clientId: "mine" });
  });

  test("previews every resource while the manifest is still unknown", async () => {
    const declared = ({ resources }) => resources.map(({ type, name }) => `${type} ${name}`).sort();
    const program = () => {
      const { kafka } = new EventHubsQueue("queue", { location });
      const events = { web: { ...stream, kafka } };
      return new RuntimeHost("main", { ...required, manifest: pulumi.output({ ...manifest, events }), maxReplicas: 2 })
        .url;
    };
    expect(declared(await deploy(program, { preview: true }))).toEqual(declared(await deploy(program)));
  });

  test.each(["a", "my-host", "sixteen-letters1"])("gives Azure valid names for %s", async (name) => {
    const stack = await host({ manifest: { ...manifest, events: {} }, maxReplicas: 2 }, name);
    expect(stack.outputs.appNames).toEqual([`${name}1a2b3c4d`, `${name}-jobs1a2b3c4d`]);
  });

  test.each([
    ["Main", {}, /cannot be named after "Main"/],
    ["seventeen-letters", {}, /at most 16/],
    ["main", { image: undefined }, /image: This is required/],
    ["main", { replicas: 3 }, /replicas/],
    ["main", { cpu: 0.6 }, /cpu/],
    ["main", { minReplicas: 3, maxReplicas: 2 }, /less than minReplicas/],
    ["main", { subnetId: "mine", fixedEgressIp: true }, /NAT gateway of your own/],
    ["main", { environment: { FABDEST_STATE_DIR: "/tmp" } }, /FABDEST_STATE_DIR: The host sets this/],
    ["main", { environment: { PASSWORD: pulumi.secret("x") } }, /secrets belong in the Destination/],
  ])("refuses mistake %#", async (name, args, message) => {
    await expect(host(args, name)).rejects.toThrow(message);
  });
});

describe("scale-out", () => {
  const scaled = () =>
    deploy(() => {
      const { kafka } = new EventHubsQueue("queue", { location, partitions: 6 });
      const events = { web: { ...stream, kafka } };
      return outputsOf(
        new RuntimeHost("main", { ...required, manifest: pulumi.output({ ...manifest, events }), maxReplicas: 6 }),
      );
    });

  test("spreads events over many replicas, and leaves syncs to one that cannot be reached", async () => {
    const stack = await scaled();
    const [collector, jobs] = [containerOf(stack, "main"), containerOf(stack, "main-jobs")];
    const [collected, scheduled] = [collector, jobs].map(({ variables }) => JSON.parse(variables.FABDEST_OUTPUTS));
    expect(collector.template.scale).toMatchObject({ minReplicas: 1, maxReplicas: 6, rules: [{ name: "requests" }] });
    expect(collected.syncs).toEqual({});
    expect(collected.events.web.kafka).toMatchObject({
      brokers: ["queue1a2b3c4d.servicebus.test:9093"],
      topic: "events",
      sasl: { username: "$ConnectionString", password: KEYS.hub },
    });
    expect(jobs.template.scale).toEqual({ minReplicas: 1, maxReplicas: 1 });
    expect(jobs.configuration.ingress).toBeUndefined();
    expect([Object.keys(scheduled.events), Object.keys(scheduled.syncs)]).toEqual([[], ["customers"]]);
    expect(stack.outputs.url).toBe((await host()).outputs.url);
  });

  test("runs no replica of the second app while there is no sync or mirror", async () => {
    const stack = await host({ manifest: { ...manifest, events: {}, syncs: {} }, maxReplicas: 2 });
    expect(containerOf(stack, "main-jobs").template.scale).toEqual({ minReplicas: 0, maxReplicas: 1 });
  });

  test("keeps the hub on destroy, and gives a secret key that cannot manage it", async () => {
    const stack = await deploy(() => pulumi.isSecret(new EventHubsQueue("queue", { location, partitions: 6 }).kafka));
    expect(stack.outputs).toBe(true);
    expect(keptTypes(stack)).toEqual(["eventhub:EventHub", "eventhub:Namespace", "resources:ResourceGroup"]);
    expect(stack.one("eventhub:EventHub").inputs.partitionCount).toBe(6);
    expect(stack.one("eventhub:EventHubAuthorizationRule").inputs.rights).toEqual(["Listen", "Send"]);
  });
});

describe("the hosted manifest", () => {
  const facts = {
    folders: ["/data"],
    storageAccounts: ["acme"],
    clientId: HOST_CLIENT_ID,
    variables: ["KEY"],
    maxReplicas: 1,
  };
  const keyFrom = (env) => ({ events: { web: { ...stream, sources: { site: { writeKey: { env } } } } } });

  test.each([
    [{ identity: { method: "azureCli" } }, {}, /azureCli cannot work/],
    [{ identity: { method: "federated", tenantId: "t", clientId: "c" } }, {}, /federated cannot work/],
    [{ identity: { method: "managed", clientId: "another" } }, {}, /same `identity`/],
    [keyFrom("UNSET"), {}, /variable UNSET/],
    [{}, { maxReplicas: 2 }, /stream web uses the disk spool/],
  ])("is refused where it could not run: %j %j", (change, hostChange, message) => {
    expect(() => hostedManifest({ ...manifest, ...change }, { ...facts, ...hostChange })).toThrow(message);
  });

  const reading = (source) => ({ ...manifest, syncs: { customers: { ...sync, source: { kind: "file", ...source } } } });
  test.each([
    [{ path: "customers.csv" }, /customers.csv, which the host's container cannot reach.*lakehouse:/],
    [{ path: "/data/../etc/a.csv" }, /cannot reach/],
    [{ path: "/database/a.csv" }, /cannot reach/],
    [{ path: "-" }, /cannot reach/],
    [{ path: "s3://drop/a.csv" }, /store.accessKeyId/],
    [{ path: "s3://drop/a.csv", store: { accessKeyId: "id", secretAccessKey: { env: "S3" } } }, /variable S3/],
    [{ path: "az://drop/a.csv" }, /Name the account/],
    [{ path: "abfss://drop@other.dfs.core.windows.net/a.csv" }, /storageAccounts: \{ other: ID/],
  ])("is refused with a source that the container cannot read: %j", (source, message) => {
    expect(() => hostedManifest(reading(source), facts)).toThrow(message);
  });

  test.each([
    { path: "/data/in/a.csv" },
    { path: "lakehouse://main/Files/a.csv" },
    { path: "https://acme.blob.core.windows.net/drop/a.csv" },
    { path: "https://other.blob.core.windows.net/drop/a.csv", store: { sas: "sig=1" } },
  ])("may read %j", (source) => expect(hostedManifest(reading(source), facts)).toEqual(reading(source)));

  test("may use a variable that is set, and may call a column `env`", () => {
    const syncs = { customers: { ...sync, constants: { env: "production" } } };
    const declared = { ...manifest, ...keyFrom("KEY"), syncs };
    expect(hostedManifest(declared, facts)).toEqual(declared);
  });

  test("is packed once it outgrows a Key Vault secret, and refused when that is not enough", () => {
    const withSyncs = (count, table) => ({
      ...manifest,
      syncs: Object.fromEntries(Array.from({ length: count }, (_, n) => [`s${n}`, { ...sync, table: table(n) }])),
    });
    const large = withSyncs(1000, (n) => `dbo.table_${n}`);
    expect(secretValue(large).length).toBeLessThan(25_000);
    expect(JSON.parse(unpackOutputs(secretValue(large)))).toEqual(large);
    expect(() => unpackOutputs(secretValue(large).slice(0, -40))).toThrow(/damaged/);
    expect(() => secretValue(withSyncs(2000, () => `dbo.[${randomUUID()}]`))).toThrow(/several Destinations/);
  });
});
