export * from "../../core/mapping/names.js";
