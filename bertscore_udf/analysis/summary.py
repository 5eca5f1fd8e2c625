"""The rows of the `slices` table."""

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.analysis.measures import oriented, row_value
from bertscore_udf.analysis.slicing import by_slice
from bertscore_udf.analysis.weights import Weights
from bertscore_udf.metric.statuses import OK, SCORED, STATUSES
from bertscore_udf.signals.base import Measure
from bertscore_udf.signals.catalogue import ROW_FLAGS
from bertscore_udf.signals.facts import FACT_FLAGS
from bertscore_udf.signals.lexical import BLEU_STATISTICS, LEXICAL, corpus_bleu
from bertscore_udf.spark.caching import to_join
from bertscore_udf.spark.texts import map_of
from bertscore_udf.stats.slices import NULL_LABEL, Dimensions
from bertscore_udf.stats.views import BINS_PER_UNIT
from bertscore_udf.store.record import RunRecord

_SUMMARISED = ("f1", "plain_f1")
_AVERAGED = (*_SUMMARISED, "precision", "recall", "plain_precision", "plain_recall", "raw_f1")


def summarise(
    scores: DataFrame,
    dimensions: Dimensions,
    run: RunRecord,
    threshold: tuple[Measure, float] | None,
) -> DataFrame:
    sliced, weights, signals = by_slice(scores, dimensions), Weights.of([run]), run.signals
    row_flags = [Measure(name, "flag") for name in ROW_FLAGS]
    flags = dict.fromkeys([*ROW_FLAGS, *FACT_FLAGS, *(s.name for s in signals if s.kind == "flag")])
    columns = {
        "rows": weights.count(),
        **{status: weights.count(F.col("status") == status) for status in STATUSES},
        "flag_counts": map_of(
            {flag: weights.count(F.array_contains("flags", flag)) for flag in flags}
        ),
        "signals": map_of(
            {each.name: weights.mean(row_value(each)) for each in (*row_flags, *signals)}
        ),
        **{f"{score}_mean": weights.mean(F.col(score)) for score in _AVERAGED},
        "lexical": _lexical(weights)
        if any(each.name in LEXICAL for each in signals)
        else F.lit(None),
        "pass_rate": weights.mean(_passes(*threshold)) if threshold else F.lit(None),
    }
    columns |= {f"{score}_std": weights.deviation(F.col(score)) for score in _SUMMARISED}
    summary = sliced.groupBy("slice").agg(*(value.alias(name) for name, value in columns.items()))

    parts = F.from_json("slice", "array<string>")
    keys = F.slice(parts, 2, F.size(parts))
    shown = F.transform(
        keys, lambda key: F.when(key == NULL_LABEL, f'"{NULL_LABEL}"').otherwise(key)
    )
    value = F.when(F.size(keys) == 1, keys[0]).otherwise(F.array_join(shown, ",", NULL_LABEL))
    named = summary.withColumns({"dimension": parts[0], "keys": keys, "value": value})
    return named.join(
        to_join(_distributions(sliced, weights), weights.rows), "slice", "left"
    ).coalesce(1)


def _passes(measure: Measure, bound: float) -> Column:
    passes = (F.col("status") == OK) & (
        oriented(measure) >= (-bound if measure.lower_is_better else bound)
    )
    return F.when(F.col("status").isin(*SCORED), passes.cast("double"))


def _distributions(sliced: DataFrame, weights: Weights) -> DataFrame:
    """Equal values are counted first, as Spark's percentile is slow for each row that it takes."""
    values = F.array(*(F.col(score) for score in _SUMMARISED))
    lower = F.floor(F.least(F.col("x"), F.lit(0.999)) * BINS_PER_UNIT) / BINS_PER_UNIT
    bins = (
        sliced.select("slice", "weight", F.posexplode(values).alias("score", "x"))
        .where(F.col("x").isNotNull())
        .groupBy("slice", "score", lower.alias("lower"), weights.rounded(F.col("x")).alias("x"))
        .agg(F.sum(weights.of_row).alias("rows"), F.sum(weights.frequency).alias("frequency"))
        .withColumn(
            "in_bin", F.sum("rows").over(in_bin := Window.partitionBy("slice", "score", "lower"))
        )
        .withColumn("is_first", F.col("x") == F.min("x").over(in_bin))
    )
    columns = []
    for at, score in enumerate(_SUMMARISED):
        is_own, rows = F.col("score") == at, F.round("in_bin").cast("long").alias("rows")
        found = F.percentile(F.when(is_own, F.col("x")), [0.5, 0.05], F.col("frequency"))
        histogram = F.collect_list(F.when(is_own & F.col("is_first"), F.struct("lower", rows)))
        columns += [found[0].alias(f"{score}_median"), found[1].alias(f"{score}_p05")]
        columns.append(F.sort_array(histogram).alias(f"{score}_histogram"))
    return bins.groupBy("slice").agg(*columns)


def _lexical(weights: Weights) -> Column:
    def bleu(summed: pd.Series) -> pd.Series:
        return pd.Series(
            [None if pd.isna(s[0]) else corpus_bleu(list(map(int, s))) for s in summed]
        )

    sums = F.array(
        *(F.round(weights.total(F.col("bleu_statistics")[at])) for at in range(BLEU_STATISTICS))
    )
    values = {name: weights.mean(F.col("lexical")[name]) for name in LEXICAL}
    values["bleu"] = F.pandas_udf(bleu, "double")(sums)  # type: ignore[call-overload]
    return map_of(values)
