import { setFlagsFromString } from "node:v8";

/** Once a flag has changed, V8 refuses the compiled code that Node ships for its own modules. By now they are loaded. */
const START_UP_CPU_MICROS = 1_000_000;
const LOOK_EVERY_MS = 100;
/** How far a heap may grow between two full collections. A lower figure costs CPU in collections and saves little memory. */
const GROWTH_PERCENT = 85;

/**
 * V8 counts buffers against its heap's limit. With a small heap and a steady flow of Parquet pages it would mark the
 * whole heap after every 8 MB, which takes a seventh of a load's CPU.
 */
export function collectGarbageLessOften(): void {
  const timer = setInterval(() => {
    if (process.cpuUsage().user < START_UP_CPU_MICROS) return;
    clearInterval(timer);
    setFlagsFromString("--incremental-marking-hard-trigger=95");
    setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT}`);
  }, LOOK_EVERY_MS).unref();
}
