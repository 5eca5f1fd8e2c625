"""A batch is a pandas DataFrame whose columns look the same in both engines.

Types are named as in Spark SQL. A missing number is NaN, and any other missing value is None. An
array is a list, a map is a dict, and a timestamp is a whole number of microseconds since 1970.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Batch: TypeAlias = pd.DataFrame
Types = Mapping[str, str]  # by column name

TEXT, NUMBER, INTEGER, BOOLEAN = "string", "double", "bigint", "boolean"
TEXTS, TEXT_MAP, NUMBER_MAP = "array<string>", "map<string,string>", "map<string,double>"
_EXACT_TYPES = {INTEGER: np.int64, "int": np.int64, "timestamp": np.int64, BOOLEAN: np.bool_}


def as_column(values: Any, column_type: str) -> np.ndarray:
    """Takes a list, an array or a Series."""
    if isinstance(values, pd.Series):
        values = values.to_numpy(None if values.dtype.kind in "fib" else object)
    if column_type in (NUMBER, "float"):
        return np.asarray(values, dtype=float)
    exact_type, is_array = _EXACT_TYPES.get(column_type), isinstance(values, np.ndarray)
    if exact_type and is_array and values.dtype == exact_type:
        return values
    if not (is_array and values.dtype == object):
        values = pd.Series(values, dtype=object).to_numpy()  # numpy would unpack a cell's list
    is_missing = pd.isna(values)
    if is_missing.any():
        # Whole numbers stay Python objects here, since a float would round a 64-bit hash.
        values = values.copy()
        values[is_missing] = None
        return values
    return values.astype(exact_type) if exact_type else values


def as_batch(columns: Any, types: Types) -> Batch:
    """Takes a DataFrame or a dict of columns, and keeps the columns that `types` names."""
    return batch_of_columns({name: as_column(columns[name], types[name]) for name in types})


def batch_of_columns(columns: Mapping[str, np.ndarray]) -> Batch:
    """Takes results of `as_column`. The batch is indexed from 0."""
    index = pd.RangeIndex(max(map(len, columns.values()), default=0))
    # Given a bare array of objects, pandas would guess a type for it.
    typed = {
        name: pd.Series(values, index, dtype=object, copy=False)
        if values.dtype == object
        else values
        for name, values in columns.items()
    }
    return pd.DataFrame(typed, index, copy=False)


def batch_of_rows(rows: Iterable[Mapping[str, Any]], types: Types) -> Batch:
    rows = list(rows)
    return as_batch({name: [row.get(name) for row in rows] for name in types}, types)


def rows_of(batch: Batch) -> list[dict[str, Any]]:
    """Each row as a dict of plain Python values, with None for a missing number too."""
    columns = [as_column(batch[name], TEXT).tolist() for name in batch.columns]
    names = list(batch.columns)
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def add_totals(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Adds two tables of sums by their index. A row or column that one lacks counts as 0."""
    return one.add(other, fill_value=0).fillna(0)


def smallest_text(texts: pd.Series) -> str | None:
    return min(texts.dropna(), default=None)
