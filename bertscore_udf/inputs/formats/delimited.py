"""CSV and TSV. The dialect comes from a sample; a line that does not fit it is reported."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from bertscore_udf.errors import InputError
from bertscore_udf.inputs.formats.decoding import BAD_BYTES, is_undecoded
from bertscore_udf.inputs.formats.records import (
    HEADER_SEARCH_ROWS,
    Record,
    Request,
    checked_header,
    find_header,
)

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_SNIFFED_CHARACTERS = 2_000  # the sniffer's time grows faster than its sample
_LONGEST_FIELD = 2**30


class _Layout(NamedTuple):
    dialect: dict[str, Any]
    header_line: int  # from 0
    cells: list[str]


def read_delimited(
    lines: Iterable[str], sample: Sequence[str], request: Request
) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_FIELD)
    layout = _layout(sample, request)
    header = checked_header(layout.cells, request)
    yield Record("header", dict.fromkeys(header))
    yield from _records(lines, layout, header)


def _layout(sample: Sequence[str], request: Request) -> _Layout:
    top = sample[:HEADER_SEARCH_ROWS]

    def under(dialect: dict[str, Any]) -> _Layout:
        rows = [next(csv.reader([line.replace("\0", "")], **dialect), []) for line in top]
        at = find_header(rows, request)
        return _Layout(dialect, at, rows[at])

    def fit(layout: _Layout) -> tuple[int, bool]:
        return request.hits(layout.cells), len(layout.cells) > 1

    layout = max((under({"delimiter": each}) for each in _separators(sample, request)), key=fit)
    if len(layout.cells) > 1 and all(cell.startswith(" ") for cell in layout.cells[1:]):
        layout = under({**layout.dialect, "skipinitialspace": True})
    # RFC 4180 wins a tie. Spark itself writes backslashes, and TSV often has no quoting at all.
    quotings: list[dict[str, Any]] = [{}, {"escapechar": "\\"}]
    quotings += [{"quoting": csv.QUOTE_NONE}] * (layout.dialect["delimiter"] == "\t")

    def faults(each: _Layout) -> int:
        return sum(record.problem is not None for record in _records(sample, each, each.cells))

    return min((layout._replace(dialect=layout.dialect | each) for each in quotings), key=faults)


def _separators(sample: Sequence[str], request: Request) -> str:
    if request.delimiter:
        if len(given := request.delimiter.replace("\\t", "\t")) != 1:
            raise InputError(f'--delimiter is "{given}". It must be one character.')
        return given
    if stated := _SEP_LINE.match(sample[0]):
        return stated[1]
    with suppress(csv.Error):
        text = "".join(sample[:HEADER_SEARCH_ROWS])[:_SNIFFED_CHARACTERS]
        return csv.Sniffer().sniff(text, _SEPARATORS).delimiter + _SEPARATORS
    return _SEPARATORS


class _Lines:
    """Remembers the lines of the row being read, so that all but its first can be read again."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self.again: deque[str] = deque()
        self.taken: list[str] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        self.taken.append(self.again.popleft() if self.again else next(self._lines))
        return self.taken[-1].replace("\0", "\udfff")  # before Python 3.11, csv refuses NUL


def _records(lines: Iterable[str], layout: _Layout, header: list[str]) -> Iterator[Record]:
    source = _Lines(islice(lines, layout.header_line + 1, None))
    reader = csv.reader(source, strict=True, **layout.dialect)
    width = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    number = layout.header_line + 2
    while True:
        source.taken, cells, problem = [], [], None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            problem = "a quote is not closed, or not doubled"
        is_filled = any(cell.strip() for cell in cells) and cells != ["```"]  # a Markdown fence
        if is_filled and (len(cells) < width or any(map(str.strip, cells[len(header) :]))):
            problem = f"the header has {width} fields, and it has {len(cells)}"
        raw = "".join(source.taken)
        if problem:
            # A stray quote swallows the lines after it. They get another chance.
            source.again.extendleft(reversed(source.taken[1:]))
            del source.taken[1:]
            yield Record(f"line {number}", {}, problem, source.taken[0])
        elif is_undecoded(raw):
            yield Record(f"line {number}", {}, BAD_BYTES, raw)
        elif is_filled and cells != layout.cells:  # joined files repeat their header
            cells = [cell.replace("\udfff", "\0") for cell in cells] if "\0" in raw else cells
            yield Record(f"line {number}", dict(zip(header, cells, strict=False)))
        number += len(source.taken)
