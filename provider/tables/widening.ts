export { widensInPlace as widens } from "../../core/mapping/widening.js";
