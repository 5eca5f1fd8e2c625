"""Finds a user's column in a DataFrame. No name is ever parsed as SQL."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from bertscore_udf.errors import InputError
from bertscore_udf.inputs.names import find_name, missing_column
from bertscore_udf.metric.languages import PRIMARY_TAG, UNKNOWN_LANGUAGE

_NESTED = (ArrayType, MapType, StructType)


class Found(NamedTuple):
    column: Column
    type: DataType


class Columns:
    def __init__(self, frame: DataFrame, source: str, names: Sequence[str] | None = None) -> None:
        self._schema, self._source = frame.schema, source
        self._names = frame.columns if names is None else names

    def find(self, name: str) -> Found | None:
        """A column of that very name, or else a path into structs, maps and lists of structs."""
        for head, *path in ([name], name.split(".")):
            if (top := find_name(head, self._schema.names)) is not None:
                found: Found | None = Found(quoted(top), self._schema[top].dataType)
                for step in path:
                    found = found and _step(found, step)
                return found
        return None

    def text(self, name: str, option: str) -> Column:
        column, kind = self._need(name, option)
        if isinstance(kind, _NESTED):
            raise self._not_text(name, kind, option)
        return _as_text(column)

    def texts(self, name: str, option: str) -> Column:
        column, kind = self._need(name, option)
        if isinstance(kind, ArrayType) and not isinstance(kind.elementType, _NESTED):
            return F.coalesce(F.transform(column, _as_text), F.array().cast("array<string>"))
        return F.array(self.text(name, option))

    def language(self, name: str | None, default: str | None, option: str) -> Column:
        if name is None:
            return F.lit(default)
        code = F.lower(F.regexp_extract(self.text(name, option), PRIMARY_TAG, 1))
        return F.when(code != "", code).otherwise(UNKNOWN_LANGUAGE)

    def _need(self, name: str, option: str) -> Found:
        if (found := self.find(name)) is None:
            raise missing_column(name, self._source, self._names, option)
        return found

    def _not_text(self, name: str, kind: DataType, option: str) -> InputError:
        return InputError(
            f'Column "{name}" of {self._source} holds {kind.simpleString()[:200]}, not text. '
            f"Pass {option} a text column; a field inside one is written {name}.FIELD."
        )


def quoted(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


def _as_text(column: Column) -> Column:
    # The trip through a Java string replaces bytes that are not UTF-8, which Arrow would refuse.
    return F.translate(column.cast("string"), "\ufffd", "\ufffd")


def _step(found: Found, name: str) -> Found | None:
    column, kind = found
    if isinstance(kind, MapType):
        return Found(column[name], kind.valueType)
    inner = kind.elementType if isinstance(kind, ArrayType) else kind
    if not isinstance(inner, StructType) or (field := find_name(name, inner.names)) is None:
        return None
    value = inner[field].dataType
    return Found(column.getField(field), value if inner is kind else ArrayType(value))
