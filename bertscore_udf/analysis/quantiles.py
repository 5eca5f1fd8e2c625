"""Quantiles from histograms, which add up over batches."""

from collections.abc import Sequence
from operator import or_
from typing import NamedTuple

import numpy as np

from bertscore_udf.engine.batches import NUMBER, TEXT, Batch
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.store.record import RunRecord

_MAX_EXACT_ROWS = 200_000  # past this, values are rounded to four decimals
_COUNTS_PER_SAMPLED_ROW = 100  # so that a weight such as 2.5 becomes a whole number


class RunSize(NamedTuple):
    stored_rows: int
    is_sample: bool = False

    @classmethod
    def of(cls, runs: Sequence[RunRecord]) -> "RunSize":
        return cls(sum(run.stored_rows for run in runs), any(run.is_sample for run in runs))


def weighted_quantiles(
    rows: Dataset, fractions: Sequence[float], size: RunSize
) -> dict[str, np.ndarray]:
    """For each `group` that has a `value`. A row counts `weight` times."""

    def counted(batch: Batch) -> dict[str, object]:
        has_value = ~np.isnan(batch["value"].to_numpy(float))
        groups, values, counts = (
            batch[name].to_numpy()[has_value] for name in ("group", "value", "weight")
        )
        if size.stored_rows > _MAX_EXACT_ROWS:
            values = np.floor(values * 1e4 + 0.5) / 1e4
        if size.is_sample:
            counts = np.floor(counts * _COUNTS_PER_SAMPLED_ROW + 0.5)
        return {"group": groups, "value": values, "count": counts}

    def of_groups(histograms: Batch) -> dict[str, np.ndarray]:
        values, counts = histograms["value"].to_numpy(), histograms["count"].to_numpy()
        return {
            group: _quantiles(values[positions], counts[positions], np.array(fractions))
            for group, positions in histograms.groupby("group").indices.items()
        }

    counts = rows.map(counted, {"group": TEXT, "value": NUMBER, "count": NUMBER})
    return counts.sum_by("group", "value").grouped_by("group").summarise(of_groups, or_)


def _quantiles(values: np.ndarray, counts: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """As numpy's default gives them for the values, each repeated by its count."""
    order = np.argsort(values)
    values, ends = values[order], np.cumsum(counts[order])
    ranks = fractions * (ends[-1] - 1)
    below, above = (
        values[np.searchsorted(ends, rank, "right")] for rank in (np.floor(ranks), np.ceil(ranks))
    )
    return below + (above - below) * (ranks - np.floor(ranks))
