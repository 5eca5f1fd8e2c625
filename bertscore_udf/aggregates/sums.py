"""Two sets of scores, slice by slice. Spark sums each reference's rows; only sums come back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.aggregates.slicing import by_slice, observed, slice_key, whole_run_key
from bertscore_udf.aggregates.weights import Weights, was_drawn
from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, UNMATCHED, UNSCORED
from bertscore_udf.spark.caching import cached, to_join, together
from bertscore_udf.stats.comparison import Change, FrequentQuestion, Side
from bertscore_udf.stats.slice_changes import (
    MOST_QUESTIONS,
    Sides,
    describe_side,
    faults_of,
    frequent_questions,
    slice_changes,
)
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions, Slice
from bertscore_udf.stats.sums import (
    EMPTY,
    TAIL,
    UNSCORED_ROWS,
    WHOLE_NIGHT,
    SliceSums,
    sum_clusters,
)

TAIL_SHARE = 0.1
Found = tuple[list[Change], list[FrequentQuestion]]


def compare_runs(
    ours: DataFrame,
    theirs: Sequence[DataFrame],
    dimensions: Dimensions,
    column: str,
    rows: int,
    is_sample: bool = False,
) -> Found:
    """The other side's nights are taken together."""
    return _compare(
        [
            by_slice(scores, dimensions).select("slice", *observed(column, is_sample))
            for scores in (ours, *theirs)
        ],
        Weights(rows, is_sample),
    )


def compare_values(
    scores: DataFrame,
    names: Sequence[str],
    against: Slice,
    column: str,
    rows: int,
    is_sample: bool = False,
) -> list[Change]:
    """Each slice of one dimension against one of them."""
    keyed = scores.select(slice_key(names).alias("slice"), "slices", *observed(column, is_sample))
    matches = [
        F.col("slices")[name].eqNullSafe(F.lit(key))
        for name, key in zip(names, against.keys, strict=True)
    ]
    is_against = F.forall(F.array(*matches), lambda match: match)
    ours = keyed.where(~is_against).drop("slices")
    theirs = keyed.where(is_against).drop("slice", "slices")
    return _compare(
        [ours, theirs.crossJoin(F.broadcast(ours.select("slice").distinct()))],
        Weights(rows, is_sample),
    )[0]


def _compare(nights: Sequence[DataFrame], weights: Weights) -> Found:
    """The first night is side a, and the others are side b."""
    numbered = [night.withColumn("night", F.lit(number)) for number, night in enumerate(nights)]
    with cached(together(numbered, weights.rows)) as both:
        lows = (weights.quantiles(_of(side, F.col("x")), [0.05])[0].alias(side) for side in "ab")
        # The tail is how far a row falls below a bound. Both sides set it, so neither is favoured.
        bounds = both.groupBy("slice").agg(
            weights.quantiles(F.col("x"), [TAIL_SHARE])[0].alias("bound"), *lows
        )
        with cached(bounds) as bounds:
            sides = _sides(both, bounds, len(nights), weights)
            faults = faults_of(sides)
            with cached(_clusters(both, bounds, faults, weights)) as clusters:
                sums = _slice_sums(clusters, faults)
                whole = clusters.where(F.col("slice") == whole_run_key())
                busiest = whole.orderBy(F.desc("rows_a"), "cluster").head(MOST_QUESTIONS)
    questions = []
    if WHOLE_RUN in sums:
        questions = frequent_questions(
            [row.asDict() for row in busiest], sides[WHOLE_RUN], sums[WHOLE_RUN]
        )
    return slice_changes(sides, sums), questions


def _of(side: str, value: Column) -> Column:
    return F.when(F.col("night") == 0 if side == "a" else F.col("night") > 0, value)


def _sides(both: DataFrame, bounds: DataFrame, nights: int, weights: Weights) -> Sides:
    statuses: dict[str, list[Counter[str]]] = defaultdict(
        lambda: [Counter() for _ in range(nights)]
    )
    scored: Counter[tuple[str, str]] = Counter()
    totals: dict[tuple[str, str], float] = defaultdict(float)
    counts = both.groupBy("slice", "night", "status").agg(
        weights.count(), weights.count(F.col("x").isNotNull()), weights.total(F.col("x"))
    )
    for key, night, status, count, with_score, total in counts.collect():
        statuses[key][night][status] = count
        scored[key, "b" if night else "a"] += with_score
        totals[key, "b" if night else "a"] += total or 0

    def side(key: str, name: str, p05: float | None) -> Side:
        own = statuses[key][:1] if name == "a" else statuses[key][1:]
        return describe_side(own, scored[key, name], totals[key, name], p05)

    return {
        Slice.parse(key): (side(key, "a", a), side(key, "b", b))
        for key, _, a, b in bounds.collect()
    }


def _clusters(
    both: DataFrame, bounds: DataFrame, faults: Sequence[str], weights: Weights
) -> DataFrame:
    x, status = F.col("x"), F.col("status")
    is_fault = {EMPTY: status == EMPTY_CANDIDATE, UNSCORED_ROWS: status.isin(*UNSCORED)}
    values = {
        "rows": F.lit(1),
        "n": x.isNotNull().cast("int"),
        "sum": x,
        "squares": x * x,
        TAIL: F.greatest(F.col("bound") - x, F.lit(0.0)) / TAIL_SHARE,
        **{fault: is_fault.get(fault, status == fault).cast("int") for fault in faults},
    }
    rows = both.where(status != UNMATCHED).join(
        to_join(bounds.select("slice", "bound"), weights.rows), "slice"
    )
    if weights.is_sample:
        # The tests take an even sample of each slice: the rows that win at its lowest chance.
        # Faults are also counted on all rows.
        chances = both.groupBy("slice", "night").agg(F.min("sample_chance").alias("lowest_chance"))
        rows = rows.join(to_join(chances, weights.rows), ["slice", "night"])
        whole = {f"{WHOLE_NIGHT}{fault}": values[fault] * weights.of_row for fault in faults}
        values = {name: F.when(was_drawn("lowest_chance"), v) for name, v in values.items()} | whole
    sums = (
        F.coalesce(F.sum(_of(side, value)), F.lit(0)).alias(f"{name}_{side}")
        for name, value in values.items()
        for side in "ab"
    )
    return rows.groupBy("slice", "cluster").agg(
        *sums, F.min(_of("a", F.col("id"))).alias("example_id")
    )


def _slice_sums(clusters: DataFrame, faults: Sequence[str]) -> dict[Slice, SliceSums]:
    numbers = clusters.drop("cluster", "example_id")
    names = list(sum_clusters(pd.DataFrame(columns=numbers.columns), faults))

    def summed(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        total = pd.DataFrame(columns=names, dtype=float)
        for batch in batches:
            total = total.add(sum_clusters(batch, faults), fill_value=0)
        if len(total):
            yield pd.DataFrame({"slice": total.index, "sums": total[names].to_numpy().tolist()})

    partial = numbers.mapInPandas(summed, "slice string, sums array<double>")
    terms = (
        partial.select("slice", F.posexplode("sums"))
        .groupBy("slice", "pos")
        .agg(F.sum("col").alias("sum"))
    )
    found = terms.groupBy("slice").agg(F.sort_array(F.collect_list(F.struct("pos", "sum")))["sum"])
    return {
        Slice.parse(key): SliceSums(dict(zip(names, sums, strict=True)))
        for key, sums in found.collect()
    }
