"""What every format yields, and how a column's value is found in it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bertscore_udf.inputs.names import find_name, fold

ABSENT: Any = object()
HEADER_SEARCH_ROWS = 50


class Record(NamedTuple):
    place: str  # such as "line 7"
    values: dict[str, Any]
    problem: str | None = None
    raw: str = ""  # the text that could not be read


class Number(str):
    """A number as it was written, so that 1.50 and a 20-digit id stay as they are."""


@dataclass(frozen=True)
class Request:
    single: Sequence[str]  # the columns to read as one text
    lists: Sequence[str] = ()  # and those that may hold a list
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None

    @property
    def names(self) -> list[str]:
        return [*self.single, *self.lists]

    def hits(self, cells: Iterable[str]) -> int:
        """How many of the wanted columns a row names."""
        return len(set(map(fold, cells)) & set(map(fold, self.names)))


def find_header(rows: Sequence[Sequence[str]], request: Request) -> int:
    """The first row that names the most wanted columns, or else the first of the widest."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    return max(range(len(rows)), key=lambda at: (request.hits(rows[at]), widths[at], -at))


def checked_header(cells: Sequence[str], request: Request) -> list[str]:
    """Each wanted column under the name it was asked for. Refuses one that stands twice."""
    wanted = {find_name(name, cells): name for name in request.names}
    return [wanted.get(cell, cell.strip()) for cell in cells]


def lookup(values: Any, name: str) -> Any:
    if isinstance(values, list):
        if name.isdecimal():
            return values[int(name)] if int(name) < len(values) else ABSENT
        found = [value for item in values if (value := lookup(item, name)) is not ABSENT]
        return found or (ABSENT if values else [])
    if not isinstance(values, dict):
        return ABSENT
    if name in values:
        return values[name]
    folded = fold(name)
    for key, value in values.items():
        if fold(key) == folded:
            return value
    head, dot, rest = name.partition(".")
    if dot and isinstance(inner := lookup(values, head), list) and "." in rest:
        index, _, deeper = rest.partition(".")
        return lookup(lookup(inner, index), deeper)
    return lookup(inner, rest) if dot else ABSENT


def as_text(value: Any) -> str | None:
    if value is None or value is ABSENT:
        return None
    return str(value) if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value)


def column_names(records: Iterable[Record]) -> list[str]:
    """For a person to choose from: nested fields as `response.text`."""

    def names(values: dict[str, Any], prefix: str) -> Iterable[str]:
        for key, value in values.items():
            if isinstance(value, dict) and value:
                yield from names(value, f"{prefix}{key}.")
            elif key:
                yield prefix + key

    return list(dict.fromkeys(name for record in records for name in names(record.values, "")))
