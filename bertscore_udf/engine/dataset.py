"""Rows that an engine holds. A rule is a function on batches, and the engine moves the batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from typing import Any, Literal, NamedTuple, TypeVar

from bertscore_udf.engine.batches import Batch, Types, as_batch

Summary = TypeVar("Summary")
JoinKind = Literal["inner", "left", "anti"]


class Entry(NamedTuple):
    """For `select`: the value under one key of a map column."""

    column: str
    key: str


class FirstOf(NamedTuple):
    """For `select`: the first of these columns that has a value, or else the default."""

    columns: Sequence[str]
    default: Any = None
    default_needs: str | None = None  # a column that must have a value for the default to apply


Selector = str | Entry | FirstOf


class Dataset(ABC):
    """An unordered table. A function that it is given may run on any split of the rows."""

    types: Types

    @abstractmethod
    def select(self, *names: str, **derived: Selector) -> "Dataset": ...

    @abstractmethod
    def map(self, function: Callable[[Batch], Any], types: Types) -> "Dataset":
        """The function returns a DataFrame or a dict, with at least the columns in `types`."""

    @abstractmethod
    def where(self, **allowed: Collection[Any]) -> "Dataset":
        """The rows in which each named column has one of its allowed values, which may be None."""

    @abstractmethod
    def union(self, other: "Dataset") -> "Dataset": ...

    @abstractmethod
    def join(self, other: "Dataset", on: Sequence[str], how: JoinKind = "inner") -> "Dataset":
        """A missing key matches nothing. `anti` keeps the rows that have no match."""

    @abstractmethod
    def sum_by(self, *keys: str) -> "Dataset":
        """One row for each combination of keys, with the sums of all other columns."""

    @abstractmethod
    def grouped_by(self, key: str) -> "Dataset":
        """The same rows, of which the next function gets all with one key in one batch."""

    @abstractmethod
    def numbered(self, name: str, within: Sequence[str], order: Sequence[str]) -> "Dataset":
        """Adds a column that counts from 1 among the rows that agree in `within`."""

    @abstractmethod
    def first(self, count: int, order: Sequence[str] = ()) -> Batch:
        """In ascending order, with missing values first."""

    @abstractmethod
    def summarise(
        self, function: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """Merges the batches' summaries, in any order. With no rows, one empty batch is used."""

    @abstractmethod
    def collect(self) -> Batch: ...

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def cached(self) -> AbstractContextManager["Dataset"]:
        """The same rows, computed once however often the block uses them."""

    @abstractmethod
    def copy_of(self, batch: Batch, types: Types) -> "Dataset":
        """Other rows, in this dataset's engine."""

    def with_columns(
        self, function: Callable[[Batch], Mapping[str, Any]], **types: str
    ) -> "Dataset":
        """Adds or replaces the columns in `types`, with the values that the function returns."""

        def extended(batch: Batch) -> dict[str, Any]:
            return {**dict(batch.items()), **function(batch)}

        return self.map(extended, {**self.types, **types})

    def with_constant(self, name: str, value: Any, column_type: str) -> "Dataset":
        return self.with_columns(lambda batch: {name: [value] * len(batch)}, **{name: column_type})

    def filter(self, is_kept: Callable[[Batch], Any]) -> "Dataset":
        return self.map(lambda batch: batch[is_kept(batch)], self.types)

    def drop(self, *names: str) -> "Dataset":
        return self.select(*(name for name in self.types if name not in names))

    def reduce_by(self, key: str, function: Callable[[Batch], Any]) -> "Dataset":
        """The function merges the rows of each key, and may be given its own results again."""
        return self.map(function, self.types).grouped_by(key).map(function, self.types)

    def _empty_batch(self) -> Batch:
        return as_batch(dict.fromkeys(self.types, ()), self.types)

    def _types_of(self, selectors: Mapping[str, Selector]) -> Types:
        def type_of(selector: Selector) -> str:
            if isinstance(selector, Entry):
                return self.types[selector.column].partition(",")[2].removesuffix(">")
            return self.types[selector.columns[0] if isinstance(selector, FirstOf) else selector]

        return {name: type_of(selector) for name, selector in selectors.items()}


def union_of(datasets: Iterable[Dataset]) -> Dataset:
    return reduce(lambda one, other: one.union(other), datasets)
