"""Tells a file's format from its first bytes, whatever it is called, and reads it."""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from ftfy import fix_encoding

from bertscore_udf.errors import InputError
from bertscore_udf.rows.files import delimited, json_text
from bertscore_udf.rows.files.charset import encoding_of
from bertscore_udf.rows.files.parquet import read_parquet
from bertscore_udf.rows.files.records import Record
from bertscore_udf.rows.files.workbook import read_workbook
from bertscore_udf.rows.request import Request

SAMPLE_BYTES = 256 * 1024
PARQUET = b"PAR1"
_ZIP = b"PK\x03\x04"
_COMPRESSED = re.compile(rb"(\x1f\x8b)|BZh\d1AY&SY")
_UNPACKED_BYTES = 16 * 2**20
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old Excel file. Save it as xlsx or CSV",
    b"%PDF": "a PDF. Export the rows as CSV, xlsx or JSON Lines",
    PARQUET: "a Parquet file. End its name in .parquet",
}


class Layout(NamedTuple):
    encoding: str
    table: delimited.Table | None = None  # None for JSON
    is_document: bool = False  # JSON that is not a row a line

    @property
    def has_a_row_a_line(self) -> bool:
        """Provided that no quoted field holds a line break."""
        is_wide = self.encoding.startswith(("utf-16", "utf-32"))
        return not (is_wide or self.is_document or (self.table and self.table.escapes))


def open_records(
    chunks: Iterable[bytes], name: str, request: Request, layout: Layout | None, from_start: bool
) -> tuple[str, Iterator[Record]]:
    """The encoding and the records of a file, or of a split of one whose layout is known."""
    if layout is None:
        sample, chunks = _peek(chunks)
        if packed := _COMPRESSED.match(sample):
            sample, chunks = _peek(_unpacked(chunks, name, gzip if packed[1] else bz2))
        if sample.startswith(PARQUET):
            return "utf-8", read_parquet(b"".join(chunks), name)
        if sample.startswith(_ZIP):
            read = json_text.read_eval_log if name.endswith(".eval") else read_workbook
            return "utf-8", read(b"".join(chunks), name, request)
        layout = sniff(sample, name, request)
    lines = _lines(chunks, layout.encoding)
    if not (request.encoding or layout.encoding.startswith("utf")):
        lines = map(fix_encoding, lines)  # UTF-8 with one damaged byte is taken for a code page
    if layout.table:
        return layout.encoding, delimited.read_delimited(lines, layout.table, request, from_start)
    if layout.is_document:
        return layout.encoding, json_text.read_json_document(lines, name, request)
    return layout.encoding, json_text.read_json_lines(lines, request)


def sniff(sample: bytes, name: str, request: Request) -> Layout:
    for start, cause in _UNREADABLE.items():
        if sample.startswith(start):
            raise InputError(f"{name} is {cause}.")
    # UTF-16 that was cut at a line feed may end in half a character.
    encoding = encoding_of(sample + b"\n" * (len(sample) % 2), name, request.encoding)
    top, size = [], 0
    for line in _lines([sample], encoding):
        top.append(line)
        if (size := size + len(line)) > SAMPLE_BYTES and len(top) > 1:
            break
    if not any(line.strip() for line in top):
        return Layout(encoding)
    if kind := json_text.kind_of_json(top, name):
        return Layout(encoding, is_document=kind == "document")
    return Layout(encoding, delimited.sniff_table(top, request))


def _peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    rest, first, size = iter(chunks), [], 0
    for chunk in rest:
        first.append(chunk)
        if (size := size + len(chunk)) >= SAMPLE_BYTES:
            break
    return b"".join(first), chain(first, rest)


def _unpacked(chunks: Iterable[bytes], name: str, codec: Any) -> Iterator[bytes]:
    try:
        with codec.open(io.BufferedReader(_ChunkStream(chunks))) as file:
            while chunk := file.read(_UNPACKED_BYTES) + file.readline():
                yield chunk
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"{name} is cut short or damaged: {error}. Copy it again.") from None


def _lines(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """With their endings. Bad bytes stay as surrogates, for `is_undecoded` to find."""
    errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    stream = io.BufferedReader(_ChunkStream(chunks))
    for line in io.TextIOWrapper(stream, encoding, errors, newline=""):
        if line != "\ufffd":  # the line feed that Spark adds is half a character in UTF-16
            yield line.removeprefix("\ufeff")  # joined files have this mark in the middle too


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
