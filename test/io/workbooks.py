"""Writes the workbooks of xlsx.test.ts into the current folder, with two independent writers."""

import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import xlsxwriter

HEADER = ["id", "name", "amount", "day", "at", "clock", "paid", "zip"]
ROWS = [
    [1, "Zoë 日本\r\nline", 12.5, date(2024, 3, 1), datetime(2024, 3, 1, 13, 5, 7, 123000), time(8, 30), True, 42],
    [2, " _x0041_ ", 1e-7, date(2000, 2, 29), datetime(2024, 3, 2), time(23, 59, 59), False, 90210],
    [3],
]
FORMATS = [None, None, '0.00 "days"', "d-mmm-yy", "yyyy-mm-dd hh:mm:ss", "h:mm AM/PM", None, "00000"]


def by_xlsxwriter(name, **options):
    book = xlsxwriter.Workbook(name, options)
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, HEADER)
    for number, row in enumerate(ROWS, 1):
        for column, value in enumerate(row):
            sheet.write(number, column, value, book.add_format({"num_format": FORMATS[column] or "General"}))
    book.close()


def by_openpyxl(name, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(name)


def rewritten(source, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part).decode()) if part.endswith("sheet1.xml") else old.read(part))


def second_sheet(state):
    def add(sheet):
        other = sheet.parent.create_sheet("Returns")
        other.append(["id"])
        other.append([9])
        other.sheet_state = state
        sheet.parent.create_sheet("Empty")

    return add


by_xlsxwriter("shared.xlsx")
by_xlsxwriter("inline.xlsx", constant_memory=True)
by_xlsxwriter("mac.xlsx", date_1904=True)

book = xlsxwriter.Workbook("rich.xlsx")
sheet = book.add_worksheet()
sheet.write_row(0, 0, ["id", "text", "sum"])
sheet.write(1, 0, 1)
sheet.write_rich_string(1, 1, "one ", book.add_format({"bold": True}), "two", " three")
sheet.write_formula(1, 2, "=1+2", None, 3)
book.close()

SMALL = [["id", "v"], [1, 10], [2, 20]]
by_openpyxl("small.xlsx", SMALL)
by_openpyxl("report.xlsx", [["Sales by day"], [], [None, "id", "v"], [None, 1, 10], [], [None, 2, 20]])
by_openpyxl("total.xlsx", [*SMALL, ["Total", 30]])
by_openpyxl("headless.xlsx", [[1, 10], [2, 20], [3, 30]])
by_openpyxl("stray.xlsx", [*SMALL, [3, 30, "note"]])
by_openpyxl("error.xlsx", [*SMALL, [3, "#N/A"]])
by_openpyxl("formula.xlsx", [*SMALL, [3, "=B2+B3"]])
by_openpyxl("merged.xlsx", SMALL, lambda sheet: sheet.merge_cells("B2:B3"))
by_openpyxl("two.xlsx", SMALL, second_sheet("visible"))
by_openpyxl("hidden.xlsx", SMALL, second_sheet("hidden"))
by_openpyxl("calendar.xlsx", [["day", "took"], [date(1900, 2, 28), timedelta(hours=30, minutes=5)]])
by_openpyxl("leap.xlsx", [["day"], [60]], lambda sheet: setattr(sheet["A2"], "number_format", "yyyy-mm-dd"))
by_openpyxl("long.xlsx", [["id", "text"], *([n, "é日😀" * 5] for n in range(20000)), [0.5, "end"]])
by_openpyxl("empty.xlsx", [])

rewritten("small.xlsx", "bomb.xlsx", lambda xml: xml.replace("<sheetData>", "<sheetData>" + " " * 40_000_000))
rewritten("small.xlsx", "cell.xlsx", lambda xml: xml.replace("<v>10", "<v>" + "1" * 3_000_000))
rewritten("small.xlsx", "doctype.xlsx", lambda xml: '<!DOCTYPE a [<!ENTITY b "c">]>' + xml)
with zipfile.ZipFile("plain.zip", "w") as archive:
    archive.writestr("a.csv", "id\n1\n")
