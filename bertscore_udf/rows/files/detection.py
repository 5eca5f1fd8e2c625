"""Detects a file's format from its first bytes, whatever its name is, and reads it."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from bertscore_udf.errors import InputError
from bertscore_udf.rows.files import delimited, json_text
from bertscore_udf.rows.files.charset import SAMPLE_BYTES, encoding_of
from bertscore_udf.rows.files.parquet import read_parquet
from bertscore_udf.rows.files.records import Record
from bertscore_udf.rows.files.streams import PARQUET, ZIP, as_file, unpacked
from bertscore_udf.rows.files.workbook import read_workbook
from bertscore_udf.rows.request import Request

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old Excel file. Save it as xlsx or CSV",
    b"%PDF": "a PDF. Export the rows as CSV, xlsx or JSON Lines",
    PARQUET: "a Parquet file. End its name in .parquet",
}


class Layout(NamedTuple):
    encoding: str
    table: delimited.Table | None = None  # None for JSON
    is_document: bool = False  # JSON that is not JSON Lines

    @property
    def has_a_row_a_line(self) -> bool:
        """Whether each line is one row, provided that no quoted field holds a line break."""
        is_wide = self.encoding.startswith(("utf-16", "utf-32"))
        return not (is_wide or self.is_document or (self.table and self.table.escapes))


def open_records(
    chunks: Iterable[bytes], name: str, request: Request, layout: Layout | None, from_start: bool
) -> tuple[str, Iterator[Record]]:
    """The encoding and the records of a file, or of a split of one whose layout is known."""
    if layout is None:
        rest = unpacked(chunks, name)
        sample = next(rest, b"")
        chunks = chain([sample], rest)
        if sample.startswith(PARQUET):
            return "utf-8", read_parquet(b"".join(chunks), name)
        if sample.startswith(ZIP):
            read = json_text.read_eval_log if name.endswith(".eval") else read_workbook
            return "utf-8", read(b"".join(chunks), name, request)
        layout = sniff(sample, name, request)
    lines = _lines(chunks, layout.encoding)
    if layout.table:
        return layout.encoding, delimited.read_delimited(lines, layout.table, request, from_start)
    if layout.is_document:
        return layout.encoding, json_text.read_json_document(lines, name, request)
    return layout.encoding, json_text.read_json_lines(lines, request)


def sniff(sample: bytes, name: str, request: Request) -> Layout:
    for start, cause in _UNREADABLE.items():
        if sample.startswith(start):
            raise InputError(f"{name} is {cause}.")
    encoding = encoding_of(sample, name, request.encoding)
    top, size = [], 0
    for line in _lines([sample], encoding):
        top.append(line)
        size += len(line)
        if size > SAMPLE_BYTES and len(top) > 1:
            break
    if not any(line.strip() for line in top):
        return Layout(encoding)
    if kind := json_text.kind_of_json(top, name):
        return Layout(encoding, is_document=kind == "document")
    return Layout(encoding, delimited.sniff_table(top, request))


def _lines(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Lines with their endings. Invalid bytes become surrogates, which `is_undecoded` finds."""
    errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    for line in io.TextIOWrapper(as_file(chunks), encoding, errors, newline=""):
        if line != "\ufffd":  # the line feed that Spark adds is half a character in UTF-16
            yield line.removeprefix("\ufeff")  # concatenated files have a BOM in the middle too
