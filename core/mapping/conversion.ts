/** The general converter of one column, as the settings make it. */
import type { Column } from "../column-types.js";
import type { Replaced } from "../values/cell.js";
import { type Converter, converterFor, numberReaderFor, textOf } from "../values/convert.js";
import type { Mapping } from "./mapping.js";
import type { Conversion } from "./quick-loop.js";
import { sapConverter } from "./sap-values.js";

const EXAMPLES = 3;
/** The general converter cuts this many fractions, and so finds examples, before the quick loops may. */
const CUTS_SEEN = 16;

function note(replaced: Replaced[], column: string, reason: Replaced["reason"], text: string): Replaced {
  let entry = replaced.find((each) => each.column === column && each.reason === reason);
  if (!entry) {
    entry = { column, reason, count: 0, examples: [] };
    replaced.push(entry);
  }
  entry.count++;
  const example = text.slice(0, 40);
  if (entry.examples.length < EXAMPLES && !entry.examples.includes(example)) entry.examples.push(example);
  return entry;
}

function cuttingFractions(convert: Converter, scale: number, onCut: (text: string) => void): Converter {
  const excess = new RegExp(`(?<=:\\d\\d:\\d\\d[.,]\\d{${scale}})0*[1-9]\\d*`);
  return (value) => {
    const text = value === null || value === undefined ? "" : textOf(value);
    if (!excess.test(text)) return convert(value);
    const cell = convert(text.replace(excess, "0"));
    onCut(text);
    return cell;
  };
}

/** It counts in `replaced` what it stores as something else. */
export function conversionOf(
  { name, type, isKey = false }: Column & { isKey?: boolean | undefined },
  { spelling, sap }: Pick<Mapping, "spelling" | "sap">,
  replaced: Replaced[],
): Conversion {
  const numbers = numberReaderFor(type, spelling);
  let general = converterFor(type, spelling, numbers);
  let cuts: Replaced | undefined;
  // Cutting a key could make two keys one.
  if (spelling.cutFractions && !isKey && (type.name === "datetime2" || type.name === "time")) {
    general = cuttingFractions(general, type.scale, (text) => {
      cuts = note(replaced, name, "fraction cut", text);
    });
  }
  if (sap) general = sapConverter(type, general, sap, isKey, (reason, text) => note(replaced, name, reason, text));
  const countCut = (): boolean => cuts !== undefined && cuts.count >= CUTS_SEEN && ++cuts.count > 0;
  return { type, spelling, sap: sap && { isKey }, numbers, general, countCut };
}
