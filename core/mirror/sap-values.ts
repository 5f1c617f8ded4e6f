import type { Column } from "../column-types.js";
import type { SapSettings } from "../manifest/mirror.js";
import { readingOf } from "../mapping/reading.js";
import type { Replaced } from "../values/cell.js";
import type { Converter } from "../values/convert.js";

export type { Replaced };

/** SAP's spellings for code that takes rows. */
export class SapValues {
  readonly replaced: Replaced[] = [];

  constructor(private readonly sap: SapSettings) {}

  converter(column: Column, standard: Converter, isKey: boolean): Converter {
    if (!isKey && !["date", "datetime2", "time", "bit"].includes(column.type.name)) return standard;
    const { general } = readingOf({ ...column, isKey }, { spelling: {}, sap: this.sap }, this.replaced);
    return (value) => (value === undefined && !isKey ? null : general(value));
  }
}
