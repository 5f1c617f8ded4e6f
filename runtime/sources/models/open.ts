import type { ModelSource } from "../../../core/manifest/models.js";
import type { RowSource, SourceOptions } from "../source.js";
import { advanceCursor, findCursor } from "./cursor.js";
import type { Model } from "./model.js";

export interface ModelRows extends RowSource {
  /** For a model with a cursor: what to commit with these rows, and to give the next run as `storedCursor`. */
  nextCursor?: string | undefined;
}

async function connectModel(settings: ModelSource, options: SourceOptions): Promise<Model> {
  switch (settings.kind) {
    case "postgres":
      return (await import("../postgres/query.js")).connectPostgresModel(settings, options);
    case "sqlserver":
      return (await import("./sql-server.js")).connectSqlServerModel(settings, options);
    case "fabric":
      return (await import("./fabric.js")).connectFabricModel(settings, options);
  }
}

export async function openModel(
  settings: ModelSource,
  options: SourceOptions,
  storedCursor?: string,
): Promise<ModelRows> {
  const { cursor, lookbackSeconds, cutFractions } = settings;
  const model = await connectModel(settings, options);
  try {
    const move =
      cursor === undefined ? undefined : await advanceCursor(model, { cursor, lookbackSeconds }, storedCursor);
    const rows = await model.read(move?.range);
    const spelling = { decimalMark: ".", cutFractions } as const;
    return { ...rows, label: model.label, spelling, nextCursor: move?.next, close: () => model.close() };
  } catch (error) {
    await model.close();
    throw error;
  }
}

/** Signs in and tries the query, without reading a row. Gives the names of its columns. */
export async function checkModel(settings: ModelSource, options: SourceOptions): Promise<string[]> {
  const model = await connectModel(settings, options);
  try {
    const columns = settings.cursor ? (await findCursor(model, settings.cursor)).columns : await model.describe();
    return columns.map(({ name }) => name);
  } finally {
    await model.close();
  }
}
