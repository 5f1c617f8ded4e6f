/** Copies what the product has stored out of a local Fabric, and into another. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { formatColumnType } from "../../core/column-types.js";
import { pick } from "../../core/manifest/index.js";
import type { WarehouseSettings } from "../../core/manifest/items.js";
import { readTables } from "../../fabric/sql/catalog.js";
import { columnDefinition, createSchemaIfMissing, nameList, quoteTable, quoteText } from "../../fabric/sql/render.js";
import { query } from "../../runtime/index.js";

const LANDING_ZONE = "Files/LandingZone";
const landingZoneOf = ({ runtime }) => runtime.fabric.oneLake(runtime.manifest.mirroredDatabases.local.item);

/** One statement on each line. */
export async function dumpWarehouse(runtime, schemas: string[]): Promise<string> {
  const sql = await runtime.fabric.sql(
    pick<WarehouseSettings>(runtime.manifest.warehouses, undefined, "warehouse")[1].sql,
  );
  const statements = schemas.map(createSchemaIfMissing);
  for (const schema of schemas) {
    for (const [table, columns] of await readTables(sql, schema)) {
      const name = quoteTable({ schema, table });
      statements.push(`CREATE TABLE ${name} (${columns.map(columnDefinition).join(", ")})`);
      for (const row of await query(runtime, `SELECT ${nameList(columns.map((column) => column.name))} FROM ${name}`)) {
        const values = columns.map(({ name, type }) => {
          if (row[name] === null) return "NULL";
          const text = type.name === "datetime2" ? row[name].replace("Z", "") : String(row[name]);
          return `CAST(${quoteText(text)} AS ${formatColumnType(type)})`;
        });
        statements.push(`INSERT INTO ${name} VALUES (${values.join(", ")})`);
      }
    }
  }
  return `${statements.join("\n")}\n`;
}

export async function restoreWarehouse(local, dump: string): Promise<void> {
  for (const statement of dump.trim().split("\n")) await local.execute(statement);
}

export async function dumpLandingZone(local, target: string, folder = LANDING_ZONE): Promise<void> {
  const files = await landingZoneOf(local);
  for (const { name, isDirectory } of await files.list(folder)) {
    if (isDirectory) await dumpLandingZone(local, join(target, name), `${folder}/${name}`);
    else save(join(target, name), (await files.read(`${folder}/${name}`)).content);
  }
}

/** Data files go last, and whole, as Fabric is watching. */
export async function restoreLandingZone(local, source: string): Promise<void> {
  const files = await landingZoneOf(local);
  const paths = readdirSync(source, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort((a, b) => Number(a.endsWith(".parquet")) - Number(b.endsWith(".parquet")));
  for (const path of paths) {
    const target = LANDING_ZONE + path.slice(source.length).replaceAll("\\", "/");
    await files.upload(`${LANDING_ZONE}/_upload`, [readFileSync(path)]);
    await files.createFolder(dirname(target));
    await files.rename(`${LANDING_ZONE}/_upload`, target);
  }
}

export function save(path: string, content: string | Buffer): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}
