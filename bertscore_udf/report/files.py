"""Pages and spreadsheets as files."""

import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bertscore_udf import locations
from bertscore_udf.errors import InputError
from bertscore_udf.labels.sheet_text import csv_cell
from bertscore_udf.store.files import write_file

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# What XML cannot hold, and the start of any text that looks like the escape for it.
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_WIDE_COLUMNS = ("candidate", "reference", "evidence", "question", "reason")


def write_text(
    out: str | os.PathLike[str], text: str, spark: "SparkSession | None" = None
) -> Path | str:
    return write_file(_checked(out, (".html", ".htm", ".md")), text.encode(), spark)


def write_sheet(
    out: str | os.PathLike[str], table: pd.DataFrame, spark: "SparkSession | None" = None
) -> Path | str:
    """CSV or xlsx, in which no text becomes a formula."""
    path = _checked(out, (".csv", ".xlsx"))
    if path.lower().endswith(".csv"):  # the byte order mark makes Excel read it as UTF-8
        return write_file(path, _csv_text(table).encode("utf-8-sig"), spark)
    _workbook(table).save(content := io.BytesIO())
    return write_file(path, content.getvalue(), spark)


def _csv_text(table: pd.DataFrame) -> str:
    safe = table.apply(lambda column: column.map(_cell)).rename(columns=_cell)
    # With this line end, a cell that holds a lone carriage return is quoted too.
    return str(safe.to_csv(index=False, float_format="%.6g", lineterminator="\r\n"))


def _cell(value: Any) -> Any:
    return csv_cell(value) if isinstance(value, str) else value


def _workbook(table: pd.DataFrame) -> Any:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    book = Workbook()
    sheet = book.active
    for row, values in enumerate([list(table.columns), *table.itertuples(index=False)], start=1):
        for column, value in enumerate(values, start=1):
            cell = sheet.cell(row, column, None if pd.isna(value) else _in_xml(value))
            cell.alignment = Alignment(vertical="top", wrap_text=True)
            cell.font = Font(bold=row == 1)
            if isinstance(value, str):
                cell.data_type, cell.number_format = "s", "@"
            is_wide = table.columns[column - 1] in _WIDE_COLUMNS
            sheet.column_dimensions[cell.column_letter].width = 60 if is_wide else 14
    sheet.freeze_panes = "A2"
    return book


def _in_xml(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # The cell's type stops a formula. An apostrophe is doubled, as `calibrate` takes one off.
    value = f"'{value}" if value.startswith("'") else value
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)


def _checked(out: str | os.PathLike[str], endings: tuple[str, ...]) -> str:
    locations.absolute(path := os.fspath(out))  # refuses a credential
    if not path.lower().endswith(endings):
        raise InputError(f"{path} must be a path that ends in {' or '.join(endings)}.")
    return path
