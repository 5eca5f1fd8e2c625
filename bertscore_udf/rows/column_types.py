"""Infers from all rows the types of the columns that --where names, as a text file has none."""

import re
from typing import Any

from bertscore_udf.rows.paths import ABSENT, Number

# None while nothing is known; a SQL type; a list of one for an array; a dict for a struct.
Type = Any

NUMERIC = "decimal(38,12)"  # exact for a 64-bit id, too
LOOKS = {
    NUMERIC: r"^\s*-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?\s*$",  # 007 is text
    "boolean": "(?i)^(true|false)$",
}
_LARGEST = 1e25
_MOST_FIELDS = 500
_DEEPEST = 20


def type_of(value: Any, is_untyped: bool, depth: int = 0) -> Type:
    """In JSON, a quoted number is text. An untyped value, such as a CSV cell, goes by LOOKS."""
    if value is None or value is ABSENT or value in ("", {}):
        return None
    if isinstance(value, list) and depth < _DEEPEST:
        item_type = None
        for item in value:
            item_type = merged(item_type, type_of(item, False, depth + 1))
        return [item_type]
    if isinstance(value, dict) and depth < _DEEPEST:
        return {key: type_of(inner, False, depth + 1) for key, inner in value.items()}
    if isinstance(value, Number) or (is_untyped and re.match(LOOKS[NUMERIC], value)):
        return NUMERIC if abs(float(value)) < _LARGEST else "string"
    is_boolean = isinstance(value, bool) or (is_untyped and re.match(LOOKS["boolean"], value))
    return "boolean" if is_boolean else "string"


def merged(one: Type, other: Type) -> Type:
    if one is None or other is None or one == other:
        return other if one is None else one
    if isinstance(one, list) and isinstance(other, list):
        return [merged(one[0], other[0])]
    if isinstance(one, dict) and isinstance(other, dict) and len(one) < _MOST_FIELDS:
        return merged_fields(one, other)
    return "string"


def merged_fields(one: dict[str, Type], other: dict[str, Type]) -> dict[str, Type]:
    return {key: merged(one.get(key), other.get(key)) for key in one | other}
