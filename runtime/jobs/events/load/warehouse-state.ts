/** What a pass must know of Fabric before it reads its events. */
import { foldCase } from "../../../../core/events/names.js";
import { readRowFilters } from "../../../../fabric/access/row-filters.js";
import { type CatalogColumn, isCaseSensitive, readTables } from "../../../../fabric/sql/catalog.js";
import { readPositions } from "../../../../fabric/warehouse/ledger.js";
import type { Warehouse } from "../../../../fabric/warehouse/warehouse.js";
import type { RuntimeContext } from "../../../context.js";
import { ErasedUsers } from "../../../privacy/erased-list.js";
import type { PassState } from "./pass.js";
import { readSuccessors } from "./retired-columns.js";

async function readCatalog({ sql }: Warehouse, schema: string): Promise<Map<string, CatalogColumn[]>> {
  const tables = await readTables(sql, schema);
  if ([...tables.keys()].every((name) => name === foldCase(name)) || (await isCaseSensitive(sql))) return tables;
  return new Map([...tables].map(([name, columns]) => [foldCase(name), columns]));
}

export async function readWarehouse(
  context: RuntimeContext,
  warehouse: Warehouse,
  schema: string,
  writers: string[],
): Promise<Pick<PassState, "positions" | "catalog" | "successors" | "rowFilters" | "erased">> {
  const { sql } = warehouse;
  const catalogRead = readCatalog(warehouse, schema);
  const [positions, catalog, successors, rowFilters, erased] = await Promise.all([
    warehouse.prepare().then(() => readPositions(sql, schema, writers)),
    catalogRead,
    catalogRead.then((tables) => readSuccessors(sql, schema, tables)),
    readRowFilters(sql),
    ErasedUsers.read(context),
  ]);
  return { positions, catalog, successors, rowFilters, erased };
}
