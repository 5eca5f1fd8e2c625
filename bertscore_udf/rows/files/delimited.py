"""CSV and TSV. The dialect comes from a sample; a line that does not fit it is reported."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from bertscore_udf.errors import InputError
from bertscore_udf.rows.files.records import (
    BAD_BYTES,
    HEADER,
    HEADER_SEARCH_ROWS,
    Record,
    checked_header,
    find_header,
    is_undecoded,
)
from bertscore_udf.rows.request import Request

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_SNIFFED_CHARACTERS = 2_000  # the sniffer's time grows faster than its sample
_LONGEST_FIELD = 2**30
_CHECK_EVERY_LINES = 1_000  # inside an open quote, so that a stray one cannot fill the memory
_MOST_LINES = 100_000
_ESCAPED = {'\\"': '""', "\\\\": "\\"}


class Table(NamedTuple):
    dialect: dict[str, Any]
    header_line: int  # from 0
    cells: list[str]
    escapes: str | None = None  # a pattern for the backslash escapes that its writer uses
    quotes_fields: bool = False

    @property
    def width(self) -> int:
        return max((index + 1 for index, name in enumerate(self.cells) if name.strip()), default=0)

    def look_like_rows(self, lines: Sequence[str]) -> bool:
        """Whether the lines of a quoted field are really rows between two stray quotes."""
        lines = [line for line in lines if line.strip()]
        if len(lines) < (3 if self.quotes_fields else 2) or self.width < 2:
            return False
        delimiter = self.dialect["delimiter"]
        is_spaced = delimiter == "\t" or self.dialect.get("skipinitialspace")
        # A comma that a space follows is usually prose.
        separator = re.compile(re.escape(delimiter) + ("" if is_spaced else "(?! )"))
        fits = [len(separator.findall(line)) + 1 in (self.width, len(self.cells)) for line in lines]
        return fits[0] and fits[-1] and sum(fits) >= 0.9 * len(fits)


def read_delimited(
    lines: Iterable[str], table: Table, request: Request, from_start: bool
) -> Iterator[Record]:
    header, lines = checked_header(table.cells, request), iter(lines)
    yield Record(HEADER, dict.fromkeys(header))
    above = list(islice(lines, table.header_line + 1)) if from_start else []
    for number, line in enumerate(above[:-1], start=1):
        if sum(bool(cell.strip()) for cell in _cells(line, table.dialect)) >= max(3, table.width):
            yield Record(f"line {number}", {}, "it looks like a row, above the header", line)
    yield from _records(lines, table, header, len(above) + 1)


def sniff_table(sample: Sequence[str], request: Request) -> Table:
    def table_with(dialect: dict[str, Any]) -> Table:
        rows = [_cells(line, dialect) for line in sample[:HEADER_SEARCH_ROWS]]
        header_line = find_header(rows, request)
        return Table(dialect, header_line, rows[header_line])

    def header_fit(table: Table) -> tuple[int, bool]:
        return request.hits(table.cells), len(table.cells) > 1

    def malformed_rows(table: Table) -> int:
        records = _records(sample[table.header_line + 1 :], table, table.cells, 1)
        return sum(record.problem is not None for record in records)

    table = max(
        (table_with({"delimiter": separator}) for separator in _separators(sample, request)),
        key=header_fit,
    )
    if len(table.cells) > 1 and all(cell.startswith(" ") for cell in table.cells[1:]):
        table = table_with({**table.dialect, "skipinitialspace": True})
    text, delimiter = "".join(sample), re.escape(table.dialect["delimiter"])
    quoted_field = re.search(rf'(?m)(^|{delimiter})"[^"\n]*"({delimiter}|"|\r?$)', text)
    table = table._replace(quotes_fields=quoted_field is not None)
    # RFC 4180 wins a tie. Spark writes a quote as \", and TSV often has no quoting at all.
    doubles_backslashes = "\\" not in re.sub(r'\\["\\]', "", text)
    choices = [table, table._replace(escapes=r'\\["\\]' if doubles_backslashes else r'\\"')]
    if table.dialect["delimiter"] == "\t":
        choices.append(table._replace(dialect=table.dialect | {"quoting": csv.QUOTE_NONE}))
    return min(choices, key=malformed_rows)


def _cells(line: str, dialect: dict[str, Any]) -> list[str]:
    csv.field_size_limit(_LONGEST_FIELD)
    return next(csv.reader([line.replace("\0", "")], **dialect), [])


def _separators(sample: Sequence[str], request: Request) -> str:
    if request.delimiter:
        given = request.delimiter.replace("\\t", "\t")
        if len(given) != 1:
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

    def __init__(self, lines: Iterable[str], table: Table) -> None:
        self._lines, self._table = iter(lines), table
        self.to_reread: deque[str] = deque()
        self.taken: list[str] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        count = len(self.taken)
        if count and count % _CHECK_EVERY_LINES == 0:
            recent = self.taken[-_CHECK_EVERY_LINES:]
            if count >= _MOST_LINES or self._table.look_like_rows(recent):
                raise csv.Error
        line = self.to_reread.popleft() if self.to_reread else next(self._lines)
        self.taken.append(line)
        if self._table.escapes and '"' in line:
            line = re.sub(self._table.escapes, lambda match: _ESCAPED[match[0]], line)
        return line.replace("\0", "\udfff")  # before Python 3.11, csv refuses NUL


def _records(
    lines: Iterable[str], table: Table, header: list[str], number: int
) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_FIELD)
    source, width = _Lines(lines, table), table.width
    reader = csv.reader(source, strict=True, **table.dialect)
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
        elif len(source.taken) > 1 and cells and table.look_like_rows(source.taken):
            last = number + len(source.taken) - 1
            problem = f"a stray quote would join it with all rows to line {last}"
        raw = "".join(source.taken)
        if problem:
            # A stray quote swallows the lines after it. They are read again as rows.
            source.to_reread.extendleft(reversed(source.taken[1:]))
            del source.taken[1:]
            yield Record(f"line {number}", {}, problem, source.taken[0])
        elif is_undecoded(raw):
            yield Record(f"line {number}", {}, BAD_BYTES, raw)
        elif is_filled and cells != table.cells:  # concatenated files repeat their header
            cells = [cell.replace("\udfff", "\0") for cell in cells] if "\0" in raw else cells
            yield Record(f"line {number}", dict(zip(header, cells, strict=False)))
        number += len(source.taken)
