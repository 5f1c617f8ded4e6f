import { randomBytes, randomUUID } from "node:crypto";
import { expect, it } from "vitest";
import { getItem, listItems } from "../../fabric/control/items.js";
import { doctor } from "../../runtime/index.js";

export function restCases(live) {
  it.each(["fabric", "oneLake", "sql"])("Entra gives a token for %s", async (audience) => {
    expect((await live.fabric.tokens.get(audience)).expiresOnTimestamp).toBeGreaterThan(Date.now());
  });

  it("a workspace shows its capacity's region, and lists its items", async () => {
    expect(live.workspace.capacityRegion).toBe(live.capacity.region);
    const items = await listItems(live.fabric.rest, live.workspace.id, "items");
    expect(items.map(({ type }) => type)).toEqual(
      expect.arrayContaining(["Warehouse", "Lakehouse", "MirroredDatabase"]),
    );
  });

  it("an item that does not exist is told from one that cannot be reached", async () => {
    const address = { workspaceId: live.workspace.id, id: randomUUID() };
    expect(await getItem(live.fabric.rest, "warehouses", address)).toBeUndefined();
  });

  it("a lakehouse with schemas names its default schema", async () => {
    const { properties } = await getItem(live.fabric.rest, "lakehouses", live.items.lakehouses.live.item);
    expect(properties.defaultSchema).toBe("dbo");
  });

  it("the doctor finds nothing wrong with new items", async () => {
    const findings = await doctor(live.runtime);
    expect(findings.filter(({ status }) => status === "failed")).toEqual([]);
    expect(findings).toContainEqual(expect.objectContaining({ check: "COPY INTO", status: "ok" }));
  });
}

export function oneLakeCases(live) {
  const put = async (path, text) => {
    await live.files.upload(path, [Buffer.from(text)]);
    return path;
  };
  const textOf = async (path) => (await live.files.read(path))?.content.toString();

  it("the flush on the last append commits every block", async () => {
    const blocks = [randomBytes(9 * 2 ** 20), randomBytes(1000)];
    await live.files.upload("Files/blocks", blocks);
    expect((await live.files.read("Files/blocks")).content.equals(Buffer.concat(blocks))).toBe(true);
    expect((await live.files.read("Files/blocks", { offset: blocks[0].length, bytes: 1000 })).content).toEqual(
      blocks[1],
    );
  });

  it("a range is answered as a range, also one that ends with the file", async () => {
    const path = await put("Files/ranged", "0123456789");
    const parts = [0, 7].map((offset) => live.files.read(path, { offset, bytes: 3 }));
    expect((await Promise.all(parts)).map(({ content }) => content.toString())).toEqual(["012", "789"]);
  });

  it("a missing path is told from a missing item", async () => {
    const { files } = live;
    const answers = [await files.read("Files/no"), await files.stat("Files/no"), await files.list("Files/no")];
    expect(answers).toEqual([undefined, undefined, undefined]);
    const elsewhere = await live.fabric.oneLake({ workspaceId: live.workspace.id, id: randomUUID() });
    await expect(elsewhere.read("Files/no")).rejects.toThrow(/in OneLake was answered with 40/);
  });

  it("a name keeps its odd characters, and a list gives the ETag that a read gives", async () => {
    const name = "a b%20?#+é.txt";
    expect(await live.files.rename(await put("Files/names/_é %.tmp", "x"), `Files/names/${name}`)).toBe("renamed");
    const { etag } = await live.files.read(`Files/names/${name}`);
    expect(await live.files.list("Files/names")).toMatchObject([{ name, etag, bytes: 1, isDirectory: false }]);
  });

  it("a rename replaces only the version that it names", async () => {
    const state = await put("Files/swap/state", "1");
    const { etag } = await live.files.read(state);
    const [second, third] = [await put("Files/swap/2", "2"), await put("Files/swap/3", "3")];
    expect(await live.files.rename(second, state)).toBe("conflict");
    expect(await live.files.rename(second, state, etag)).toBe("renamed");
    expect(await live.files.rename(third, state, etag)).toBe("conflict");
    expect(await live.files.rename(third, "Files/swap/gone", etag)).toBe("conflict");
    expect(await live.files.rename(second, "Files/swap/other")).toBe("sourceMissing");
    expect([await textOf(state), await textOf(third)]).toEqual(["2", "3"]);
  });

  it("of renames that race for one name or one version, exactly one wins", async () => {
    for (const round of ["name", "version"]) {
      const etag = (await live.files.stat("Files/race/won"))?.etag;
      const paths = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => put(`Files/race/${round}${n}`, `${n}`)));
      const outcomes = await Promise.all(paths.map((path) => live.files.rename(path, "Files/race/won", etag)));
      expect(outcomes.toSorted()).toEqual([...Array(5).fill("conflict"), "renamed"]);
      expect(await textOf("Files/race/won")).toBe(`${outcomes.indexOf("renamed") + 1}`);
    }
  });

  it("a folder keeps its ETag when it is created again or written into", async () => {
    await live.files.createFolder("Files/folder");
    const { etag } = await live.files.stat("Files/folder");
    await live.files.createFolder("Files/folder");
    await put("Files/folder/file", "x");
    expect(await live.files.stat("Files/folder")).toMatchObject({ etag, isDirectory: true });
  });

  it("a delete heeds its ETag, and takes a whole folder", async () => {
    const { etag } = await live.files.read(await put("Files/old/deep/file", "1"));
    await put("Files/old/deep/file", "2");
    expect(await live.files.remove("Files/old/deep/file", { etag })).toBe(false);
    expect(await live.files.remove("Files/old", { recursive: true, etag })).toBe(false);
    const folder = await live.files.stat("Files/old");
    expect(await live.files.remove("Files/old", { recursive: true, etag: folder.etag })).toBe(true);
    expect(await live.files.stat("Files/old")).toBeUndefined();
  });
}
