export { describesChange } from "../../../core/mirror/change-columns.js";
