"""Each slice's centre, low tail, precision against recall, and gap to the other rows."""

from collections import defaultdict
from collections.abc import Mapping
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.analysis.measures import VALUE
from bertscore_udf.analysis.quantiles import RunSize, weighted_quantiles
from bertscore_udf.analysis.slicing import by_slice, slice_keys, sum_by_slice
from bertscore_udf.engine.batches import NUMBER, TEXT, Batch, add_totals
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.stats.significance import Estimate, difference
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions, Slice
from bertscore_udf.stats.views import SliceView

TAIL = 0.05
_GRID = [step / 200 for step in range(201)]
_LEAST_LEANING = 0.02  # the gap between precision and recall that is worth a word
_Z = 1.96


class _Clusters(NamedTuple):
    """Sums over questions, for an error that allows for a question's rows being alike."""

    questions: float = 0.0
    rows: float = 0.0
    total: float = 0.0
    rows_squared: float = 0.0
    total_times_rows: float = 0.0
    total_squared: float = 0.0
    shortfall: float = 0.0  # how far the rows lie below the 5th percentile, in all

    @property
    def mean(self) -> Estimate | None:
        if self.questions < 2:
            return None
        mean = self.total / self.rows
        residuals = (
            self.total_squared - 2 * mean * self.total_times_rows + mean**2 * self.rows_squared
        )
        variance = max(0.0, residuals) * self.questions / (self.questions - 1)
        return Estimate(mean, sqrt(variance) / self.rows, self.questions - 1)


class _SliceTotals(NamedTuple):
    rows: int
    precision_minus_recall: float | None
    quantiles: np.ndarray | None  # at `_GRID`
    clusters: _Clusters
    sampling_variance: float | None  # of the weighted total; None unless the run is a sample


def slice_views(scores: Dataset, dimensions: Dimensions, size: RunSize) -> list[SliceView]:
    """`scores` needs `precision` and `recall`. The whole run's view comes first."""

    def balance(batch: Batch) -> pd.DataFrame:
        gaps, weights = batch["precision"] - batch["recall"], batch["weight"]
        terms = {"rows": weights, "gap": weights * gaps, "with_gap": weights * gaps.notna()}
        return sum_by_slice(batch, pd.DataFrame(terms), dimensions)

    scored = scores.filter(lambda batch: batch[VALUE].notna())
    sliced = by_slice(scored, dimensions, "question", VALUE, "weight")
    quantiles = weighted_quantiles(sliced.select(VALUE, "weight", group="slice"), _GRID, size)
    p05 = {key: grid[_GRID.index(TAIL)] for key, grid in quantiles.items()}
    clusters = _sum_clusters(sliced, p05)
    variances = _sampling_variances(scored, dimensions) if size.is_sample else None
    totals = {
        Slice.parse(key): _SliceTotals(
            round(sums["rows"]),
            sums["gap"] / sums["with_gap"] if sums["with_gap"] else None,
            quantiles.get(key),
            clusters.get(key, _Clusters()),
            None if variances is None else variances.get(key, 0.0),
        )
        for key, sums in scores.summarise(balance, add_totals).to_dict("index").items()
    }
    of_dimension: dict[str, np.ndarray] = defaultdict(lambda: np.array(_Clusters()))
    for where, slice_totals in totals.items():
        of_dimension[where.dimension] += slice_totals.clusters
    views = []
    for where in sorted(totals, key=lambda where: where.order):
        rest = _Clusters(*(of_dimension[where.dimension] - totals[where].clusters).tolist())
        views.append(_view(where, totals[where], rest, totals[WHOLE_RUN].clusters.questions))
    return views


def _sum_clusters(sliced: Dataset, p05: Mapping[str, float]) -> dict[str, _Clusters]:
    def row_terms(batch: Batch) -> Batch:
        values, weights = batch[VALUE], batch["weight"]
        shortfall = (batch["slice"].map(p05) - values).clip(lower=0)
        return batch.assign(rows=weights, total=weights * values, shortfall=weights * shortfall)

    def sum_of_questions(questions: Batch) -> pd.DataFrame:
        rows, total = questions["rows"], questions["total"]
        terms = (rows * 0 + 1, rows, total, rows**2, total * rows, total**2, questions["shortfall"])
        return pd.concat(terms, axis=1, keys=_Clusters._fields).groupby(questions["slice"]).sum()

    types = {"slice": TEXT, "question": TEXT, "rows": NUMBER, "total": NUMBER, "shortfall": NUMBER}
    questions = sliced.map(row_terms, types).sum_by("slice", "question")
    sums = questions.summarise(sum_of_questions, add_totals)
    return {key: _Clusters(**row) for key, row in sums.to_dict("index").items()}


def _sampling_variances(scored: Dataset, dimensions: Dimensions) -> dict[str, float]:
    """Rows that agree in every slice are a cell, and each cell is a simple random sample."""
    columns = [name for names in dimensions for name in names]

    def row_terms(batch: Batch) -> dict[str, object]:
        values, weights = batch[VALUE], batch["weight"]
        terms = {"rows": values * 0 + 1, "total": values, "squares": values**2}
        return terms | {"factor": weights * (weights - 1), "cell": slice_keys(batch, columns)}

    def sum_of_cells(cells: Batch) -> pd.DataFrame:
        rows = cells["rows"].where(cells["rows"] > 1)
        variance = ((cells["squares"] - cells["total"] ** 2 / rows) / (rows - 1)).clip(lower=0)
        factor = cells["factor"]
        terms = {"all": factor, "known": factor * rows.notna(), "variance": factor * variance}
        return pd.DataFrame(terms).groupby(cells["slice"]).sum()

    types = {"cell": TEXT, **dict.fromkeys(["rows", "total", "squares", "factor"], NUMBER)}
    sampled = scored.filter(lambda batch: batch["weight"] > 1).with_columns(row_terms, **types)
    cells = by_slice(sampled, dimensions, *types).sum_by("slice", "cell")
    sums = cells.summarise(sum_of_cells, add_totals)
    # A cell with one row cannot show its variance, and gets the mean of the others.
    return dict((sums["variance"] / sums["known"] * sums["all"]).dropna())


def _view(where: Slice, totals: _SliceTotals, rest: _Clusters, run_questions: float) -> SliceView:
    clusters = totals.clusters
    counts = totals.rows, round(clusters.rows), round(clusters.questions)
    head = (where.dimension, where.value, where.keys, *counts)
    if totals.quantiles is None:
        return SliceView(*head)
    mean, others = clusters.mean, rest.mean
    if others and rest.questions > run_questions > 1:  # slices share questions, as systems do
        error = others.error * sqrt(rest.questions / run_questions)
        others = Estimate(others.value, error, run_questions - 1)
    gap = difference(mean, others)

    # The median's interval comes from order statistics, with a question as one observation.
    observations, sampling_interval = clusters.questions, None
    if totals.sampling_variance is not None:
        observations = clusters.rows**2 / clusters.rows_squared
        if mean and totals.sampling_variance:
            error = sqrt(totals.sampling_variance) / clusters.rows
            sampling_interval = mean._replace(error=error).interval
    reach = _Z * 0.5 / sqrt(observations)
    fractions = [0.5 - reach, 0.5, 0.5 + reach, TAIL]
    low, median, high, p05 = np.interp(fractions, _GRID, totals.quantiles).tolist()

    ceiling = 1.0 if totals.quantiles[-1] <= 1 + 1e-5 else inf  # a score or a rate cannot pass 1
    balance = totals.precision_minus_recall or 0.0
    leaning = "omits content" if balance > 0 else "adds content"
    return SliceView(
        *head,
        mean=clusters.total / clusters.rows,
        mean_interval=(mean.interval[0], min(mean.interval[1], ceiling)) if mean else None,
        median=median,
        median_interval=(low, high) if mean else None,
        p05=p05,
        tail_mean=p05 - clusters.shortfall / max(1.0, TAIL * clusters.rows),
        precision_minus_recall=totals.precision_minus_recall,
        leaning=leaning if abs(balance) >= _LEAST_LEANING else "balanced",
        against_rest=gap.value if gap else None,
        against_rest_interval=gap.interval if gap else None,
        sampling_interval=sampling_interval,
    )
