"""Each slice's centre, low tail, precision against recall, and gap to the other rows."""

from collections import defaultdict
from math import inf, sqrt

import numpy as np
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import by_slice, observed
from bertscore_udf.analysis.weights import Weights
from bertscore_udf.spark.caching import to_join
from bertscore_udf.stats.significance import Estimate, difference
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions, Slice
from bertscore_udf.stats.views import SliceView

TAIL = 0.05
_GRID = [step / 200 for step in range(201)]
_LEANS = 0.02  # the gap between precision and recall that is worth a word
_Z = 1.96
_SUMS = ("clusters", "n", "s", "nn", "sn", "ss")


def slice_views(scores: DataFrame, dimensions: Dimensions, weights: Weights) -> list[SliceView]:
    x, rows = F.col("x"), weights.rows
    gap, cell = (
        (F.col("precision") - F.col("recall")).alias("gap"),
        F.to_json("slices").alias("cell"),
    )
    sliced = by_slice(scores, dimensions).select("slice", gap, cell, *observed(weights.is_sample))
    shapes = sliced.groupBy("slice").agg(
        weights.count().alias("rows"),
        weights.mean(F.col("gap")).alias("gap"),
        weights.quantiles(x, _GRID).alias("grid"),
    )
    if weights.is_sample:
        shapes = shapes.join(_sampling_variance(sliced), "slice", "left")
    bounds = shapes.select("slice", F.col("grid")[_GRID.index(TAIL)].alias("p05"))
    clusters = (
        sliced.where(x.isNotNull())
        .join(to_join(bounds, rows), "slice")
        .groupBy("slice", "question")
        .agg(
            F.sum(weights.of_row).alias("n"),
            weights.total(x).alias("s"),
            weights.total(F.greatest(F.col("p05") - x, F.lit(0.0))).alias("shortfall"),
        )
    )
    products = (F.sum(F.col(a) * F.col(b)).alias(a + b) for a, b in ("nn", "sn", "ss"))
    sums = clusters.groupBy("slice").agg(
        F.count("*").alias("clusters"),
        *(F.sum(c).alias(c) for c in ("n", "s", "shortfall")),
        *products,
    )
    found = {
        Slice.parse(row["slice"]): row
        for row in shapes.join(to_join(sums, rows), "slice", "left").collect()
    }
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(_SUMS)))
    for each, row in found.items():
        totals[each.dimension] += _sums(row)
    most = found[WHOLE_RUN]["clusters"] or 0
    ordered = sorted(found, key=lambda each: each.order)
    return [_view(each, found[each], totals[each.dimension], most) for each in ordered]


def _sampling_variance(sliced: DataFrame) -> DataFrame:
    """Of a slice's weighted total. Each cell is a simple random sample."""
    weight = F.col("weight")
    cells = sliced.where(F.col("x").isNotNull() & (weight > 1)).groupBy("slice", "cell")
    each = cells.agg(
        F.sum(weight * (weight - 1)).alias("factor"), F.var_samp("x").alias("variance")
    )
    # A cell with one row cannot show its variance, and gets the others' mean.
    known = F.sum(F.when(F.col("variance").isNotNull(), F.col("factor")))
    usual = F.try_divide(F.sum(F.col("factor") * F.col("variance")), known)
    return each.groupBy("slice").agg((usual * F.sum("factor")).alias("sampling_variance"))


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
    head = (
        each.dimension,
        each.value,
        each.keys,
        row["rows"],
        round(row["n"] or 0),
        row["clusters"] or 0,
    )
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
    is_sample = "sampling_variance" in row.__fields__
    reach = _Z * 0.5 / sqrt(row["n"] ** 2 / row["nn"] if is_sample else row["clusters"])
    sampling = sqrt(row["sampling_variance"] or 0) / row["n"] if is_sample else 0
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
        sampling_interval=Estimate(mean.value, sampling, mean.degrees_of_freedom).interval
        if mean and sampling
        else None,
    )
