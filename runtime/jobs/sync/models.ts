/** Opens a model for a sync, from where its table says that the last run got. */
import { createHash } from "node:crypto";
import { withoutSecrets } from "../../../core/errors.js";
import { parseSettings, readSecret } from "../../../core/manifest/fields.js";
import type { FabricModel, ModelSource } from "../../../core/manifest/models.js";
import { modelSyncSchema, type SyncTarget } from "../../../core/manifest/sync.js";
import { ColumnRules } from "../../../core/privacy/column-rules.js";
import { hasherOf } from "../../../core/privacy/hash.js";
import { readRowFilters, refuseRowFilter } from "../../../fabric/access/row-filters.js";
import type { RuntimeContext } from "../../context.js";
import { addressOf } from "../../query.js";
import { openModel } from "../../sources/models/open.js";
import type { RowSource, SourceOptions } from "../../sources/source.js";
import { seal, unseal } from "./seal.js";
import type { CursorMove } from "./verdict.js";

/** Whatever could change which rows the table should have makes it another cursor, which starts with a full read. */
function cursorName({ mode, key, audience, rename, omit, hash, constants }: SyncTarget, model: ModelSource): string {
  const server =
    model.kind === "fabric"
      ? [model.on ?? "warehouse", model.item]
      : withoutSecrets(readSecret(model.url, process.env));
  const parts = [model.kind, server, model.query, model.cursor, mode, key, audience, rename, omit, hash, constants];
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}

async function readCursor(context: RuntimeContext, target: SyncTarget, name: string): Promise<string | undefined> {
  return target.on === "lakehouse"
    ? (await import("./lakehouse/cursor.js")).readLakehouseCursor(context, target, name)
    : (await import("./warehouse/cursor.js")).readWarehouseCursor(context, target, name);
}

/** A mirror would delete the rows that a filter hides from its query. */
async function refuseFilteredSource(context: RuntimeContext, model: FabricModel): Promise<void> {
  const filters = await readRowFilters(await context.fabric.sql(addressOf(context, model)));
  const named = filters.find(({ table }) => model.query.toLowerCase().includes(table.toLowerCase()));
  if (named) refuseRowFilter(filters, named);
}

export async function openSyncModel(
  context: RuntimeContext,
  target: SyncTarget,
  settings: ModelSource,
  options: SourceOptions & { reread?: boolean | undefined },
): Promise<{ source: RowSource; cursor?: CursorMove | undefined }> {
  const { source: model } = parseSettings(
    modelSyncSchema,
    { mode: target.mode, source: settings },
    "the sync's settings",
  );
  if (model.kind === "fabric" && target.mode === "mirror") await refuseFilteredSource(context, model);
  if (model.cursor === undefined) return { source: await openModel(model, options) };
  const name = cursorName(target, model);
  const isPrivate = new ColumnRules(target).ruleFor(model.cursor).action !== "keep";
  const hasher = isPrivate ? hasherOf(context.manifest, process.env) : undefined;
  const stored = options.reread ? undefined : await readCursor(context, target, name);
  const source = await openModel(model, options, hasher && stored ? unseal(hasher, stored) : stored);
  const next = source.nextCursor as string;
  return { source, cursor: { name, next: hasher ? seal(hasher, next) : next } };
}
