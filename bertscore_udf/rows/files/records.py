"""The record that every file reader yields, and the functions that the readers share."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from bertscore_udf.rows.names import find_name
from bertscore_udf.rows.request import Request

HEADER = "header"  # the place of a table's first record, whose keys are its columns
NO_ROW = "no row"  # the place of a span that is not a model call
EPOCH = "#epoch-"  # stands between an id and its epoch
HEADER_SEARCH_ROWS = 50
BAD_BYTES = "it holds bytes that are not valid in the file's encoding (see --encoding)"
_UNDECODED = re.compile("[\udc80-\udcff]")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class Record(NamedTuple):
    place: str  # such as "line 7"
    values: dict[str, Any]
    problem: str | None = None
    raw: str = ""  # the text that could not be read
    epoch: str | None = None  # set if the log answers each id several times


def is_undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def find_header(rows: Sequence[Sequence[str]], request: Request) -> int:
    """The first row that names the most wanted columns, or else the first of the widest."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    return max(
        range(len(rows)), key=lambda index: (request.hits(rows[index]), widths[index], -index)
    )


def checked_header(cells: Sequence[str], request: Request) -> list[str]:
    """The column names. Refuses a header that has a wanted column twice."""
    for path in request.paths:
        if find_name(path, cells) is None:
            find_name(path.partition(".")[0], cells)
    return [cell if cell in request.paths else cell.strip() for cell in cells]


def folder_values(path: str) -> dict[str, str | None]:
    """Folders named like day=2031-01-05 are columns, as in Spark."""
    parts = (part.partition("=") for part in path.split("/")[:-1])
    return {
        unquote(key): None if value == _NULL_FOLDER else unquote(value)
        for key, equals, value in parts
        if key and equals
    }
