"""JSON Lines, and JSON documents in the shapes that people and pandas write."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from bertscore_udf.errors import InputError
from bertscore_udf.rows.files.records import BAD_BYTES, NO_ROW, Record, is_undecoded
from bertscore_udf.rows.files.spans import spans_of
from bertscore_udf.rows.paths import ABSENT, DECODER, is_nested, lookup
from bertscore_udf.rows.request import Request

_BETWEEN_ITEMS = re.compile(r"(?:[\s,\[\]]+|^(?:#|//|```).*)*", re.M)
_NO_ROW = re.compile(r"\s*($|#|//|```\w*\s*$)")  # blank, a comment, or a Markdown fence
_LINES_NAME = re.compile(r"\.(jsonl|ndjson)(\.\w+)?$", re.I)
_TABLE_NAME = re.compile(r"\.(csv|tsv|tab)(\.\w+)?$", re.I)
_LINES_TO_DETECT = 20
_INSPECT_KEYS = {"id", "epoch", "input", "target"}


def kind_of_json(sample: Sequence[str], name: str) -> Literal["lines", "document"] | None:
    lines = [line.strip() for line in sample if not _NO_ROW.match(line)]
    if not lines:
        return None
    starts_as_json = re.match(r'\[?\s*\{\s*["}]|\[\s*\]$', "".join(lines[:_LINES_TO_DETECT]))
    has_a_row = any(line.startswith("{") and _parse(line)[1] is None for line in lines)
    is_named_lines = _LINES_NAME.search(name) is not None
    if starts_as_json:
        is_one_object = len(lines) == 1 and has_a_row
        opens_a_block = lines[0] == "{" or (lines[0].endswith(("{", "[")) and not is_named_lines)
        is_document = is_one_object or opens_a_block or lines[0].startswith("[")
        return "document" if is_document or not (has_a_row or is_named_lines) else "lines"
    if is_named_lines and lines[0].startswith("{"):
        return "lines"
    return "lines" if has_a_row and not _TABLE_NAME.search(name) else None


def read_json_lines(lines: Iterable[str], request: Request) -> Iterator[Record]:
    for number, line in enumerate(lines, start=1):
        if not _NO_ROW.match(line):
            values, problem = _parse(line)
            inner = _wrapped(values, request) if problem is None else []
            if inner:
                yield from records_of(inner, f"line {number}, item")
            else:
                yield Record(f"line {number}", values, problem, line)


def read_json_document(lines: Iterable[str], name: str, request: Request) -> Iterator[Record]:
    text = "".join(lines)
    position, number = _skip(text, 0), 0
    while position < len(text):
        try:
            value, end = DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{name} is not valid JSON: {error}. The rows after that cannot be told apart, so "
                "repair the file, or write it as JSON Lines."
            ) from None
        if is_undecoded(text[position:end]):
            number += 1
            yield Record(f"item {number}", {}, BAD_BYTES, text[position:end])
        else:
            is_whole_file = not (number or text[:position].strip() or text[end:].strip())
            rows = _table_rows(value, request) if is_whole_file else []
            rows = rows or _wrapped(value, request) or [value]
            yield from records_of(rows, "item", number + 1)
            number += len(rows)
        position = _skip(text, end)


def _skip(text: str, position: int) -> int:
    between = _BETWEEN_ITEMS.match(text, position)
    return between.end() if between else position


def _parse(line: str) -> tuple[dict[str, Any], str | None]:
    if is_undecoded(line):
        return {}, BAD_BYTES
    try:
        value = DECODER.decode(line.rstrip().removesuffix(","))
    except RecursionError:
        return {}, "it is nested too deeply"
    except ValueError:
        return {}, "it is not valid JSON"
    return (value, None) if isinstance(value, dict) else ({}, "it is not a JSON object")


def records_of(items: list[Any], place: str, first: int = 1) -> Iterator[Record]:
    # Inspect answers each sample once in each epoch.
    epochs = [
        str(item["epoch"]) if isinstance(item, dict) and item.keys() >= _INSPECT_KEYS else None
        for item in items
    ]
    has_epochs = len({*epochs} - {None}) > 1
    for number, (item, epoch) in enumerate(zip(items, epochs, strict=True), start=first):
        if isinstance(item, dict):
            yield Record(f"{place} {number}", item, epoch=epoch if has_epochs else None)
        elif item is ABSENT:
            yield Record(NO_ROW, {})
        else:
            yield Record(f"{place} {number}", {}, "it is not a JSON object", str(item))


def _has_paths(item: Any, request: Request) -> Iterator[bool]:
    """For each wanted column, whether the item has it."""
    paths = request.paths if isinstance(item, dict) else ()
    return (lookup(item, path) is not ABSENT for path in paths)


def _wrapped(value: Any, request: Request) -> list[Any]:
    """The rows of an object like {"rows": [...]}, which has none of the wanted columns itself."""
    if not isinstance(value, dict) or any(_has_paths(value, request)):
        return []
    if spans := spans_of(value, request):
        return spans
    holders = [value, *(inner for inner in value.values() if isinstance(inner, dict))]
    fields = (inner for holder in holders for inner in holder.values())
    lists = [inner for inner in fields if isinstance(inner, list) and inner]

    def fit(items: list[Any]) -> tuple[int, bool]:
        columns = max(sum(_has_paths(item, request)) for item in items[:5])
        # promptfoo's prompts and results both have an id. The results win by their "response".
        return columns, isinstance(items[0], dict) and "response" in items[0]

    fits = list(map(fit, lists))
    best = max(fits, default=(0, False))
    return lists[fits.index(best)] if best[0] and fits.count(best) == 1 else []


def _table_rows(value: Any, request: Request) -> list[Any]:
    """The rows of a file that is one object: split into columns and data, by column, or by id."""
    if not (isinstance(value, dict) and value and all(map(is_nested, value.values()))):
        return []
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        names = list(map(str, value["columns"]))
        return [
            dict(zip(names, row, strict=True))
            if isinstance(row, list) and len(row) == len(names)
            else row
            for row in value["data"]
        ]
    cells = (
        lookup(value, wanted.path) for wanted in request.columns.values() if wanted.kind == "text"
    )
    if any(cell is not ABSENT and not is_nested(cell) for cell in cells):
        return []  # it is a single row
    if request.hits(value):
        columns = {
            name: column if isinstance(column, dict) else dict(enumerate(column))
            for name, column in value.items()
        }
        index = next(iter(columns.values()))
        if len(columns) < 2 or any(column.keys() != index.keys() for column in columns.values()):
            return []
        keyed = {str(key): {name: column[key] for name, column in columns.items()} for key in index}
    elif all(isinstance(row, dict) for row in value.values()) and any(
        any(_has_paths(row, request)) for row in value.values()
    ):
        keyed = value
    else:
        return []
    is_counted = all(key.isdecimal() for key in keyed) and "0" in keyed  # pandas' own row numbers
    return [
        row if is_counted or lookup(row, "id") is not ABSENT else {"id": key, **row}
        for key, row in keyed.items()
    ]


def read_eval_log(content: bytes, name: str, request: Request) -> Iterator[Record]:
    """Inspect's .eval: a JSON file for each sample."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = sorted(
            {member for member in archive.namelist() if re.fullmatch(r"samples/.*\.json", member)}
        )
        samples = [DECODER.decode(archive.read(member).decode()) for member in members]
    except (NotImplementedError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} cannot be unpacked: {error}. Run `inspect log convert --to json` on it."
        ) from None
    return records_of(samples, "sample")
