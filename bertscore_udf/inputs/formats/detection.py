"""Tells a file's format from its first bytes, whatever it is called, and reads it."""

from collections.abc import Iterable, Iterator
from itertools import chain

from bertscore_udf.errors import InputError
from bertscore_udf.inputs.formats import json_text
from bertscore_udf.inputs.formats.decoding import decode_lines, detect_encoding
from bertscore_udf.inputs.formats.delimited import read_delimited
from bertscore_udf.inputs.formats.records import Record, Request
from bertscore_udf.inputs.formats.workbook import read_workbook

SAMPLE_BYTES = 256 * 1024
PARQUET = b"PAR1"
WORKBOOK = b"PK\x03\x04"
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old Excel file. Save it as xlsx or CSV",
    b"\x1f\x8b": "gzipped. Its name must end in .gz",
    b"%PDF": "a PDF. Export the rows as CSV, xlsx or JSON Lines",
    PARQUET: "a Parquet file among files of other kinds. Read them in separate runs",
}


def read_records(chunks: Iterable[bytes], name: str, request: Request) -> Iterator[Record]:
    """A table's first record is its header, with the place "header"."""
    sample, chunks = peek(chunks)
    if sample.startswith(WORKBOOK):
        return read_workbook(b"".join(chunks), name, request)
    for start, cause in _UNREADABLE.items():
        if sample.startswith(start):
            raise InputError(f"{name} is {cause}.")
    encoding = detect_encoding(sample[:SAMPLE_BYTES], name, request.encoding)
    top, lines = list(decode_lines([sample], encoding)), decode_lines(chunks, encoding)
    if not any(line.strip() for line in top):
        return iter(())
    if not json_text.is_json(top):
        return read_delimited(lines, top, request)
    if json_text.is_json_lines(top):
        return json_text.read_json_lines(lines, request)
    return json_text.read_json_document(lines, name, request)


def is_splittable(sample: bytes, name: str, request: Request) -> bool:
    """Whether each line can be read without those before it."""
    if detect_encoding(sample[:SAMPLE_BYTES], name, request.encoding) not in (None, "utf-8"):
        return False
    return bool(sample.strip()) and json_text.is_json_lines(list(decode_lines([sample], None)))


def peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    rest, first, size = iter(chunks), [], 0
    for chunk in rest:
        first.append(chunk)
        if (size := size + len(chunk)) >= SAMPLE_BYTES:
            break
    return b"".join(first), chain(first, rest)
