"""Each slice's centre, low tail, precision against recall, and gap to the other rows."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from bertscore_udf.analysis.significance import Estimate, difference
from bertscore_udf.analysis.slicing import (
    WHOLE_RUN,
    Dimensions,
    Slice,
    by_slice,
    observed,
    quantiles,
)

TAIL = 0.05
_GRID = [step / 200 for step in range(201)]
_LEANS = 0.02  # the gap between precision and recall that is worth a word
_Z = 1.96
_SUMS = ("clusters", "n", "s", "nn", "sn", "ss")

Interval = tuple[float, float]


@dataclass(frozen=True)
class SliceView:
    dimension: str
    value: str | None
    keys: tuple[str | None, ...]
    rows: int
    scored: int
    clusters: int  # distinct references
    mean: float | None = None
    mean_interval: Interval | None = None
    median: float | None = None
    median_interval: Interval | None = None
    p05: float | None = None
    tail_mean: float | None = None  # of the worst 5%
    precision_minus_recall: float | None = None
    leaning: str | None = None
    against_rest: float | None = None
    against_rest_interval: Interval | None = None


def slice_views(
    scores: DataFrame, dimensions: Dimensions, column: str, rows: int
) -> list[SliceView]:
    gap = (F.col("precision") - F.col("recall")).alias("gap")
    sliced = by_slice(scores, dimensions).select("slice", gap, *observed(column))
    shapes = sliced.groupBy("slice").agg(
        F.count("*").alias("rows"),
        F.avg("gap").alias("gap"),
        quantiles(F.col("x"), _GRID, rows).alias("grid"),
    )
    bounds = shapes.select("slice", F.col("grid")[_GRID.index(TAIL)].alias("p05"))
    clusters = (
        sliced.where(F.col("x").isNotNull())
        .join(F.broadcast(bounds), "slice")
        .groupBy("slice", "cluster")
        .agg(
            F.count("x").alias("n"),
            F.sum("x").alias("s"),
            F.sum(F.greatest(F.col("p05") - F.col("x"), F.lit(0.0))).alias("shortfall"),
        )
    )
    products = (F.sum(F.col(a) * F.col(b)).alias(a + b) for a, b in ("nn", "sn", "ss"))
    sums = clusters.groupBy("slice").agg(
        F.count("*").alias("clusters"),
        *(F.sum(c).alias(c) for c in ("n", "s", "shortfall")),
        *products,
    )
    found = {Slice.parse(row["slice"]): row for row in shapes.join(sums, "slice", "left").collect()}
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(_SUMS)))
    for each, row in found.items():
        totals[each.dimension] += _sums(row)
    most = found[WHOLE_RUN]["clusters"] or 0
    ordered = sorted(found, key=lambda each: each.order)
    return [_view(each, found[each], totals[each.dimension], most) for each in ordered]


def _sums(row: Row) -> np.ndarray:
    return np.array([row[name] or 0 for name in _SUMS], dtype=float)


def _mean(sums: np.ndarray) -> Estimate | None:
    """The mean of rows, with an error that allows for their clusters."""
    clusters, n, s, nn, sn, ss = sums.tolist()
    if clusters < 2:
        return None
    mean = s / n
    residuals = max(0.0, ss - 2 * mean * sn + mean**2 * nn)
    return Estimate(mean, sqrt(residuals * clusters / (clusters - 1)) / n, clusters - 1)


def _view(each: Slice, row: Row, dimension_sums: np.ndarray, most_clusters: int) -> SliceView:
    head = (each.dimension, each.value, each.keys, row["rows"], row["n"] or 0, row["clusters"] or 0)
    if not row["n"]:
        return SliceView(*head)
    own, rest = _sums(row), dimension_sums - _sums(row)
    mean, others = _mean(own), _mean(rest)
    if others and rest[0] > most_clusters > 1:  # slices share references, as systems do
        others = Estimate(
            others.value, others.error * sqrt(rest[0] / most_clusters), most_clusters - 1
        )
    gap = difference(mean, others)
    # Order-statistic interval for the median, with n = clusters.
    reach = _Z * 0.5 / sqrt(row["clusters"])
    low, median, high, p05 = np.interp(
        [0.5 - reach, 0.5, 0.5 + reach, TAIL], _GRID, row["grid"]
    ).tolist()
    ceiling = 1.0 if row["grid"][-1] <= 1 + 1e-5 else inf  # a score or a rate cannot pass 1
    balance = row["gap"] or 0.0
    leaning = "omits content" if balance > 0 else "adds content"
    return SliceView(
        *head,
        mean=row["s"] / row["n"],
        mean_interval=(mean.interval[0], min(mean.interval[1], ceiling)) if mean else None,
        median=median,
        median_interval=(low, high) if mean else None,
        p05=p05,
        tail_mean=p05 - row["shortfall"] / max(1.0, TAIL * row["n"]),
        precision_minus_recall=row["gap"],
        leaning=leaning if abs(balance) >= _LEANS else "balanced",
        against_rest=gap.value if gap else None,
        against_rest_interval=gap.interval if gap else None,
    )
