/** `make-objects COUNT`: what both sides of the comparison with parquetjs-lite spend on making the rows. */
import { makeObjects } from "./objects.js";

const before = process.cpuUsage();
let rows = 0;
for (const row of makeObjects(Number(process.argv[2]))) if (row.VBELN) rows++;
const { user, system } = process.cpuUsage(before);
console.log(JSON.stringify({ rows, workSeconds: (user + system) / 1e6 }));
