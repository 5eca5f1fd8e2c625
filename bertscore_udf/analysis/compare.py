"""Two sets of scores, slice by slice. Rows that share a reference are averaged first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from bertscore_udf.analysis import significance
from bertscore_udf.analysis.significance import Sums
from bertscore_udf.analysis.slicing import (
    Dimensions,
    Slice,
    by_slice,
    observed,
    quantiles,
    slice_key,
)
from bertscore_udf.config import OVERALL

_PAIRED_SHARE = 0.9  # of each side's references that the other must have too
_TIE = 1e-5  # scores are exact to this
_TAIL = 0.1
_FAULTS = ("tail", "empty", "unscored")


@dataclass(frozen=True)
class Side:
    rows: int = 0
    scored: int = 0
    mean: float | None = None
    p05: float | None = None
    empty_rate: float | None = None
    unscored_rate: float | None = None


@dataclass(frozen=True)
class Worsening:
    by: float
    p_value: float  # one-sided
    clusters: int


@dataclass(frozen=True)
class Change:
    dimension: str
    value: str | None
    keys: tuple[str | None, ...]
    ours: Side
    theirs: Side
    paired: bool
    clusters: int
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None  # two-sided
    detectable_drop: float | None = None
    wins: int | None = None
    ties: int | None = None
    losses: int | None = None
    worsening: dict[str, Worsening] = field(default_factory=dict)  # mean, tail, empty, unscored


@dataclass(frozen=True)
class Split:
    """A change in the overall mean of rows: from other traffic, and from other scores."""

    dimension: str
    total: float
    mix: float
    within: float


def compare_runs(
    ours: DataFrame, theirs: DataFrame, dimensions: Dimensions, column: str, rows: int
) -> list[Change]:
    sides = (
        by_slice(scores, dimensions).select("slice", *observed(column)) for scores in (ours, theirs)
    )
    return _compare(next(sides), next(sides), rows)


def compare_values(
    scores: DataFrame, names: Sequence[str], against: Slice, column: str, rows: int
) -> list[Change]:
    """Each slice of one dimension against one of them."""
    keyed = scores.select(slice_key(names).alias("slice"), "slices", *observed(column))
    matches = [
        F.col("slices")[name].eqNullSafe(F.lit(key))
        for name, key in zip(names, against.keys, strict=True)
    ]
    is_against = F.forall(F.array(*matches), lambda match: match)
    ours = keyed.where(~is_against).drop("slices")
    theirs = keyed.where(is_against).drop("slice", "slices")
    return _compare(ours, theirs.crossJoin(F.broadcast(ours.select("slice").distinct())), rows)


def split_change(changes: Sequence[Change]) -> list[Split]:
    dimensions = defaultdict(list)
    for change in changes:
        if change.dimension != OVERALL:
            dimensions[change.dimension].append((change.ours, change.theirs))
    splits = []
    for dimension, slices in dimensions.items():
        ours, theirs = (sum(side.scored for side in sides) for sides in zip(*slices, strict=True))
        if ours and theirs:
            total = within = 0.0
            for a, b in slices:
                total += a.scored / ours * (a.mean or 0) - b.scored / theirs * (b.mean or 0)
                if a.mean is not None and b.mean is not None:
                    within += (a.scored / ours + b.scored / theirs) / 2 * (a.mean - b.mean)
            splits.append(Split(dimension, total, total - within, within))
    return splits


def _compare(ours: DataFrame, theirs: DataFrame, rows: int) -> list[Change]:
    both = ours.withColumn("side", F.lit("a")).unionByName(theirs.withColumn("side", F.lit("b")))

    def of(side: str, name: str) -> Column:
        return F.when(F.col("side") == side, F.col(name))

    def described(side: str) -> Column:
        p05 = quantiles(of(side, "x"), [0.05], rows)[0]
        counts = F.count(of(side, "side")), F.count(of(side, "x"))
        rates = F.avg(of(side, "empty")), F.avg(of(side, "unscored"))
        return F.struct(*counts, F.avg(of(side, "x")), p05, *rates).alias(side)

    sides = both.groupBy("slice").agg(described("a"), described("b"))
    # The tail is how far a row falls below a bound. Both sides set it, so neither is favoured.
    bounds = both.groupBy("slice").agg(quantiles(F.col("x"), [_TAIL], rows)[0].alias("bound"))
    depth = F.when(F.col("x").isNotNull(), F.greatest(F.col("bound") - F.col("x"), F.lit(0.0)))
    clusters = (
        both.join(F.broadcast(bounds), "slice")
        .withColumn("tail", depth / _TAIL)
        .groupBy("slice", "cluster")
        .agg(*(F.avg(of(side, m)).alias(f"{m}_{side}") for m in ("x", *_FAULTS) for side in "ab"))
    )
    for measure in ("x", *_FAULTS):
        step = F.col(f"{measure}_a") - F.col(f"{measure}_b")
        clusters = clusters.withColumn(
            f"{measure}_d", F.when(F.abs(step) < _TIE, 0.0).otherwise(step)
        )
    sums = clusters.groupBy("slice").agg(
        *(_summed(name) for name in clusters.columns[2:]),
        *(F.sum(F.abs(f"{fault}_d")).alias(f"{fault}_moved") for fault in _FAULTS),
        F.count(F.when(F.col("x_d") > 0, 1)).alias("wins"),
        F.count(F.when(F.col("x_d") < 0, 1)).alias("losses"),
    )
    found = {Slice.parse(row["slice"]): row for row in sums.join(sides, "slice").collect()}
    return [_change(each, found[each]) for each in sorted(found, key=lambda each: each.order)]


def _summed(name: str) -> Column:
    sums = (F.coalesce(F.sum(F.pow(name, power)), F.lit(0.0)) for power in (1.0, 2.0))
    return F.struct(F.count(name), *sums).alias(name)


def _change(each: Slice, row: Row) -> Change:
    ours, theirs, steps = (Sums(*row[f"x_{side}"]) for side in "abd")
    paired = _is_paired(ours, theirs, steps)
    clusters = steps.n if paired else min(ours.n, theirs.n)
    if paired:
        estimate = significance.mean_of(steps)
    else:
        estimate = significance.difference(significance.mean_of(ours), significance.mean_of(theirs))
    found: dict[str, Any] = {}
    worsening = {fault: test for fault in _FAULTS if (test := _fault_test(row, fault))}
    if estimate:
        worsening = {
            "mean": Worsening(-estimate.value, estimate.p_below_zero, clusters),
            **worsening,
        }
        found = {
            "difference": estimate.value,
            "interval": estimate.interval,
            "p_value": estimate.p_two_sided,
            "detectable_drop": estimate.detectable,
        }
    if paired:
        found |= {
            "wins": row["wins"],
            "ties": steps.n - row["wins"] - row["losses"],
            "losses": row["losses"],
        }
    head = (
        each.dimension,
        each.value,
        each.keys,
        Side(*row["a"]),
        Side(*row["b"]),
        paired,
        clusters,
    )
    return Change(*head, **found, worsening=worsening)


def _is_paired(ours: Sums, theirs: Sums, steps: Sums) -> bool:
    return steps.n > 0 and steps.n >= _PAIRED_SHARE * max(ours.n, theirs.n)


def _fault_test(row: Row, fault: str) -> Worsening | None:
    """None where the fault never moves, so that it takes no share of the gate's error budget."""
    ours, theirs, steps = (Sums(*row[f"{fault}_{side}"]) for side in "abd")
    if _is_paired(ours, theirs, steps):
        if not (moved := row[f"{fault}_moved"]):
            return None
        worse, better = (moved + steps.total) / 2, (moved - steps.total) / 2
        return Worsening(
            steps.mean, significance.p_more_events(worse, better, steps.squares, 0.5), steps.n
        )
    if not (ours.n and theirs.n and ours.total + theirs.total):
        return None
    share = ours.n / (ours.n + theirs.n)
    p_value = significance.p_more_events(
        ours.total, theirs.total, ours.squares + theirs.squares, share
    )
    return Worsening(ours.mean - theirs.mean, p_value, min(ours.n, theirs.n))
