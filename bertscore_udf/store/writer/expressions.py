"""A table's columns and keys, as Spark expressions and as SQL."""

import re
from collections.abc import Mapping, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.store.schemas import Table

Key = str | int | list[int]


def typed_columns(table: Table, keys: Mapping[str, Key]) -> list[Column]:
    values = {name: F.lit(value) for name, value in keys.items() if not isinstance(value, list)}
    return [
        values.get(name, F.col(name)).cast(kind).alias(name, metadata={"comment": comment})
        for name, (kind, comment) in table.columns.items()
    ]


def column_definitions(table: Table, names: Sequence[str]) -> str:
    def definition(name: str) -> str:
        kind, comment = table.columns[name]
        return f"`{name}` {kind} COMMENT '" + comment.replace("'", "\\'") + "'"

    return ", ".join(map(definition, names))


def matching_keys(keys: Mapping[str, Key]) -> str:
    def literal(value: str | int) -> str:
        if isinstance(value, int) or re.fullmatch(r"[\w.-]+", value, re.ASCII):
            return repr(value)
        return f"CAST(X'{value.encode().hex()}' AS STRING)"  # no setting changes how hex is read

    def test(value: Key) -> str:
        return (
            f"IN ({', '.join(map(literal, value))})"
            if isinstance(value, list)
            else f"= {literal(value)}"
        )

    return " AND ".join(f"{name} {test(value)}" for name, value in keys.items())
