"""JSON Lines, and JSON documents: an array of objects, bare or inside one object."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bertscore_udf.errors import InputError
from bertscore_udf.inputs.formats.decoding import BAD_BYTES, is_undecoded
from bertscore_udf.inputs.formats.records import ABSENT, Number, Record, Request, lookup

_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False
)
_BETWEEN_ITEMS = re.compile(r"[\s,\[\]]*")
_NO_ROW = re.compile(r"\s*($|#|//|```\w*\s*$)")  # blank, a comment, or a Markdown fence
_LINES_TO_TELL = 20


def is_json(sample: Sequence[str]) -> bool:
    start = "".join(line.strip() for line in sample[:_LINES_TO_TELL])
    return re.match(r'\[?\s*\{\s*["}]|\[\s*\]$', start) is not None or is_json_lines(sample)


def is_json_lines(sample: Sequence[str]) -> bool:
    lines = [line for line in sample if line.strip()][:_LINES_TO_TELL]
    opens_a_document = lines[0].lstrip().startswith("[") or lines[0].rstrip().endswith(("{", "["))
    return not opens_a_document and any(_parse(line)[1] is None for line in lines)


def read_json_lines(lines: Iterable[str], request: Request) -> Iterator[Record]:
    for number, line in enumerate(lines, start=1):
        if not _NO_ROW.match(line):
            values, problem = _parse(line)
            if problem is None and (inner := _wrapped(values, request)):
                yield from (_item(at, item) for at, item in enumerate(inner, start=1))
            else:
                yield Record(f"line {number}", values, problem, line)


def read_json_document(lines: Iterable[str], name: str, request: Request) -> Iterator[Record]:
    text, at, number = "".join(lines), 0, 0
    while (at := _skip(text, at)) < len(text):
        try:
            value, end = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{name} is not valid JSON: {error}. The rows after that cannot be told apart, so "
                "repair the file, or write it as JSON Lines."
            ) from None
        if is_undecoded(text[at:end]):
            yield Record(f"item {(number := number + 1)}", {}, BAD_BYTES, text[at:end])
        else:
            for item in _wrapped(value, request) or [value]:
                yield _item(number := number + 1, item)
        at = end


def _skip(text: str, at: int) -> int:
    between = _BETWEEN_ITEMS.match(text, at)
    return between.end() if between else at


def _parse(line: str) -> tuple[dict[str, Any], str | None]:
    if is_undecoded(line):
        return {}, BAD_BYTES
    try:
        value = _DECODER.decode(line.rstrip().removesuffix(","))
    except (ValueError, RecursionError):
        return {}, "it is not valid JSON"
    return (value, None) if isinstance(value, dict) else ({}, "it is not a JSON object")


def _item(number: int, value: Any) -> Record:
    if isinstance(value, dict):
        return Record(f"item {number}", value)
    return Record(f"item {number}", {}, "it is not a JSON object", str(value))


def _wrapped(value: Any, request: Request) -> list[Any]:
    """The rows of an object like {"rows": [...]}, which has none of the wanted columns itself."""

    def is_row(item: Any) -> bool:
        return isinstance(item, dict) and any(lookup(item, n) is not ABSENT for n in request.names)

    if not isinstance(value, dict) or is_row(value):
        return []
    lists = [
        each for each in value.values() if isinstance(each, list) and any(map(is_row, each[:5]))
    ]
    return lists[0] if len(lists) == 1 else []
