"""Types for the columns that --where names, since a text file states none."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.inputs.formats.records import Number, Record

_NUMBER = r"^\s*-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?\s*$"  # not 007
_NUMERIC = "decimal(38,12)"  # exact for a 64-bit id, too


def filter_columns(where: str | None, records: Sequence[Record]) -> list[str]:
    keys = {key.lower(): key for record in records for key in record.values if key}
    condition = (where or "").lower()
    return [
        key for low, key in keys.items() if re.search(rf"(?<!\w){re.escape(low)}(?!\w)", condition)
    ]


def typed_for_filter(
    names: Sequence[str], records: Sequence[Record]
) -> dict[str, Callable[[Column], Column]]:
    # In JSON a quoted number is text. A table has no such mark, so its values' looks decide.
    by_looks = sum(record.place == "header" for record in records) > 1
    rows = [record.values for record in records if record.place != "header"]
    return {name: _conversion(_type([row.get(name) for row in rows], by_looks)) for name in names}


def _conversion(kind: str) -> Callable[[Column], Column]:
    if kind.startswith(("struct", "array")):
        return lambda column: F.from_json(column, kind)
    pattern = {_NUMERIC: _NUMBER, "boolean": "(?i)^(true|false)$"}.get(kind)
    return lambda column: F.when(column.rlike(pattern), column.cast(kind)) if pattern else column


def _type(values: list[Any], by_looks: bool) -> str:
    def all_are(kind: type, looks: str) -> bool:
        return all(isinstance(v, kind) or (by_looks and re.match(looks, v, re.I)) for v in values)

    values = [value for value in values if value is not None and value != ""]
    if not values:
        return "string"
    if all(isinstance(value, list) for value in values):
        return f"array<{_type([item for value in values for item in value], False)}>"
    if all(isinstance(value, dict) and value for value in values):
        keys = dict.fromkeys(key for value in values for key in value)
        fields = (
            f"`{k.replace('`', '``')}`:{_type([v.get(k) for v in values], False)}" for k in keys
        )
        return f"struct<{','.join(fields)}>"
    if all_are(Number, _NUMBER):
        return _NUMERIC
    return "boolean" if all_are(bool, "(true|false)$") else "string"
