"""A column path, such as `messages.-1.content`, in objects, lists and JSON strings."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.rows.names import fold

ABSENT: Any = object()
WHOLE_ROW = "."
# A Unicode noncharacter. As a prefix to JSON, it marks a value that was an object or a list.
NESTED = "\ufdd1"
INDEX = re.compile(r"-?\d{1,9}", re.ASCII)


class Number(str):
    """A number as it was written, so that 1.50 and a 20-digit id stay as they are."""


class Cell(str):
    """A spreadsheet's number. An answer or a reference uses `shown`, the formatted text."""

    shown: str


DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False
)


def lookup(row: Any, path: str) -> Any:
    if type(row) is dict and path in row and path != WHOLE_ROW:  # the usual case
        return row[path]
    return row if path == WHOLE_ROW else follow(row, path.split("."))


def follow(value: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, str):
        value = decoded(value)
    if isinstance(value, list) and INDEX.fullmatch(steps[0]):
        index = int(steps[0])
        return follow(value[index], steps[1:]) if -len(value) <= index < len(value) else ABSENT
    if isinstance(value, list) and steps[0] not in ("key", "value"):
        value = as_object(value)
    if isinstance(value, list):
        # A name after a list takes that field of every item.
        fields = [follow(item, steps) for item in value]
        return [field for field in fields if field is not ABSENT] or ABSENT
    if isinstance(value, dict):
        for count in range(len(steps), 0, -1):  # a key may hold dots itself
            inner = _field(value, ".".join(steps[:count]))
            target = ABSENT if inner is ABSENT else follow(inner, steps[count:])
            if target is not ABSENT:
                return target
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
    if not all(isinstance(entry, dict) and entry.keys() == {"key", "value"} for entry in value):
        return value
    return {str(entry["key"]): _untyped(entry["value"]) for entry in value}


def _untyped(value: Any) -> Any:
    kinds = [key for key in value if value[key] is not None] if isinstance(value, dict) else []
    if len(kinds) != 1 or not str(kinds[0]).lower().endswith("value"):
        return value
    inner = value[kinds[0]]
    if not (isinstance(inner, dict) and isinstance(items := inner.get("values", []), list)):
        return inner
    return as_object(items) if kinds[0].startswith("kv") else [_untyped(item) for item in items]


def decoded(text: str) -> Any:
    """The object or list in a text: JSON, or Python's repr, which pandas writes into cells."""
    if text.startswith(('"{', '"[')):  # encoded twice
        with suppress(ValueError):
            inner = decoded(DECODER.decode(text))
            return inner if is_nested(inner) else text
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
    return well_formed(str(value) if isinstance(value, str) else as_json(value))


def as_answer(value: Any) -> str | None:
    if is_nested(value):  # Its numbers gain quotes, which is harmless: it is unwrapped later.
        return NESTED + well_formed(json.dumps(value, ensure_ascii=False, default=str))
    return as_text(value)


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        fields = [f"{as_json(str(key))}:{as_json(inner)}" for key, inner in value.items()]
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, Number):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def outline(value: Any, depth: int = 0) -> str:
    """A row's keys, for a message. The values are left out, because they may be secrets."""
    value = as_object(decoded(value) if isinstance(value, str) else value)
    if isinstance(value, dict) and depth < 5:
        keys = list(value)[:30]
        return "{" + ", ".join(f'"{key}": {outline(value[key], depth + 1)}' for key in keys) + "}"
    return f"[{outline(value[-1], depth)}]" if isinstance(value, list) and value else "…"
