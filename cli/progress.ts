import { displayCount } from "../core/display.js";
import type { Progress } from "../runtime/io/input.js";

function describe({ done, total, unit }: Progress): string {
  const amount = (count: number): string => (unit === "rows" ? displayCount(count) : (count / 1e6).toFixed(1));
  return `${amount(done)}${total ? ` of ${amount(total)}` : ""} ${unit === "rows" ? "rows" : "MB"} read`;
}

/** Shows how much `work` has read, on standard error, if that is a terminal. */
export async function withProgress<T>(work: (onProgress: (progress: Progress) => void) => Promise<T>): Promise<T> {
  if (!process.stderr.isTTY) return work(() => {});
  const { Format, Presets, SingleBar } = (await import("cli-progress")).default;
  const bar = new SingleBar(
    {
      format: ({ ...options }, { progress }, read: Progress) =>
        read.total ? `${Format.BarFormat(progress, options)} ${describe(read)}` : describe(read),
      clearOnComplete: true,
      linewrap: true,
    },
    Presets.shades_classic,
  );
  try {
    return await work((progress) => {
      if (!bar.isActive) bar.start(1, 0, progress);
      bar.update(progress.total ? progress.done / progress.total : 0, progress);
    });
  } finally {
    bar.stop();
  }
}
