export type { EventQueue } from "../../queue/queue.js";
