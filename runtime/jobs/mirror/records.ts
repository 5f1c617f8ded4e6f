export * from "../../formats/change-records.js";
