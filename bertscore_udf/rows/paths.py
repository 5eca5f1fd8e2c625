"""A column path, such as `messages.-1.content`, in objects, lists and JSON strings."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from bertscore_udf.rows.names import fold

ABSENT: Any = object()
WHOLE_ROW = "."
NESTED = "\ufdd1"  # no character of any text; before JSON, it says that the value was no string
INDEX = re.compile(r"-?\d{1,9}", re.ASCII)


class Number(str):
    """A number as it was written, so that 1.50 and a 20-digit id stay as they are."""


class Cell(str):
    """A spreadsheet's number. As an answer or a reference, it is what the sheet shows."""

    shown: str


DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False
)


def lookup(row: Any, path: str) -> Any:
    if type(row) is dict and path in row and path != WHOLE_ROW:  # as nearly always
        return row[path]
    return row if path == WHOLE_ROW else follow(row, path.split("."))


def follow(value: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, str):
        value = decoded(value)
    if (
        isinstance(value, list)
        and steps[0] not in ("key", "value")
        and not INDEX.fullmatch(steps[0])
    ):
        value = as_object(value)
    if isinstance(value, list):
        if INDEX.fullmatch(steps[0]):
            at = int(steps[0])
            return follow(value[at], steps[1:]) if -len(value) <= at < len(value) else ABSENT
        # A name after a list takes that field of every item.
        found = [own for item in value if (own := follow(item, steps)) is not ABSENT]
        return found or ABSENT
    if isinstance(value, dict):
        for count in range(len(steps), 0, -1):  # a key may hold dots itself
            inner = _field(value, ".".join(steps[:count]))
            if inner is not ABSENT and (found := follow(inner, steps[count:])) is not ABSENT:
                return found
    return ABSENT


def _field(values: dict[Any, Any], name: str) -> Any:
    if name in values:
        return values[name]
    return values.get(_by_folded_name(tuple(values)).get(fold(name), ABSENT), ABSENT)


@lru_cache(maxsize=256)
def _by_folded_name(keys: tuple[Any, ...]) -> dict[str, Any]:
    return {fold(str(key)): key for key in reversed(keys)}


def as_object(value: Any) -> Any:
    """OTLP writes an object as a list of keys and values, and each value under its type."""
    if not (isinstance(value, list) and value):
        return value
    if not all(isinstance(each, dict) and each.keys() == {"key", "value"} for each in value):
        return value
    return {str(each["key"]): _untyped(each["value"]) for each in value}


def _untyped(value: Any) -> Any:
    kinds = [key for key in value if value[key] is not None] if isinstance(value, dict) else []
    if len(kinds) != 1 or not str(kinds[0]).lower().endswith("value"):
        return value
    inner = value[kinds[0]]
    if not (isinstance(inner, dict) and isinstance(items := inner.get("values", []), list)):
        return inner
    return as_object(items) if kinds[0].startswith("kv") else [_untyped(each) for each in items]


def decoded(text: str) -> Any:
    """The object or list in a text: JSON, or Python's repr, which pandas writes into cells."""
    if text.startswith(('"{', '"[')):  # encoded twice
        with suppress(ValueError):
            return inner if is_nested(inner := decoded(DECODER.decode(text))) else text
    if text.lstrip()[:1] in ("{", "["):
        for parse in (DECODER.decode, ast.literal_eval):
            try:
                return parse(text.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return text


def is_nested(value: Any) -> bool:
    return isinstance(value, (dict, list))


def as_text(value: Any) -> str | None:
    if value is None or value is ABSENT:
        return None
    return str(value) if isinstance(value, str) else as_json(value)


def as_answer(value: Any) -> str | None:
    if is_nested(value):  # to be unwrapped, so it does not matter that its numbers gain quotes
        return NESTED + json.dumps(value, ensure_ascii=False, default=str)
    return as_text(value)


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        fields = [f"{as_json(str(key))}:{as_json(own)}" for key, own in value.items()]
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, Number):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def outline(value: Any, depth: int = 0) -> str:
    """A row's keys, for a message. Its values may be secrets, so it has none."""
    value = as_object(decoded(value) if isinstance(value, str) else value)
    if isinstance(value, dict) and depth < 5:
        keys = list(value)[:30]
        return "{" + ", ".join(f'"{key}": {outline(value[key], depth + 1)}' for key in keys) + "}"
    return f"[{outline(value[-1], depth)}]" if isinstance(value, list) and value else "…"
