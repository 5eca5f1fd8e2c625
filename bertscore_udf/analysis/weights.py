"""Sums in which a sampled row counts for the rows that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.store.record import RunRecord

_EXACT_UP_TO = 200_000  # rows
_STEPS_A_ROW = 100  # Spark's percentile takes whole frequencies


@dataclass(frozen=True)
class Weights:
    rows: int  # that are stored
    is_sample: bool = False

    @classmethod
    def of(cls, runs: Sequence[RunRecord]) -> "Weights":
        return cls(sum(run.stored_rows for run in runs), any(run.is_sample for run in runs))

    @property
    def of_row(self) -> Column:
        return F.col("weight") if self.is_sample else F.lit(1.0)

    def total(self, values: Column) -> Column:
        return F.sum(self.of_row * values)

    def count(self, condition: Column | bool = True) -> Column:
        counted = F.sum(F.when(F.lit(condition), self.of_row))
        return F.round(F.coalesce(counted, F.lit(0))).cast("long")

    def mean(self, values: Column) -> Column:
        if not self.is_sample:
            return F.avg(values)
        return F.try_divide(self.total(values), self._size(values))

    def deviation(self, values: Column) -> Column:
        if not self.is_sample:
            return F.stddev_samp(values)
        squares = self.total(values * values) - self.total(values) * self.mean(values)
        return F.sqrt(F.try_divide(F.abs(squares), self._size(values) - 1))

    @property
    def frequency(self) -> Column:
        return F.round(self.of_row * (_STEPS_A_ROW if self.is_sample else 1)).cast("long")

    def rounded(self, values: Column) -> Column:
        """For a percentile Spark keeps each distinct value in memory, so a large run's are few."""
        return values if self.rows <= _EXACT_UP_TO else F.floor(values * 1e4 + 0.5) / 1e4

    def quantiles(self, values: Column, shares: Sequence[float]) -> Column:
        return F.percentile(self.rounded(values), list(shares), self.frequency)

    def _size(self, values: Column) -> Column:
        return F.sum(F.when(values.isNotNull(), self.of_row))


def was_drawn(chance: str = "sample_chance") -> Column:
    """False for a row that a sample holds for another reason, such as its status."""
    return F.coalesce(F.col("sample_draw") < F.col(chance), F.lit(True))
