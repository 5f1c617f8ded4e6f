export { newerFormat } from "../../queue/record.js";
