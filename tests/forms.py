"""One table, written in the many ways that people save it."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import xlsxwriter

EPOCH = datetime(1970, 1, 1)


def _offset(time):
    return time.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=time.minute % 5 - 3))).isoformat()


TIMES = {
    "iso": lambda time: time.isoformat(),
    "zulu": lambda time: f"{time.isoformat()}.000Z",
    "utc": lambda time: f"{time} UTC",
    "offsets": _offset,
    "us": lambda time: f"{time.month}/{time.day}/{time:%Y %I:%M:%S %p}",
    "european": lambda time: f"{time:%d.%m.%Y %H:%M:%S}",
    "short year": lambda time: f"{time:%d/%m/%y %H:%M:%S}",
    "month name": lambda time: f"{time:%d %b %Y %H:%M:%S}",
    "long": lambda time: f"{time:%B %d, %Y %I:%M:%S %p}".lower(),
    "chinese": lambda time: f"{time.year}/{time.month}/{time.day} {time.hour}:{time:%M:%S}",
    "excel": lambda time: repr((time - datetime(1899, 12, 30)) / timedelta(days=1)),
    "seconds": lambda time: str((time - EPOCH) // timedelta(seconds=1)),
    "milliseconds": lambda time: str((time - EPOCH) // timedelta(milliseconds=1)),
    "scientific": lambda time: f"{(time - EPOCH).total_seconds():.9e}",
}
AMOUNTS = {
    "plain": repr,
    "thousands": lambda amount: f"{amount:,.2f}",
    "dollars": lambda amount: f"${amount:,.2f}",
    "decimal comma": lambda amount: repr(amount).replace(".", ","),
    "german": lambda amount: f"{amount:,.2f} EUR".translate(str.maketrans(",.", ".,")),
    "french": lambda amount: f"{amount:,.2f}".replace(",", " ").replace(".", ","),
    "swiss": lambda amount: f"CHF {amount:,.2f}".replace(",", "'"),
}
HEADERS = {
    "same": str,
    "upper": str.upper,
    "words": lambda name: name.replace("_", " ").title() + " ",
    "dashes": lambda name: name.replace("_", "-"),
}
WORDS = {"same": str, "upper": str.upper, "padded": lambda word: f"  {word.title()} "}
BLANKS = ["", "NULL", "N/A", "nan", "#N/A", "\\N"]


def spelled(frame, time, amount, header, word, blank, order):
    """Rows of text, the header first."""
    rules = {"paid_at": TIMES[time], "amount": AMOUNTS[amount], "category": WORDS[word], "country": WORDS[word]}
    names = [frame.columns[place] for place in order]
    rows = [
        [blank if row[n] is None else rules.get(n, str)(row[n]) for n in names] for row in frame.iter_rows(named=True)
    ]
    return [[HEADERS[header](name) for name in names], *rows]


def with_layout(rows, title, index, gaps):
    if index:
        rows = [[str(number - 1) if number else "", *row] for number, row in enumerate(rows)]
    if gaps:
        rows = [*rows[:5], [], *rows[5:], [""] * len(rows[0]), []]
    return [["Payments report"], ["Exported", "2025-06-01"], [], *rows] if title else rows


def delimited(rows, separator, line_end, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(rows)
    return text.getvalue().encode(encoding)


def as_json(rows, lines):
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    return ("\n".join(map(json.dumps, records)) if lines else json.dumps(records, indent=1)).encode()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKINGS = {"": bytes, ".gz": gzip.compress, ".zip": lambda content: zipped(data=content)}
