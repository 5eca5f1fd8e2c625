"""What can be told of --where before Spark sees it: its parts, its columns and their types.

A text file has no types, so they are inferred from all rows.
"""

import re
from typing import Any

from bertscore_udf.rows.paths import ABSENT, Number

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`]|``)*`|--[^\n]*|/\*.*?\*/|\w+|\S""", re.S
)
_KEYWORDS = {"and", "or", "not", "in", "is", "null", "like", "between", "true", "false"}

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


def column_names(where: str) -> list[str]:
    """Every word that may name a column."""
    names = {}
    for token in _TOKEN.findall(where):
        if token.startswith("`"):
            names[token[1:-1].lower()] = token[1:-1].replace("``", "`")
        elif re.match(r"[^\W\d]", token) and token.lower() not in _KEYWORDS:
            names[token.lower()] = token
    return list(names.values())


def is_compared_as_text(name: str, where: str) -> bool:
    """Whether the column is compared with a string. `release = '1.10'` must not match 1.1."""
    pattern = rf"""(?<![\w.])`?{re.escape(name)}`?\s*(==?|<>|!=|(not\s+)?(in\s*\(|like))\s*['"]"""
    return re.search(pattern, where, re.I) is not None


def conjuncts(where: str) -> list[str]:
    """Splits the condition at each outermost AND. A row must meet all of the parts."""
    parts, start, depth, in_between = [], 0, 0, False
    for token in _TOKEN.finditer(where):
        word = token[0].lower()
        depth += (word in ("(", "case")) - (word in (")", "end"))
        if depth < 0 or (depth == 0 and word == "or"):
            return [where]
        if depth == 0 and word == "and" and not in_between:
            parts.append(where[start : token.start()])
            start = token.end()
        elif depth == 0 and word in ("between", "and"):
            in_between = word == "between"
    return [*parts, where[start:]]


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
