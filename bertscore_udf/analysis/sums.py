"""Sums by question for stored rows. `stats.frames` makes the same with pandas."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import observed, slice_key
from bertscore_udf.analysis.weights import Weights, was_drawn
from bertscore_udf.metric.statuses import OK, UNMATCHED
from bertscore_udf.spark.caching import SMALL_ROWS, cached, to_join, together
from bertscore_udf.stats.frames import sum_rows
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.sums import BUSIEST_QUESTIONS, SliceSums, slice_sums
from bertscore_udf.stats.terms import SIDES, TAIL_SHARE, sum_questions


def sum_nights(
    nights: Sequence[DataFrame], weights: Weights, named: Collection[str] = ()
) -> dict[Slice, SliceSums]:
    """Takes a row for each slice that it is in. The first night is the current side."""
    numbered = [
        night.select("slice", F.lit(number).alias("night"), *observed(weights.is_sample))
        for number, night in enumerate(nights)
    ]
    rows = together(numbered, weights.rows)
    if weights.rows <= SMALL_ROWS and not weights.is_sample:
        return sum_rows(rows.toPandas(), len(nights), named)  # one Spark job in place of eight
    x = F.col("x")
    lows = (weights.quantiles(_of(side, x), [0.05])[0].alias(side) for side in SIDES)
    bound = weights.quantiles(F.when(F.col("status") == OK, x), [TAIL_SHARE])[0].alias("bound")
    with cached(rows) as rows, cached(rows.groupBy("slice").agg(bound, *lows)) as bounds:
        totals = weights.count(), weights.count(x.isNotNull()), weights.total(x)
        tokens = weights.total(F.col("candidate_tokens"))
        counts = rows.groupBy("slice", "night", "status").agg(*totals, tokens).collect()
        p05 = {row["slice"]: row[2:] for row in bounds.collect()}
        statuses = sorted({row["status"] for row in counts} - {OK, UNMATCHED})
        with cached(_by_question(rows, bounds, statuses, weights)) as questions:
            terms = _terms(questions, statuses)
            whole = questions.where(F.col("slice") == WHOLE_RUN.key)
            chosen = whole.orderBy(F.desc("rows_current"), "question").head(BUSIEST_QUESTIONS)
            if rest := set(named) - {row["question"] for row in chosen}:
                chosen += whole.where(F.col("question").isin(rest)).collect()
    busiest = [row.asDict() | {"is_named": row["question"] in named} for row in chosen]
    return slice_sums(counts, p05, terms, busiest, len(nights), weights.is_sample)


def against_one_value(scores: DataFrame, against: Slice) -> list[DataFrame]:
    """As two nights: each other slice of the dimension, and this one under each of their keys."""
    keyed = scores.withColumn("slice", slice_key(against.dimension.split(",")))
    matches = (F.col("slices")[name].eqNullSafe(F.lit(key)) for name, key in against.parts)
    is_against = F.forall(F.array(*matches), lambda match: match)
    others = keyed.where(~is_against)
    keys = F.broadcast(others.select("slice").distinct())
    return [others, keyed.where(is_against).drop("slice").crossJoin(keys)]


def _of(side: str, value: Column) -> Column:
    return F.when((F.col("night") == 0) == (side == "current"), value)


def _by_question(
    both: DataFrame, bounds: DataFrame, statuses: Sequence[str], weights: Weights
) -> DataFrame:
    x, status = F.col("x"), F.col("status")
    answer = F.when(status == OK, x)
    values = {
        "rows": F.lit(1),
        "scored": x.isNotNull().cast("int"),
        "total": x,
        "answers": answer.isNotNull().cast("int"),
        "sum": answer,
        "squares": answer * answer,
        "tail": F.greatest(F.col("bound") - answer, F.lit(0.0)) / TAIL_SHARE,
        **{name: (status == name).cast("int") for name in statuses},
    }
    rows = both.where(status != UNMATCHED).join(
        to_join(bounds.select("slice", "bound"), weights.rows), "slice"
    )
    if weights.is_sample:  # an even sample of each slice: the rows that win at its lowest chance
        chances = both.groupBy("slice", "night").agg(F.min("sample_chance").alias("lowest_chance"))
        rows = rows.join(to_join(chances, weights.rows), ["slice", "night"])
        rows = rows.where(was_drawn("lowest_chance"))
    sums = (
        F.coalesce(F.sum(_of(side, value)), F.lit(0)).alias(f"{name}_{side}")
        for name, value in values.items()
        for side in SIDES
    )
    example = F.min(_of("current", F.col("id"))).alias("example")
    return rows.groupBy("slice", "question").agg(*sums, example)


def _terms(questions: DataFrame, statuses: Sequence[str]) -> dict[str, dict[str, float]]:
    numbers = questions.drop("question", "example")
    names = list(sum_questions(pd.DataFrame(columns=numbers.columns), statuses))

    def summed(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        total = pd.DataFrame(columns=names, dtype=float)
        for batch in batches:
            total = total.add(sum_questions(batch, statuses), fill_value=0)
        if len(total):
            yield pd.DataFrame({"slice": total.index, "sums": total[names].to_numpy().tolist()})

    partial = numbers.mapInPandas(summed, "slice string, sums array<double>")
    terms = (
        partial.select("slice", F.posexplode("sums"))
        .groupBy("slice", "pos")
        .agg(F.sum("col").alias("sum"))
    )
    found = terms.groupBy("slice").agg(F.sort_array(F.collect_list(F.struct("pos", "sum")))["sum"])
    return {key: dict(zip(names, sums, strict=True)) for key, sums in found.collect()}
