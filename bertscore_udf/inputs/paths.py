"""A column path, such as `messages.-1.content`, in objects, lists and JSON strings."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any

from bertscore_udf.inputs.names import fold

ABSENT: Any = object()
WHOLE_ROW = "."
INDEX = re.compile(r"-?\d{1,9}", re.ASCII)


class Number(str):
    """A number as it was written, so that 1.50 and a 20-digit id stay as they are."""


DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False
)


def lookup(row: Any, path: str) -> Any:
    return row if path == WHOLE_ROW else follow(row, path.split("."))


def follow(value: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, str):
        value = decoded(value)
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
    folded = fold(name)
    return next((value for key, value in values.items() if fold(str(key)) == folded), ABSENT)


def decoded(text: str) -> Any:
    """The object or list in a text: JSON, or Python's repr, which pandas writes into cells."""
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


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        fields = [f"{as_json(str(key))}:{as_json(own)}" for key, own in value.items()]
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, Number):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)
