"""xlsx: the one sheet that has the wanted columns."""

import datetime
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from itertools import islice
from typing import Any

from bertscore_udf.errors import InputError, cause_of, listing
from bertscore_udf.rows.files.records import (
    HEADER,
    HEADER_SEARCH_ROWS,
    Record,
    checked_header,
    find_header,
)
from bertscore_udf.rows.paths import Cell
from bertscore_udf.rows.request import Request


def read_workbook(content: bytes, name: str, request: Request) -> Iterator[Record]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions that it does not keep
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except Exception as error:  # zipfile, the XML parser and openpyxl each raise their own
        raise InputError(f"{name} is not an xlsx workbook: {cause_of(error)}.") from None
    sheet = _choose_sheet(book, name, request)
    header_index, cells = _header(sheet, request)
    header = checked_header(cells, request)
    yield Record(HEADER, dict.fromkeys(header))
    merged, formulas = _merged_and_uncomputed(sheet, content)
    wanted = {column for column, name in enumerate(header) if request.hits([name])}
    above: dict[int, tuple[int, str]] = {}  # by column: the last row of a merged cell, and its text
    for number, row in islice(enumerate(_rows(sheet), start=1), header_index + 1, None):
        row += [""] * (len(header) - len(row))
        is_filled = any(map(str.strip, row)) and row[: len(cells)] != cells
        for column, last in merged.get(number, ()):
            if column < len(row):
                above[column] = last, row[column]
        for column, (last, text) in above.items():
            row[column] = text if number <= last else row[column]
        uncomputed = [text for column, text in formulas.get(number, ()) if column in wanted]
        if uncomputed:
            problem = "a cell starts with = and has no computed value; save it as text"
            yield Record(f"row {number}", {}, problem, f"={uncomputed[0]}")
        elif is_filled:
            yield Record(f"row {number}", dict(zip(header, row, strict=False)))


def _merged_and_uncomputed(
    sheet: Any, content: bytes
) -> tuple[dict[int, list[tuple[int, int]]], dict[int, list[tuple[int, str]]]]:
    """By row: each merged cell's column and last row; each valueless formula's column and text."""
    from openpyxl.utils import coordinate_to_tuple, range_boundaries
    from openpyxl.xml.functions import iterparse

    # A library that writes formulas gives each the value 0 or none, and asks Excel to compute them.
    is_fresh = b'fullCalcOnLoad="1"' in zipfile.ZipFile(io.BytesIO(content)).read("xl/workbook.xml")
    merged, formulas = defaultdict(list), defaultdict(list)
    for _, node in iterparse(sheet._get_source()):  # openpyxl's read-only mode gives neither
        if node.tag.endswith("}mergeCell"):
            column, first, _, last = range_boundaries(node.get("ref"))
            merged[first].append((column - 1, last))
        elif node.tag.endswith("}row"):
            for cell in node.iterfind("{*}c[{*}f][@r]"):
                value, kind = cell.findtext("{*}v") or "", cell.get("t")
                if kind == "e" or (kind != "str" and value in ("", "0" * is_fresh)):
                    row, column = coordinate_to_tuple(cell.get("r"))
                    formulas[row].append((column - 1, cell.findtext("{*}f")))
            node.clear()
    return merged, formulas


def _choose_sheet(book: Any, name: str, request: Request) -> Any:
    if request.sheet is not None:
        if request.sheet not in book.sheetnames:
            raise InputError(
                f'{name} has no sheet "{request.sheet}". It has: {listing(book.sheetnames)}.'
            )
        return book[request.sheet]
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    hits = {sheet.title: request.hits(_header(sheet, request)[1]) for sheet in visible}
    best = [title for title in hits if hits[title] == max(hits.values())]
    if len(best) > 1 and hits[best[0]]:
        raise InputError(
            f"Several sheets of {name} have the columns: {listing(best)}. Pass --sheet."
        )
    return book[best[0]]


def _header(sheet: Any, request: Request) -> tuple[int, list[str]]:
    top = list(islice(_rows(sheet), HEADER_SEARCH_ROWS)) or [[]]
    index = find_header(top, request)
    return index, top[index]


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state a wrong size
    for row in sheet.iter_rows():
        # A styled cell far to the right makes a row thousands of empty cells wide.
        values = [cell.value for cell in row]
        while values and values[-1] is None:
            values.pop()
        yield [_cell(value, cell) for value, cell in zip(values, row, strict=False)]


def _cell(value: Any, cell: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return _text(value)
    number = Cell(_text(value))
    number.shown = _shown(value, cell.number_format or "") or str(number)
    return number


def _shown(value: float, code: str) -> str | None:
    """The number as Excel shows a percentage, money, decimals or leading zeros. Else None."""
    code = re.sub(
        r'\[\$([^\]-]*)[^\]]*\]|\[\w+\]|[_*].|["\\]',
        lambda match: match[1] or "",
        code.split(";")[0],
    )
    parts = re.fullmatch(r"([^#0?]*)([#,]*0+)(?:\.(0+))?([^#0?,]*)", code)
    if not parts:
        return None
    before, whole, places, after = parts.groups("")
    exact = abs(Decimal(f"{value:.15g}")) * (100 if "%" in code else 1)
    with localcontext(Context(prec=400, rounding=ROUND_HALF_UP)):
        digits = f"{exact:{',' * (',' in whole)}.{len(places)}f}"
    digits = digits.zfill(whole.count("0") + len(places) + bool(places))
    return f"{'-' * (value < 0)}{before}{digits}{after}".strip()


def _text(value: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        return str(unescape(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return "" if value is None else str(value)
