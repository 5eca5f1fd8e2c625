"""xlsx: the one sheet that has the wanted columns."""

import datetime
import io
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from bertscore_udf.errors import InputError, cause_of, listing
from bertscore_udf.inputs.formats.records import (
    HEADER,
    HEADER_SEARCH_ROWS,
    Record,
    checked_header,
    find_header,
)
from bertscore_udf.inputs.request import Request


def read_workbook(content: bytes, name: str, request: Request) -> Iterator[Record]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions that it does not keep
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except Exception as error:  # zipfile, the XML parser and openpyxl each raise their own
        raise InputError(f"{name} is not an xlsx workbook: {cause_of(error)}.") from None
    sheet = _choose_sheet(book, name, request)
    at, cells = _header(sheet, request)
    header = checked_header(cells, request)
    yield Record(HEADER, dict.fromkeys(header))
    for number, row in islice(enumerate(_rows(sheet), start=1), at + 1, None):
        if any(cell.strip() for cell in row) and row != cells:
            row += [""] * (len(header) - len(row))
            yield Record(f"row {number}", dict(zip(header, row, strict=False)))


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
    at = find_header(top, request)
    return at, top[at]


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state a wrong size
    for row in sheet.iter_rows(values_only=True):
        # A styled cell far to the right makes a row thousands of empty cells wide.
        filled, cells = len(row) - row.count(None), []
        for value in row:
            if not filled:
                break
            cells.append(_text(value))
            filled -= value is not None
        yield cells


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
