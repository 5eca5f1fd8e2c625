"""Follows a column path in a DataFrame. No name is ever parsed as SQL."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, MapType, StringType, StructType, TimestampType

from bertscore_udf.errors import InputError
from bertscore_udf.metric.languages import PRIMARY_TAG, UNKNOWN_LANGUAGE
from bertscore_udf.rows import paths
from bertscore_udf.rows.names import find_name, missing_column
from bertscore_udf.rows.request import Wanted

_NESTED = (ArrayType, MapType, StructType)


class Located(NamedTuple):
    column: Column
    type: DataType
    is_certain: bool = True  # false where only the rows can tell whether the path exists
    rest: Sequence[str] = ()  # steps still to take inside the column's JSON


class Columns:
    def __init__(self, frame: DataFrame, source: str) -> None:
        self._schema, self._source = frame.schema, source

    def find(self, path: str) -> Located | None:
        if path == paths.WHOLE_ROW:
            # Spark cannot select a name that two columns have, and by default it ignores case.
            counts = Counter(name.lower() for name in self._schema.names)
            row = StructType([field for field in self._schema if counts[field.name.lower()] == 1])
            return Located(F.struct(*map(quoted, row.names)), row)
        if (field := _field(self._schema, path.split("."))) is None:
            return None
        name, rest = field
        return _follow(Located(quoted(name), self._schema[name].dataType), rest)

    def value(self, wanted: Wanted) -> Column:
        if (located := self.find(wanted.path)) is None:
            raise missing_column(wanted.path, self._source, self._schema.names, wanted.option)
        column, kind = located.column, located.type
        if located.rest:
            return _inside_json(_as_json(column, kind), located.rest, wanted)
        if wanted.kind == "answer" and isinstance(kind, _NESTED):
            return F.concat(F.lit(paths.NESTED), _as_json(column, kind))
        if wanted.kind in ("json", "answer"):
            return _as_json(column, kind)
        if wanted.kind == "time" and isinstance(kind, TimestampType):
            return F.unix_micros(column).cast("string")  # its text would be in the session's zone
        is_list = isinstance(kind, ArrayType) and not isinstance(kind.elementType, _NESTED)
        if wanted.kind == "texts" and is_list:
            return F.coalesce(F.transform(column, _as_text), F.array().cast("array<string>"))
        if isinstance(kind, _NESTED):
            raise InputError(
                f'Column "{wanted.path}" of {self._source} holds {kind.simpleString()[:200]}, not '
                f"text. Pass {wanted.option} a text column; a field inside one is written "
                f"{wanted.path}.FIELD."
            )
        return F.array(_as_text(column)) if wanted.kind == "texts" else _as_text(column)


def language_of(tag: Column) -> Column:
    code = F.lower(F.regexp_extract(tag, PRIMARY_TAG, 1))
    return F.when(code != "", code).otherwise(UNKNOWN_LANGUAGE)


def quoted(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


def _as_text(column: Column) -> Column:
    # The trip through a Java string replaces bytes that are not UTF-8, which Arrow would refuse.
    return F.translate(column.cast("string"), "\ufffd", "\ufffd")


def _as_json(column: Column, kind: DataType) -> Column:
    return _as_text(F.to_json(column) if isinstance(kind, _NESTED) else column)


def _field(struct: StructType, steps: Sequence[str]) -> tuple[str, Sequence[str]] | None:
    """The field that the first steps name, and the other steps. A name may hold dots itself."""
    for count in range(len(steps), 0, -1):
        if (name := find_name(".".join(steps[:count]), struct.names)) is not None:
            return name, steps[count:]
    return None


def _follow(located: Located, steps: Sequence[str]) -> Located | None:
    if not steps:
        return located
    column, kind = located.column, located.type
    if isinstance(kind, ArrayType) and paths.INDEX.fullmatch(steps[0]):
        index = int(steps[0])
        item = F.try_element_at(column, F.lit(index if index < 0 else index + 1))
        return _follow(Located(item, kind.elementType, is_certain=False), steps[1:])
    if isinstance(kind, StructType):
        if (field := _field(kind, steps)) is None:
            return None
        inner = located._replace(column=column.getField(field[0]), type=kind[field[0]].dataType)
        return _follow(inner, field[1])
    if isinstance(kind, MapType) and len(steps) == 1:
        return Located(column[steps[0]], kind.valueType, is_certain=False)
    if isinstance(kind, (StringType, ArrayType, MapType)) or kind.typeName() == "variant":
        return Located(column, kind, is_certain=False, rest=steps)
    return None


def _inside_json(text: Column, steps: Sequence[str], wanted: Wanted) -> Column:
    """Spark's JSON paths have no index from the end, so this is the reader that files use."""

    def as_text(value: Any) -> str | None:
        if wanted.kind == "answer":
            return paths.as_answer(value)
        return None if paths.is_nested(value) and wanted.kind != "json" else paths.as_text(value)

    def pick(document: str | None) -> Any:
        value = paths.follow(document, steps)
        if wanted.kind == "texts":
            return [as_text(item) for item in (value if isinstance(value, list) else [value])]
        return as_text(value)

    def pick_all(documents: pd.Series) -> pd.Series:
        return pd.Series([pick(document) for document in documents], dtype=object)

    return F.pandas_udf(pick_all, wanted.type)(text)  # type: ignore[call-overload]
