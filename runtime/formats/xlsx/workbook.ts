/** What the sheets of a workbook share: their names, the date system, the formats and the strings. */
import { posix } from "node:path";
import { VectorBuilder } from "../../../core/batch/builder.js";
import type { Vector } from "../../../core/batch/vector.js";
import { TEXT } from "../../../core/column-types.js";
import { displayBytes } from "../../../core/display.js";
import { unreadable } from "../../io/input.js";
import { type Archive, MAX_TEXT_CHARS, oversized } from "./archive.js";
import { builtInFormat, customFormat, type Format } from "./formats.js";

export interface Sheet {
  name: string;
  part: string;
  isHidden: boolean;
}

export interface Workbook {
  archive: Archive;
  sheets: Sheet[];
  dateSystem: 1900 | 1904;
  /** By a cell's style number. */
  formats: Format[];
  strings: Vector;
}

/** These are held in memory. */
const MAX_STRINGS_BYTES = 2 ** 29;
const MAX_SETTINGS_BYTES = 2 ** 26;

/** Joins the runs of one text, and leaves out the reading aids of East Asian ones. */
export class TextRuns {
  private text = "";
  private place: "outside" | "text" | "aid" = "outside";

  constructor(private readonly label: string) {}

  open(tag: string): void {
    if (tag === "rPh") this.place = "aid";
    else if ((tag === "t" || tag === "v") && this.place === "outside") this.place = "text";
  }

  add(text: string): void {
    if (this.place === "text") this.text += text;
    if (this.text.length > MAX_TEXT_CHARS) throw oversized(this.label, "has a text that no cell can hold");
  }

  close(tag: string): void {
    if (tag === "rPh" || this.place === "text") this.place = "outside";
  }

  /** Gives the text, and starts the next. */
  take(): string {
    const { text } = this;
    this.text = "";
    if (!text.includes("_x")) return text;
    return text.replace(/_x([\da-f]{4})_/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
  }
}

function checkSize(archive: Archive, part: string, maxBytes: number): string {
  if ((archive.sizeOf(part) ?? 0) > maxBytes)
    throw oversized(archive.label, `has over ${displayBytes(maxBytes)} in ${part}`);
  return part;
}

interface Relationship {
  id: string | undefined;
  /** The last word of its type, which the strict and the usual form of the standard share. */
  kind: string;
  part: string;
}

async function linksOf(archive: Archive, part: string): Promise<Relationship[]> {
  const folder = posix.dirname(part);
  const listing = posix.join(folder, "_rels", `${posix.basename(part)}.rels`);
  const links: Relationship[] = [];
  if (archive.sizeOf(listing) === undefined) return links;
  await archive.read(checkSize(archive, listing, MAX_SETTINGS_BYTES), {
    open(tag, { Id: id, Type: type = "", Target: target = "" }) {
      if (tag === "Relationship")
        links.push({ id, kind: posix.basename(type), part: posix.resolve("/", folder, target).slice(1) });
    },
  });
  return links;
}

async function readFormats(archive: Archive, part: string): Promise<Format[]> {
  const custom = new Map<number, Format>();
  const formats: Format[] = [];
  let section = "";
  await archive.read(checkSize(archive, part, MAX_SETTINGS_BYTES), {
    open(tag, { numFmtId = "0", formatCode = "" }) {
      const id = Number(numFmtId);
      if (/^(numFmts|cellXfs|cellStyleXfs|dxfs)$/.test(tag)) section = tag;
      else if (tag === "numFmt" && section === "numFmts") custom.set(id, customFormat(formatCode));
      else if (tag === "xf" && section === "cellXfs") formats.push(custom.get(id) ?? builtInFormat(id));
    },
  });
  return formats;
}

async function readStrings(archive: Archive, part: string | undefined): Promise<Vector> {
  const strings = new VectorBuilder(TEXT);
  if (part === undefined) return strings.vector();
  const runs = new TextRuns(archive.label);
  await archive.read(checkSize(archive, part, MAX_STRINGS_BYTES), {
    open: (tag) => runs.open(tag),
    text: (text) => runs.add(text),
    close(tag) {
      if (tag !== "si") return runs.close(tag);
      const text = runs.take();
      if (!text.isWellFormed()) throw new Error("a text holds half of a surrogate pair");
      strings.addText(text);
    },
  });
  return strings.vector();
}

export async function readWorkbook(archive: Archive): Promise<Workbook> {
  const main = (await linksOf(archive, "")).find(({ kind }) => kind === "officeDocument")?.part;
  if (!main || !/^xl\/.*\.xml$/i.test(main))
    throw unreadable(
      `${archive.label} is a ZIP archive, but no .xlsx workbook.`,
      "Unpack it, or save it as .xlsx or as CSV UTF-8.",
    );
  const links = await linksOf(archive, main);
  const sheetParts = new Map(links.flatMap(({ id, kind, part }) => (kind === "worksheet" ? [[id, part]] : [])));
  const sheets: Sheet[] = [];
  let dateSystem: Workbook["dateSystem"] = 1900;
  await archive.read(checkSize(archive, main, MAX_SETTINGS_BYTES), {
    open(tag, attributes) {
      if (tag === "workbookPr" && /^(1|true)$/.test(attributes.date1904 ?? "")) dateSystem = 1904;
      if (tag !== "sheet") return;
      const { name = "", state = "visible" } = attributes;
      const part = sheetParts.get(Object.entries(attributes).find(([key]) => key.endsWith(":id"))?.[1]);
      if (part !== undefined) sheets.push({ name, part, isHidden: state !== "visible" });
    },
  });
  if (sheets.length === 0) throw unreadable(`${archive.label} has no worksheet.`, "If it is damaged, get it again.");
  const partOf = (wanted: string): string | undefined => links.find(({ kind }) => kind === wanted)?.part;
  const styles = partOf("styles");
  const formats = styles === undefined ? [] : await readFormats(archive, styles);
  return { archive, sheets, dateSystem, formats, strings: await readStrings(archive, partOf("sharedStrings")) };
}
