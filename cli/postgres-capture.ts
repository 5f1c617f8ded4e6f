/** `fabdest mirror` for a PostgreSQL source. */
import { displayBytes } from "../core/display.js";
import { FabdestError } from "../core/errors.js";
import type { MirrorInput } from "../core/manifest/mirror.js";
import type { Runtime } from "../runtime/connect.js";
import { type CaptureResult, dropPostgresSlot, mirrorPostgres } from "../runtime/jobs/mirror/postgres/index.js";
import type { MirrorResult } from "../runtime/jobs/mirror/run.js";
import { given } from "./arguments.js";
import { printJsonLine, printLine } from "./output.js";

export interface CaptureFlags {
  tables?: string[];
  slot?: string;
  dropSlot?: boolean;
  column?: Record<string, string>;
  rebuild?: boolean;
  wait?: boolean;
  waitSeconds?: number;
  json?: boolean;
}

/** `settings` has the flags that every mirror takes. `name` is that of a declared mirror. */
export async function runCapture(
  runtime: Runtime,
  url: string | undefined,
  flags: CaptureFlags,
  {
    name,
    settings,
    summary,
  }: { name: string | undefined; settings: MirrorInput; summary(result: MirrorResult): string },
): Promise<void> {
  const declared = settings.source?.kind === "postgres" ? settings.source : undefined;
  const tables = flags.tables ?? declared?.tables ?? (flags.dropSlot ? ["*"] : undefined);
  if (!tables) {
    throw new FabdestError(
      "SETTINGS_INVALID",
      "No tables are named.",
      "Give --tables SCHEMA.A,SCHEMA.B or --tables 'SCHEMA.*'.",
    );
  }
  const columns = { ...declared?.columns, ...flags.column };
  const source = { ...declared, kind: "postgres", ...given({ url, slot: flags.slot }), tables, columns };
  const target = { ...settings, columns: {}, source } as MirrorInput;
  if (flags.dropSlot) {
    const slot = await dropPostgresSlot(runtime, target, { name });
    return flags.json
      ? printJsonLine({ slot, dropped: true })
      : printLine(`Dropped the slot ${slot}. The mirrored tables stay.`);
  }
  const onResult = ({ slot, retainedBytes, tables }: CaptureResult): void => {
    for (const result of tables) {
      if (flags.json) printJsonLine({ ...result, slot, retainedBytes });
      else printLine(summary(result));
    }
    if (!flags.json && tables.length > 0) printLine(`The slot ${slot} retains ${displayBytes(retainedBytes)} of WAL.`);
  };
  const { wait, waitSeconds, rebuild } = flags;
  await mirrorPostgres(runtime, target, {
    name,
    wait,
    waitSeconds,
    rebuild,
    keepsOthers: flags.tables !== undefined,
    onResult,
  });
}
