"""The local engine: all rows are one batch in this process."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import pandas as pd

from bertscore_udf.engine.batches import INTEGER, NUMBER, Batch, Types, as_batch
from bertscore_udf.engine.dataset import Dataset, Entry, FirstOf, JoinKind, Selector, Summary


class LocalDataset(Dataset):
    def __init__(self, columns: Any, types: Types) -> None:
        """Takes a DataFrame or a dict of columns."""
        self.types, self._batch = dict(types), as_batch(columns, types)

    @classmethod
    def empty(cls, types: Types) -> "LocalDataset":
        return cls(dict.fromkeys(types, ()), types)

    def select(self, *names: str, **derived: Selector) -> Dataset:
        selectors: dict[str, Selector] = {name: name for name in names} | derived
        columns = {name: self._values(selector) for name, selector in selectors.items()}
        return LocalDataset(columns, self._types_of(selectors))

    def map(self, function: Callable[[Batch], Any], types: Types) -> Dataset:
        if self._batch.empty:
            return LocalDataset.empty(types)
        return LocalDataset(function(self._batch), types)

    def where(self, **allowed: Collection[Any]) -> Dataset:
        batch = self._batch
        for name, values in allowed.items():
            batch = batch[batch[name].isin(list(values))]
        return LocalDataset(batch, self.types)

    def union(self, other: Dataset) -> Dataset:
        if not isinstance(other, LocalDataset):
            return other.copy_of(self._batch, self.types).union(other)
        columns = {
            name: np.concatenate([self._batch[name].to_numpy(), other._batch[name].to_numpy()])
            for name in self.types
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
        columns = {key: self._batch[key].iloc[first_rows] for key in keys}
        sums = {name: NUMBER for name in self.types if name not in keys}
        for name in sums:
            values = np.nan_to_num(self._batch[name].to_numpy(float))
            columns[name] = np.bincount(groups, values, len(first_rows))
        return LocalDataset(columns, {**self.types, **sums})

    def grouped_by(self, key: str) -> Dataset:
        return self

    def numbered(self, name: str, within: Sequence[str], order: Sequence[str]) -> Dataset:
        groups = pd.Series(self._group_numbers(within)).loc[self._sorted(order).index]
        numbers = (groups.groupby(groups).cumcount() + 1).sort_index()
        return LocalDataset(
            {**dict(self._batch.items()), name: numbers}, {**self.types, name: INTEGER}
        )

    def first(self, count: int, order: Sequence[str] = ()) -> Batch:
        return self._sorted(order).head(count).reset_index(drop=True)

    def summarise(
        self, function: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return function(self._batch)

    def collect(self) -> Batch:
        return self._batch.copy()

    def count(self) -> int:
        return len(self._batch)

    def cached(self) -> AbstractContextManager[Dataset]:
        return nullcontext(self)

    def copy_of(self, batch: Batch, types: Types) -> Dataset:
        return LocalDataset(batch, types)

    def _values(self, selector: Selector) -> Any:
        if isinstance(selector, Entry):
            return [
                cell.get(selector.key) if cell else None for cell in self._batch[selector.column]
            ]
        if not isinstance(selector, FirstOf):
            return self._batch[selector]
        first, *others = (self._batch[name] for name in selector.columns)
        values = first.to_numpy(object, copy=True)
        for other in others:
            values = np.where(pd.isna(values), other.to_numpy(object), values)
        needs_default = pd.isna(values)
        if selector.default_needs:
            needs_default &= self._batch[selector.default_needs].notna().to_numpy()
        for position in np.flatnonzero(needs_default):
            values[position] = selector.default
        return values

    def _sorted(self, order: Sequence[str]) -> Batch:
        if not order:
            return self._batch
        return self._batch.sort_values(list(order), na_position="first", kind="stable")

    def _group_numbers(self, keys: Sequence[str]) -> np.ndarray:
        """Equal for rows that agree in all keys, where a missing value is one more value."""
        groups = np.zeros(len(self._batch), dtype=np.int64)
        for key in keys:
            codes, distinct = pd.factorize(self._batch[key].to_numpy())
            groups = pd.factorize(groups * (len(distinct) + 1) + codes + 1)[0]
        return groups


def _with_object_integers(batch: Batch) -> Batch:
    return batch.astype({name: object for name in batch.columns if batch[name].dtype.kind in "ib"})
