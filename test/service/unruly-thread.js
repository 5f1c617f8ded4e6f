// The real program of a job's thread, whose jobs misbehave as their names say before they open.
import { parentPort, threadId } from "node:worker_threads";

const held = [];
const misdeeds = {
  throws: () =>
    setTimeout(() => {
      throw new Error("out of the blue");
    }),
  exits: () => process.exit(3),
  buffers: () => setInterval(() => held.length < 200 && held.push(Buffer.alloc(2 ** 23, 1)), 10),
  "buffers in a loop": () => repeat(() => Buffer.alloc(2 ** 20, 1)),
  "objects in a loop": () => repeat(() => Array(2 ** 17).fill(1.5)),
  spins: () => repeat(undefined),
  "holds a place": () => parentPort.postMessage({ kind: "call", method: "takePlace", args: ["system", 1] }),
};

/** It never yields. The bound spares the machine if the limit fails. */
function repeat(make) {
  for (;;) if (make && held.length < 1000) held.push(make());
}

const listen = parentPort.on.bind(parentPort);
parentPort.on = (event, handle) =>
  listen(event, (message) => {
    const name = message.method === "run" ? message.args[0].job.name : undefined;
    if (name) parentPort.postMessage({ kind: "call", method: "log", args: ["info", { name, threadId }, "Running."] });
    if (misdeeds[name]) misdeeds[name]();
    else handle(message);
  });
await import("../../dist/runtime/service/threads/entry.js");
