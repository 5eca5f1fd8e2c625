"""The local engine: all rows are one batch in this process."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bertscore_udf.engine.batches import INTEGER, NUMBER, Batch, Types, as_column, batch_of_columns
from bertscore_udf.engine.dataset import Dataset, Entry, FirstOf, JoinKind, Selector, Summary


class LocalDataset(Dataset):
    """Holds an array for each column. The DataFrame is slow to make, so it is made on demand."""

    def __init__(self, columns: Any, types: Types) -> None:
        """Takes a DataFrame or a dict of columns."""
        self.types = dict(types)
        self._columns = {name: as_column(columns[name], types[name]) for name in types}

    @classmethod
    def empty(cls, types: Types) -> "LocalDataset":
        return cls(dict.fromkeys(types, ()), types)

    def select(self, *names: str, **derived: Selector) -> Dataset:
        selectors: dict[str, Selector] = {name: name for name in names} | derived
        columns = {name: self._values(selector) for name, selector in selectors.items()}
        return LocalDataset(columns, self._types_of(selectors))

    def map(self, function: Callable[[Batch], Any], types: Types) -> Dataset:
        if not self.count():
            return LocalDataset.empty(types)
        return LocalDataset(function(self._batch), types)

    def with_constant(self, name: str, value: Any, column_type: str) -> Dataset:
        column = as_column([value], column_type).repeat(self.count())
        return LocalDataset({**self._columns, name: column}, {**self.types, name: column_type})

    def where(self, **allowed: Collection[Any]) -> Dataset:
        is_kept = np.ones(self.count(), dtype=bool)
        for name, values in allowed.items():
            column = self._columns[name]
            is_kept &= pd.Series(column, dtype=column.dtype).isin(list(values)).to_numpy()
        columns = {name: column[is_kept] for name, column in self._columns.items()}
        return LocalDataset(columns, self.types)

    def union(self, other: Dataset) -> Dataset:
        if not isinstance(other, LocalDataset):
            return other.copy_of(self._batch, self.types).union(other)
        columns = {
            name: np.concatenate([column, other._columns[name]])
            for name, column in self._columns.items()
        }
        return LocalDataset(columns, self.types)

    def join(self, other: Dataset, on: Sequence[str], how: JoinKind = "inner") -> Dataset:
        if not isinstance(other, LocalDataset):
            return other.copy_of(self._batch, self.types).join(other, on, how)
        left, right = self._batch, other._batch.dropna(subset=list(on))
        if how == "anti":
            taken = set(zip(*(right[name] for name in on), strict=True))
            is_free = [key not in taken for key in zip(*(left[name] for name in on), strict=True)]
            return LocalDataset(left[np.array(is_free, dtype=bool)], self.types)
        # As objects, so that the gaps of a left join turn no whole number into a float.
        left, right = (_with_object_integers(side) for side in (left, right))
        return LocalDataset(left.merge(right, how, list(on)), {**other.types, **self.types})

    def sum_by(self, *keys: str) -> Dataset:
        groups = self._group_numbers(keys)
        first_rows = np.unique(groups, return_index=True)[1]
        columns = {key: self._columns[key][first_rows] for key in keys}
        sums = {name: NUMBER for name in self.types if name not in keys}
        for name in sums:
            values = as_column(self._columns[name], NUMBER)
            columns[name] = np.bincount(groups, np.where(np.isnan(values), 0, values))
        return LocalDataset(columns, {**self.types, **sums})

    def grouped_by(self, key: str) -> Dataset:
        return self

    def numbered(self, name: str, within: Sequence[str], order: Sequence[str]) -> Dataset:
        groups = pd.Series(self._group_numbers(within)).loc[self._sorted(order).index]
        numbers = (groups.groupby(groups).cumcount() + 1).sort_index()
        return LocalDataset({**self._columns, name: numbers}, {**self.types, name: INTEGER})

    def first(self, count: int, order: Sequence[str] = ()) -> Batch:
        return self._sorted(order).head(count).reset_index(drop=True)

    def summarise(
        self, function: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return function(self._batch)

    def collect(self) -> Batch:
        return self._batch.copy()

    def count(self) -> int:
        return max(map(len, self._columns.values()), default=0)

    def cached(self) -> AbstractContextManager[Dataset]:
        return nullcontext(self)

    def copy_of(self, batch: Batch, types: Types) -> Dataset:
        return LocalDataset(batch, types)

    @cached_property
    def _batch(self) -> Batch:
        return batch_of_columns(self._columns)

    def _values(self, selector: Selector) -> Any:
        if isinstance(selector, Entry):
            cells = self._columns[selector.column]
            return [cell.get(selector.key) if cell else None for cell in cells]
        if not isinstance(selector, FirstOf):
            return self._columns[selector]
        values, *others = (self._columns[name].astype(object) for name in selector.columns)
        for other in others:
            values = np.where(pd.isna(values), other, values)
        needs_default = pd.isna(values)
        if selector.default_needs:
            needs_default &= pd.notna(self._columns[selector.default_needs])
        for position in np.flatnonzero(needs_default):
            values[position] = selector.default
        return values

    def _sorted(self, order: Sequence[str]) -> Batch:
        if not order:
            return self._batch
        return self._batch.sort_values(list(order), na_position="first", kind="stable")

    def _group_numbers(self, keys: Sequence[str]) -> np.ndarray:
        """Equal for rows that agree in all keys, where a missing value is one more value."""
        groups = np.zeros(self.count(), dtype=np.int64)
        for key in keys:
            values = self._columns[key]
            if values.dtype == object:
                # In an array of nothing but strings, pandas ignores what follows a NUL character.
                values = np.append(values, np.array([None]))
            codes, distinct = pd.factorize(values)
            groups = pd.factorize(groups * (len(distinct) + 1) + codes[: len(groups)] + 1)[0]
        return groups


def _with_object_integers(batch: Batch) -> Batch:
    return batch.astype({name: object for name in batch.columns if batch[name].dtype.kind in "ib"})
